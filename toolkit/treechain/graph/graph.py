"""`Graph`, the public face of the edges and their indexes."""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack

from treechain.checks import whole_number
from treechain.errors import InputError
from treechain.graph import named
from treechain.graph.audit import Audit
from treechain.graph.chain import Chains, Receipt
from treechain.graph.corrections import CorrectionsIndex
from treechain.graph.edges import Edges, check_edge, check_triple
from treechain.graph.instants import DAY, When, instant
from treechain.graph.log import event_columns
from treechain.graph.paging import Leaf
from treechain.graph.query import Direction, Query, Status, run_query
from treechain.graph.response import Answer, Budget
from treechain.graph.settings import Name, check_name
from treechain.graph.store import Store, batches

if TYPE_CHECKING:
    import pandas as pd


class Options(TypedDict, total=False):
    page_size: int | None
    budget: Budget | int
    overflow: Literal["chain", "refuse"]
    skip_pointer: bool | Literal["client"]
    correction_predicates: Iterable[str]
    namespace: str


class Graph:
    """Edges with validity in SQLite, with a named tree and a corrections index minted on write.

    `path=None` keeps it in memory. A file remembers its settings, so these are needed only once:

    - `page_size=35`, `budget=40_000`: a page is full at either. `page_size=None` leaves it to the
      budget, which is a number of bytes or a `Budget`.
    - `overflow="chain"`, or `"refuse"` to raise `PageFullError` at a full node.
    - `skip_pointer=False`; True keeps a `last` edge on each chain; `"client"` lets callers keep it.
    - `correction_predicates=("qualifies", "retracts", "supersedes")`, `namespace="corrections"`.

    `mint=False` leaves the corrections index to be kept by hand, and `end_leaves=False` leaves a
    leaf open when its correction ends. `clock` returns the current time.
    """

    def __init__(
        self,
        path: str | Path | None = None,
        *,
        mint: bool = True,
        end_leaves: bool = True,
        clock: Callable[[], When] = lambda: datetime.now(UTC),
        read_only: bool = False,
        **settings: Unpack[Options],
    ) -> None:
        if unknown := sorted(settings.keys() - Options.__optional_keys__):
            known = ", ".join(Options.__annotations__)
            raise InputError(f"a graph has no setting {unknown[0]!r}, only: {known}")
        if not isinstance(predicates := settings.get("correction_predicates", ""), str):
            settings["correction_predicates"] = tuple(predicates)
        self.path = None if path is None or path == ":memory:" else Path(path).expanduser()
        self._store = Store(self.path, dict(settings), read_only and self.path is not None)
        self.settings = self._store.settings
        self._clock = clock
        self._chains = Chains(self._store)
        self._index = CorrectionsIndex(self._chains)
        self._edges = Edges(self._index, mint, end_leaves)

    def add(
        self,
        subject: Name,
        predicate: Name,
        object: Name,
        valid_from: When | None = None,
        valid_to: When | None = None,
        hint: str = "",
    ) -> Receipt:
        """Add an edge and, for a correction, its leaf. An edge that is open already is left be."""
        triple = check_triple(subject, predicate, object)
        with self._store.transaction(write=True):
            now = self._now()
            edge = check_edge(triple, hint, now if valid_from is None else valid_from, valid_to)
            return self._edges.add([edge], now)

    def add_many(self, events: "pd.DataFrame | Iterable[Any]") -> int:
        """Add all or none of (time, subject, predicate, object[, hint, valid_to]); count writes.

        Only rows with one of the graph's `correction_predicates` enter the corrections index. If
        the log has its own, such as `corrects`, give them when the file is created: they are fixed.
        """
        log = event_columns(events)
        edges = list(
            zip(
                log.subject,
                log.predicate,
                log.object,
                log.hint,
                log.time,
                log.valid_to,
                strict=True,
            )
        )
        with self._store.transaction(write=True):
            now, parts = self._now(), batches(edges, "Adding", "edge")
            return sum(self._edges.add(part, now).writes for part in parts)

    def invalidate(
        self, subject: Name, predicate: Name, object: Name, at: When | None = None
    ) -> int:
        """End an edge, now or `at` (a bare date: that day's end). Returns the rows ended."""
        triple = check_triple(subject, predicate, object)
        end = None if at is None else instant(at, "at", end=True)
        with self._store.transaction(write=True):
            return self._edges.invalidate(triple, end, self._now())

    def query(
        self,
        entity: Name | None = None,
        predicate: Name | None = None,
        as_of: When | None = None,
        direction: Direction = "outgoing",
        status: Status = "current",
        *,
        limit: int | None = None,
        budget: Budget | int | None = None,
        cursor: str | None = None,
    ) -> Answer:
        """The matching edges, oldest first.

        An answer cut by `limit` or `budget` is `truncated`; pass its `cursor` to go on.
        """
        query = Query(
            None if entity is None else check_name("entity", entity),
            None if predicate is None else check_name("predicate", predicate),
            None if as_of is None else instant(as_of, "as_of"),
            direction,
            status,
        )
        limit = None if limit is None else min(whole_number("limit", limit), 2**62)
        bound = None if budget is None else Budget.of(budget)
        with self._store.transaction():
            return run_query(self._store, query, limit, bound, cursor)

    def file(
        self, drawer_id: str, wing: str, tier: str, namespace: str, name: str, hint: str = ""
    ) -> Receipt:
        """File a drawer at `wing_<wing>.root.<tier>.<namespace>`, minting the path to it."""
        path = named.drawer_path(drawer_id, wing, tier, namespace, name, hint)
        with self._store.transaction(write=True):
            return named.file_path(self._chains, path, self._now())

    def mint_nodes(self, namespace: str, nodes: Mapping[str, Iterable[Leaf]]) -> int:
        """Publish a whole tree: each node, named `<namespace>.<...>`, becomes a chain of leaves.

        One transaction. Leaves that an earlier call minted under `namespace` stay if they are
        still wanted, and end if not. Returns the rows written.
        """
        with self._store.transaction(write=True):
            return named.mint_nodes(self._chains, namespace, nodes, self._now())

    def corrections(
        self,
        since: When | None = None,
        until: When | None = None,
        *,
        after: int | None = None,
        status: Status | None = None,
    ) -> "pd.DataFrame":
        """The index's leaves: day, kind, record, hint, times, page and cursor.

        `since` and `until` pick valid days, both included, and give current leaves. `after` takes
        an earlier result's `attrs["cursor"]` (or 0) and gives every leaf recorded since, ended or
        not, whatever day it was filed for.
        """
        if after is not None and not (isinstance(after, Integral) and 0 <= int(after) < 2**63):
            raise InputError(
                f'after must be 0 or the attrs["cursor"] of an earlier result, not {after!r}'
            )
        first = None if since is None else instant(since, "since")[DAY]
        last = None if until is None else instant(until, "until")[DAY]
        with self._store.transaction():
            if after is None:
                return self._index.read(first, last, None, status or "current")
            return self._index.read(first, last, int(after), status or "all")

    def audit(self) -> "pd.DataFrame":
        """One row for each fault: fault, node, detail, repairable. Empty if the graph is sound."""
        with self._store.transaction():
            return Audit(self._index, self._now()).table()

    def repair(self) -> int:
        """Mend every repairable fault, in one transaction. Returns the rows written."""
        with self._store.transaction(write=True):
            return Audit(self._index, self._now()).repair()

    def close(self) -> None:
        self._store.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def __repr__(self) -> str:
        where = "in memory" if self.path is None else str(self.path)
        return f"<Graph {where}, page_size={self.settings.page_size}, {self.settings.budget}>"

    def _now(self) -> str:
        return instant(self._clock(), "the clock's time")
