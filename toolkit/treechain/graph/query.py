"""The five-field query, and the bounds that can cut it without hiding the cut."""

import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal, NamedTuple, get_args

from treechain.errors import InputError
from treechain.graph.response import Answer, Budget, Fact, envelope_size, row_size
from treechain.graph.store import FACT, Store, to_fact

Direction = Literal["outgoing", "incoming", "both"]
Status = Literal["current", "ended", "all"]

_NOW = {"current": "valid_to IS NULL", "ended": "valid_to IS NOT NULL", "all": "1"}
_THEN = {
    "current": "valid_from <= :as_of AND (valid_to IS NULL OR valid_to > :as_of)",
    "ended": "valid_to <= :as_of",
    "all": "valid_from <= :as_of",
}
# Room for `"truncated"`, `withheld` and the cursor, at any size that a graph can reach.
TRUNCATION_ROOM = 120


def status_filter(status: str, as_of: str | None = None) -> str:
    if status not in get_args(Status):
        raise InputError(f"status is 'current', 'ended' or 'all', not {status!r}")
    return (_NOW if as_of is None else _THEN)[status]


class Query(NamedTuple):
    entity: str | None
    predicate: str | None
    as_of: str | None
    direction: Direction
    status: Status

    def select(self, columns: str) -> str:
        """SQL for the matching rows past `:after`. Each arm reads one index in order of id."""
        if self.entity is None and self.predicate is None:
            raise InputError("a query needs an entity, a predicate or both")
        if self.direction not in get_args(Direction):
            raise InputError(
                f"direction is 'outgoing', 'incoming' or 'both', not {self.direction!r}"
            )
        arms = {
            "outgoing": ["subject = :entity"],
            "incoming": ["object = :entity"],
            "both": ["subject = :entity", "object = :entity AND subject != :entity"],
        }[self.direction]
        if self.entity is None:
            arms = ["predicate = :predicate"]
        elif self.predicate is not None:
            # The plus keeps SQLite off the predicate's index, which is far less selective.
            arms = [f"{arm} AND +predicate = :predicate" for arm in arms]
        valid = status_filter(self.status, self.as_of)
        return " UNION ALL ".join(
            f"SELECT {columns} FROM edges WHERE {arm} AND id > :after AND {valid}" for arm in arms
        )

    def tag(self) -> int:
        return zlib.crc32(repr(tuple(self)).encode())


class Cursor(NamedTuple):
    """Where a cut answer stopped, and what was left then.

    Counting the rest anew for every page would make paging quadratic. While no row has been
    updated, the old count only needs the rows that were added since.
    """

    after: int = 0
    withheld: int = 0
    top: int = 0
    updates: int = -1
    tag: int = 0

    def __str__(self) -> str:
        return "-".join(f"{part:x}" for part in self)

    @classmethod
    def parse(cls, text: Any, query: Query) -> "Cursor":
        try:
            cursor = cls._make(int(part, 16) for part in text.split("-"))
        except (AttributeError, TypeError, ValueError):
            cursor = None
        if cursor is None or cursor.tag != query.tag() or max(cursor) >= 2**63:
            raise InputError(f"the cursor {text!r} does not come from an answer to this query")
        return cursor


def run_query(
    store: Store, query: Query, limit: int | None, budget: Budget | None, cursor: str | None
) -> Answer:
    start = Cursor() if cursor is None else Cursor.parse(cursor, query)
    sql = query.select(f"{FACT}, id") + " ORDER BY id"
    rows = store.db.execute(sql, query._asdict() | {"after": start.after})
    try:
        taken, whole = _take(rows, limit, budget)
    finally:
        rows.close()
    facts = tuple(fact for fact, _ in taken)
    if not whole:
        rest = _rest(store, query, start, taken[-1][1], len(taken))
        return Answer("truncated", facts, rest.withheld, str(rest))
    if facts:
        return Answer("matched", facts)
    return Answer("known_term_no_facts" if _is_known(store, query) else "unknown_term")


def _take(
    rows: Iterator[tuple[Any, ...]], limit: int | None, budget: Budget | None
) -> tuple[list[tuple[Fact, int]], bool]:
    """The longest run of rows within the bounds, and whether that is all of them."""
    taken: list[tuple[Fact, int]] = []
    used = fit_if_cut = 0
    for row in islice(rows, limit):
        fact = to_fact(row)
        taken.append((fact, row[-1]))
        if budget is None:
            fit_if_cut += 1
            continue
        used += row_size(fact, budget.unit)
        size = used + envelope_size(len(taken))
        if size + TRUNCATION_ROOM <= budget.limit:
            fit_if_cut += 1
        elif size > budget.limit:
            break
    else:
        if next(rows, None) is None:
            return taken, True
    if budget is not None and not fit_if_cut:
        need = row_size(taken[0][0], budget.unit) + envelope_size(1) + TRUNCATION_ROOM
        raise InputError(f"a budget of {budget} cannot hold the next row, which needs {need:,}")
    return taken[:fit_if_cut], False


def _rest(store: Store, query: Query, start: Cursor, after: int, delivered: int) -> Cursor:
    def count(past: int) -> int:
        sql = f"SELECT count(*) FROM ({query.select('id')})"
        return int(store.db.execute(sql, query._asdict() | {"after": past}).fetchone()[0])

    updates = store.value("SELECT updates FROM meta")
    unchanged = updates == start.updates
    withheld = start.withheld + count(start.top) - delivered if unchanged else count(after)
    return Cursor(after, withheld, store.top(), updates, query.tag())


def _is_known(store: Store, query: Query) -> bool:
    def occurs(column: str, term: str) -> bool:
        return bool(store.value(f"SELECT 1 FROM edges WHERE {column} = ? LIMIT 1", term))

    # With an entity, it alone decides: a page exists even while no chain has a `next` yet.
    if query.entity is not None:
        return occurs("subject", query.entity) or occurs("object", query.entity)
    return occurs("predicate", str(query.predicate))
