"""The SQLite file: its schema, its format version and its transactions."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from treechain.errors import InputError, TreechainError
from treechain.graph.response import Fact
from treechain.graph.settings import FIXED, Settings
from treechain.progress import progress

T = TypeVar("T")

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"trch")
LOCK_WAIT_S = 120
_BATCH = 20_000
FACT = ", ".join(Fact._fields)

SCHEMA = (
    """CREATE TABLE edges (
        id INTEGER PRIMARY KEY,
        subject TEXT NOT NULL, predicate TEXT NOT NULL, object TEXT NOT NULL,
        valid_from TEXT NOT NULL, valid_to TEXT,
        hint TEXT NOT NULL DEFAULT '', recorded_at TEXT NOT NULL,
        derived INTEGER NOT NULL DEFAULT 0,
        head TEXT, page INTEGER, weight INTEGER, correction INTEGER)""",
    "CREATE INDEX by_subject ON edges (subject)",
    "CREATE INDEX by_predicate ON edges (predicate)",
    "CREATE INDEX by_object ON edges (object)",
    """CREATE UNIQUE INDEX open_edges ON edges (subject, predicate, object)
        WHERE valid_to IS NULL AND NOT derived""",
    "CREATE INDEX ended_edges ON edges (subject, predicate, object) WHERE valid_to IS NOT NULL",
    "CREATE INDEX by_page ON edges (head, page) WHERE head IS NOT NULL",
    "CREATE UNIQUE INDEX by_correction ON edges (correction) WHERE correction IS NOT NULL",
    "CREATE TABLE meta (settings TEXT NOT NULL, updates INTEGER NOT NULL)",
    """CREATE TRIGGER count_updates AFTER UPDATE OF valid_to, object ON edges
        BEGIN UPDATE meta SET updates = updates + 1; END""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class StoreError(TreechainError):
    """SQLite could not do the work: a lock held too long, a full disk, a damaged file."""


def to_fact(row: tuple[Any, ...]) -> Fact:
    """A row that starts with the columns of `FACT`."""
    return Fact._make((*row[:7], bool(row[7])))


def below(prefix: str) -> tuple[str, str]:
    """Bounds for `>= ? AND < ?` that select the names that start with `prefix`."""
    return prefix, prefix[:-1] + chr(ord(prefix[-1]) + 1)


def batches(rows: Sequence[T], task: str, unit: str) -> Iterator[Sequence[T]]:
    """Long work in parts, with a progress bar."""
    with progress(len(rows), task, unit) as bar:
        for start in range(0, len(rows), _BATCH):
            yield (batch := rows[start : start + _BATCH])
            bar.update(len(batch))


def connect(path: Path | None, read_only: bool) -> sqlite3.Connection:
    target = ":memory:"
    if path is not None:
        if path.is_dir():
            raise InputError(f"{path} is a folder, not a graph file")
        if read_only and not path.exists():
            raise InputError(f"{path} does not exist")
        if not path.parent.is_dir():
            raise InputError(f"the folder {path.parent} does not exist")
        target = path.resolve().as_uri() + (_reading_mode(path.resolve()) if read_only else "")
    with sqlite_errors(path):
        db = sqlite3.connect(
            target, timeout=LOCK_WAIT_S, isolation_level=None, check_same_thread=False, uri=True
        )
        db.execute(f"PRAGMA query_only = {read_only}")
    return db


def _reading_mode(path: Path) -> str:
    """Even a reader of a WAL file makes side files, and only in mode `rw` does it remove them."""
    if any(Path(f"{path}-{side}").exists() for side in ("wal", "journal")):
        return "?mode=ro"  # in use, or left by a crash: recovering it would be a write
    return "?mode=rw" if os.access(path.parent, os.W_OK) else "?mode=ro&immutable=1"


@contextmanager
def sqlite_errors(path: Path | None) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise StoreError(f"{path or 'graph'}: {error}") from error


class Store:
    """A connection to one graph. Threads may share it, and processes may share its file."""

    def __init__(self, path: Path | None, given: dict[str, Any], read_only: bool) -> None:
        self.settings = Settings(**given)
        self.path = path
        self.db = connect(path, read_only)
        self._lock = threading.RLock()
        try:
            with self.transaction():
                new = self._is_new()
            if new and read_only:
                raise InputError(f"{path} is empty, not a treechain graph")
            if not read_only:
                self._prepare_to_write(new)
            self._load_settings(given, read_only)
        except BaseException:
            self.db.close()
            raise

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        """One snapshot, or one atomic write. A writer locks first, so the tail it sees is true."""
        with self._lock, sqlite_errors(self.path):
            try:
                self.db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield
                self.db.commit()
            except BaseException:
                self.db.rollback()
                raise

    def value(self, sql: str, *parameters: Any) -> Any:
        """The first column of the first row, or None."""
        row = self.db.execute(sql, parameters).fetchone()
        return row and row[0]

    def top(self) -> int:
        """The newest row's id. Nothing is deleted, so ids only grow."""
        return self.value("SELECT max(id) FROM edges") or 0

    def end(self, ids: list[int], at: str) -> int:
        """End these rows, none before it began."""
        sql = "UPDATE edges SET valid_to = max(?, valid_from) WHERE id = ? AND valid_to IS NULL"
        return self.db.executemany(sql, [(at, row) for row in ids]).rowcount if ids else 0

    def _is_new(self) -> bool:
        if self.value("PRAGMA application_id") != APPLICATION_ID:
            if self.value("SELECT count(*) FROM sqlite_master"):
                raise InputError(f"{self.path} is a SQLite database, but not a treechain graph")
            return True
        if (version := self.value("PRAGMA user_version")) != FORMAT_VERSION:
            raise InputError(
                f"{self.path} has graph format {version}, and this treechain reads format "
                f"{FORMAT_VERSION}: upgrade treechain"
            )
        return False

    def _prepare_to_write(self, new: bool) -> None:
        with sqlite_errors(self.path):
            self.db.execute("PRAGMA synchronous = FULL")
            self.db.execute("PRAGMA cache_size = -65536")
            if not new:
                return
            self._enter_wal_mode()
        with self.transaction(write=True):
            if self._is_new():  # another process may have been first
                for statement in SCHEMA:
                    self.db.execute(statement)
                self.db.execute("INSERT INTO meta VALUES (?, 0)", (self.settings.to_json(),))

    def _enter_wal_mode(self) -> None:
        # SQLite does not wait for this lock, as it does for the others.
        deadline = time.monotonic() + LOCK_WAIT_S
        while True:
            try:
                self.db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _load_settings(self, given: dict[str, Any], read_only: bool) -> None:
        with self.transaction():
            self.stored = Settings.from_json(self.value("SELECT settings FROM meta"))
        self.settings = replace(self.stored, **given)
        if read_only:
            return
        for name in FIXED:
            kept, asked = getattr(self.stored, name), getattr(self.settings, name)
            if kept != asked:
                raise InputError(f"{self.path} was made with {name}={kept}, not {asked}")
        if self.settings.skip_pointer and not self.stored.skip_pointer:
            # Once pointers exist, later writers must keep them up by default.
            self.stored = replace(self.stored, skip_pointer=self.settings.skip_pointer)
            with self.transaction(write=True):
                self.db.execute("UPDATE meta SET settings = ?", (self.stored.to_json(),))
