"""The embedding cache: one SQLite file for each model, revision and precision."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

from treechain.errors import InputError

CACHE_VARIABLE = "TREECHAIN_CACHE"
FORMAT_VERSION = 1
_KEYS_PER_QUERY = 900
_SCHEMA = """CREATE TABLE IF NOT EXISTS vectors
    (key BLOB NOT NULL UNIQUE, vector BLOB NOT NULL, cut_short INTEGER NOT NULL)"""


def cache_folder() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("treechain"))


def text_key(text: str) -> bytes:
    """What the cache keeps in place of a text."""
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


class VectorCache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def dimension(self) -> int | None:
        row = self._database.execute("SELECT length(vector) / 4 FROM vectors LIMIT 1").fetchone()
        return row[0] if row else None

    def find(
        self, keys: Sequence[bytes]
    ) -> Iterator[tuple[Sequence[bytes], NDArray[np.float32], Sequence[int]]]:
        """Chunks of the keys that are stored, with their vectors and cut-short flags."""
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            chunk = keys[start : start + _KEYS_PER_QUERY]
            marks = ",".join("?" * len(chunk))
            query = f"SELECT key, vector, cut_short FROM vectors WHERE key IN ({marks})"
            if rows := self._database.execute(query, chunk).fetchall():
                found, blobs, cut_short = zip(*rows, strict=True)
                vectors = np.frombuffer(b"".join(blobs), "<f4").reshape(len(rows), -1)
                yield found, vectors, cut_short

    def store(
        self, keys: Sequence[bytes], vectors: NDArray[np.float32], cut_short: Sequence[bool]
    ) -> None:
        """Commit one batch, so that an interrupted run keeps it."""
        blobs = (vector.tobytes() for vector in vectors.astype("<f4"))
        with self._database:
            self._database.executemany(
                "INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)",
                zip(keys, blobs, cut_short, strict=True),
            )


@contextmanager
def open_cache(location: bool | str | Path, revision: str, precision: str) -> Iterator[VectorCache]:
    """The cache in a folder, in the user's cache folder (True), or one that is not kept (False).

    A revision is a hash of the model, so it names the model too.
    """
    path = Path(":memory:")
    try:
        if location:
            folder = cache_folder() if location is True else Path(location)
            path = folder / f"vectors-v{FORMAT_VERSION}-{revision}-{precision}.sqlite"
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _unusable(path, error) from error
    try:
        # The default journal, unlike WAL, also works in a home folder on a network drive.
        with closing(sqlite3.connect(path, timeout=120, isolation_level="IMMEDIATE")) as database:
            database.execute(_SCHEMA)
            yield VectorCache(database)
    except sqlite3.Error as error:
        raise _unusable(path, error) from error


def _unusable(path: Path, error: Exception) -> InputError:
    return InputError(
        f"cannot use the embedding cache {path} ({error}): "
        f"delete it if it is damaged, or set {CACHE_VARIABLE} to a writable folder"
    )
