"""Users' ids and texts, and the rows that they occupy."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from treechain.errors import InputError
from treechain.tree.layout import Array, roomier

MAX_MEMBERS = 20_000_000
_RUN = 256  # ids that stay in the cache through several passes

Id = str | int
Ids = Iterable[Id] | Id


def _as_list(values: Any, what: str) -> list[Any]:
    if isinstance(values, np.ndarray) and values.ndim > 1:
        raise InputError(f"{what} must be flat, not of shape {values.shape}: take one row of them")
    if hasattr(values, "tolist"):
        values = values.tolist()
    if isinstance(values, str | int):
        return [values]
    # A set has no order to match the vectors', and its order changes between runs.
    if isinstance(values, set | frozenset | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{what} must be a list, array or column, not a {type(values).__name__}")
    if hasattr(values, "columns"):
        raise InputError(f"{what} must be one column, not a whole table")
    return values if isinstance(values, list) else list(values)


def as_ids(ids: Ids, first: int = 0) -> list[Id]:
    """Ids as plain strings and integers. Errors number the rows from `first`."""
    listed = _as_list(ids, "ids")
    whole_numbers = isinstance(ids, np.ndarray) and ids.dtype.kind in "iu"
    if whole_numbers or set(map(type, listed)) <= {str, int}:
        return listed
    for row, id_ in enumerate(listed, first):
        if isinstance(id_, bool) or not isinstance(id_, str | int | np.integer):
            raise InputError(f"id row {row} is {id_!r}; an id is a string or an integer")
    return [str(id_) if isinstance(id_, str) else int(id_) for id_ in listed]


def _in_order(ids: Ids) -> list[Any]:
    return _as_list(sorted(ids, key=repr) if isinstance(ids, set | frozenset) else ids, "ids")


def as_texts(texts: Iterable[str | None], count: int) -> list[str | None]:
    """Texts as plain strings, with None for each missing one."""
    listed = _as_list(texts, "texts")
    if len(listed) != count:
        raise InputError(f"there are {count:,} ids but {len(listed):,} texts")
    if set(map(type, listed)) <= {str}:
        return listed
    for row, text in enumerate(listed):
        if not isinstance(text, str) and pd.isna(text) is not True:
            raise InputError(f"text row {row} is not a string but {type(text).__name__}")
    return [str(text) if isinstance(text, str) else None for text in listed]


def _refuse_repeats(ids: list[Id]) -> None:
    first_rows: dict[Id, int] = {}
    for row, id_ in enumerate(ids):
        if (first := first_rows.setdefault(id_, row)) != row:
            raise InputError(f"id row {row}, {id_!r}, repeats row {first}")


class Roster:
    """Maps ids to rows and back. The rows of removed members are used again."""

    def __init__(self) -> None:
        self.rows: dict[Id, int] = {}
        self.ids: Array = np.empty(0, object)
        self.texts: Array | None = None
        self.used = 0
        self._free: list[int] = []
        self._has_strings = False

    def __len__(self) -> int:
        return len(self.rows)

    def propose(self, ids: list[Id]) -> tuple[Array, dict[Id, int]]:
        """Rows for new ids, as an array and by id. Nothing changes until `enrol`."""
        if len(self) + len(ids) > MAX_MEMBERS:
            raise InputError(f"a tree holds at most {MAX_MEMBERS:,} members")
        reused = self._free[max(0, len(self._free) - len(ids)) :]
        fresh = range(self.used, self.used + len(ids) - len(reused))
        by_id = dict(zip(ids, [*reused, *fresh] if reused else fresh, strict=True))
        if len(by_id) < len(ids):
            _refuse_repeats(ids)
        if not by_id.keys().isdisjoint(self.rows.keys()):
            row = next(row for row, id_ in enumerate(ids) if id_ in self.rows)
            raise InputError(f"id row {row}, {ids[row]!r}, is already in the tree")
        rows = np.arange(fresh.start - len(reused), fresh.stop)
        rows[: len(reused)] = reused
        return rows, by_id

    def enrol(self, rows: Array, by_id: dict[Id, int], texts: list[str | None] | None) -> None:
        fresh = max(0, int(rows.max(initial=-1)) + 1 - self.used)
        del self._free[len(self._free) - (len(rows) - fresh) :]
        self.used += fresh
        if self.used > len(self.ids):
            more = np.empty(max(self.used, roomier(len(self.ids))) - len(self.ids), object)
            self.ids = np.concatenate([self.ids, more])
            if self.texts is not None:
                self.texts = np.concatenate([self.texts, more])
        self.ids[rows] = np.fromiter(by_id, object, len(rows))
        if texts is not None:
            if self.texts is None:
                self.texts = np.empty(len(self.ids), object)
            self.texts[rows] = np.fromiter(texts, object, len(rows))
        self._has_strings = self._has_strings or str in map(type, by_id)
        if self.rows:
            self.rows.update(by_id)
        else:
            self.rows = by_id

    def _look_up(self, ids: list[Any], rows: Array) -> Iterator[list[Id]]:
        """Fill in `rows` one run of ids at a time, and yield each run."""
        for start in range(0, len(ids), _RUN):
            run = as_ids(ids[start : start + _RUN], start)
            try:  # itemgetter's loop is tight enough for its waits on memory to overlap
                rows[start : start + _RUN] = itemgetter(*run)(self.rows)
            except KeyError as error:
                row = start + run.index(error.args[0])
                raise InputError(f"id row {row}, {error.args[0]!r}, is not in the tree") from None
            yield run

    def withdraw(self, ids: Ids) -> Array:
        """As `find`, but the ids are gone from the map until `reinstate`."""
        listed = _in_order(ids)
        rows, found = np.empty(len(listed), np.int64), 0
        try:
            for run in self._look_up(listed, rows):
                found += len(run)
                for id_ in run:
                    del self.rows[id_]
        except BaseException:
            self.reinstate(rows[:found])
            self.find(listed)
            raise
        return rows

    def reinstate(self, rows: Array) -> None:
        self.rows.update(zip(self.ids[rows].tolist(), rows.tolist(), strict=True))

    def release(self, rows: Array) -> None:
        """Free the rows of ids that were withdrawn."""
        rows = np.sort(rows)
        self.ids[rows] = None
        if self.texts is not None:
            self.texts[rows] = None
        self._free += rows.tolist()

    def find(self, ids: Ids, distinct: bool = True) -> Array:
        """The rows of members' ids."""
        listed = _in_order(ids)
        rows = np.empty(len(listed), np.int64)
        for _ in self._look_up(listed, rows):
            pass
        if distinct and len(rows) > 1 and not np.diff(np.sort(rows)).all():
            _refuse_repeats(as_ids(listed))
        return rows

    def ids_at(self, rows: Array) -> Array:
        """Ids as int64 where all of the tree's fit that, and else as objects."""
        ids: Array = self.ids[rows]
        if not self._has_strings:
            with suppress(OverflowError):
                return ids.astype(np.int64)
        return ids

    def texts_at(self, rows: Array) -> list[str | None]:
        return [None] * len(rows) if self.texts is None else list(self.texts[rows])
