"""Writing chains: `<head>` → `<head>.2` → `<head>.3`, joined by `next`, with no stored tail.

A row of a chain carries its `head` and `page`. A leaf also carries its `weight`; a `next` row
counts to the page that it opens, and the skip pointer to page 0. Every method here runs inside
the caller's transaction.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from treechain.errors import TreechainError
from treechain.graph.instants import DAY, start_of
from treechain.graph.paging import LAST, NEXT, POINTERS, page_name, split_page
from treechain.graph.store import Store, below

# A hand-written page this far past the one before it is a stray name, not a missing link.
MAX_GAP = 100

# predicate, object, hint, valid_from, valid_to, id of the correction that it indexes
NewLeaf = tuple[str, str, str, str, str | None, int | None]

_MINT = """INSERT INTO edges (subject, predicate, object, hint, valid_from, valid_to, correction,
    recorded_at, head, page, weight, derived) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1)"""


class PageFullError(TreechainError):
    """The graph refuses overflow, and the node is full. Nothing was written."""


class Receipt(NamedTuple):
    """What a write did: rows written, the page its leaf landed on, and whether it opened it."""

    writes: int = 0
    page: str | None = None
    rolled_over: bool = False


class Pointer(NamedTuple):
    id: int
    page: int
    target: str


class Survey(NamedTuple):
    """A chain as its visible edges show it, whoever wrote them."""

    head: str
    filled: set[int]
    nexts: list[Pointer]
    lasts: list[Pointer]

    @property
    def tail(self) -> int:
        tail = 1
        for page in sorted(self.filled):
            if page - tail <= MAX_GAP:
                tail = page
        return tail

    def is_sound(self, pointer: Pointer) -> bool:
        return pointer.target == page_name(self.head, pointer.page + 1)

    def unlinked(self) -> list[int]:
        """The pages before the tail that lack their `next`."""
        linked = {pointer.page for pointer in self.nexts if self.is_sound(pointer)}
        return [page for page in range(1, self.tail) if page not in linked]


class Chains:
    def __init__(self, store: Store) -> None:
        self.store, self.db = store, store.db
        self.settings, self.paging = store.settings, store.settings.paging

    def tail(self, head: str) -> int | None:
        """The last page, found in the index on (head, page). None if nothing was minted here."""
        tail: int | None = self.store.value("SELECT max(page) FROM edges WHERE head = ?", head)
        return tail

    def minted(self, heads: Iterable[str]) -> set[str]:
        """Those of `heads` that are minted chains."""
        found: set[str] = set()
        pending = iter(heads)
        while chunk := list(islice(pending, 500)):
            sql = f"""SELECT column1 FROM (VALUES {",".join(["(?)"] * len(chunk))})
                WHERE EXISTS (SELECT 1 FROM edges WHERE head = column1)"""
            found.update(head for (head,) in self.db.execute(sql, chunk))
        return found

    def append(
        self, head: str, leaves: Sequence[NewLeaf], now: str, *, drop_refused: bool = False
    ) -> Receipt:
        """File `leaves` at the tail, opening pages as they fill."""
        tail, writes = self.tail(head), 0
        if tail is None:
            tail, writes = self._adopt(head, now)
        held, weight = self.db.execute(
            "SELECT count(weight), total(weight) FROM edges WHERE head = ? AND page = ?",
            (head, tail),
        ).fetchone()
        weights = self.paging.weigh(leaf[:3] for leaf in leaves)
        counts = self.paging.fill(head, weights, tail, held, int(weight))
        if len(counts) > 1 and self.settings.overflow == "refuse":
            if not drop_refused:
                raise PageFullError(
                    f"{page_name(head, tail)} is full at {held + counts[0]} leaves, "
                    "and this graph refuses overflow"
                )
            counts = counts[:1]

        rows: list[tuple[object, ...]] = []
        pending = zip(leaves, weights, strict=True)
        for page, count in enumerate(counts, tail):
            name = page_name(head, page)
            if page > tail:
                rows.append(_next_row(head, page - 1, leaves[0][3], now))
            rows += [(name, *leaf, now, head, page, size) for leaf, size in islice(pending, count)]
        self.db.executemany(_MINT, rows)
        if page > tail and self._keeps_pointer(head):
            writes += self.point(head, page, now)
        return Receipt(writes + len(rows), name, page > tail)

    def point(self, head: str, page: int, now: str) -> int:
        """Aim the skip pointer at `page`: the one row that is ever updated in place."""
        target = page_name(head, page)
        row = self.db.execute(
            "SELECT id, object, valid_to FROM edges WHERE head = ? AND page = 0", (head,)
        ).fetchone()
        if row is None:
            self.db.execute(_MINT, (head, LAST, target, "", now, None, None, now, head, 0, None))
        elif row[1:] == (target, None):
            return 0
        else:
            sql = "UPDATE edges SET object = ?, valid_to = NULL WHERE id = ?"
            self.db.execute(sql, (target, row[0]))
        return 1

    def survey(self, head: str) -> Survey:
        survey = Survey(head, set(), [], [])
        for row, page, predicate, target, _, is_open in self._rows(head):
            if predicate not in POINTERS:
                survey.filled.add(page)
            elif is_open:
                pointers = survey.nexts if predicate == NEXT else survey.lasts
                pointers.append(Pointer(row, page, target))
        return survey

    def link(self, head: str, pages: Collection[int], now: str) -> int:
        """Give each of `pages` its `next`."""
        since = self.store.value("SELECT min(valid_from) FROM edges WHERE subject = ?", head) or now
        self.db.executemany(_MINT, [_next_row(head, page, since, now) for page in pages])
        return len(pages)

    def adopt(self, head: str, now: str) -> int:
        """Take over what callers wrote on this chain, unless that is done. Returns the writes."""
        return self._adopt(head, now)[1] if self.tail(head) is None else 0

    def _keeps_pointer(self, head: str) -> bool:
        if self.store.stored.skip_pointer:
            return self.settings.skip_pointer is True
        # A pointer that was written by hand must not go stale once callers may not move it.
        return bool(self.store.value("SELECT 1 FROM edges WHERE head = ? AND page = 0", head))

    def _adopt(self, head: str, now: str) -> tuple[int, int]:
        """Count hand-written rows into their pages, so that minting goes on from where they end."""
        rows = self._rows(head)
        if not rows:
            return 1, 0
        survey = self.survey(head)
        tail, places = survey.tail, []
        for row, page, predicate, target, hint, _ in rows:
            if predicate not in POINTERS and page <= tail:
                places.append((page, *self.paging.weigh([(predicate, target, hint)]), row))
        sound = [step for step in survey.nexts if survey.is_sound(step) and step.page <= tail]
        pointers = [(step.page + 1, None, step.id) for step in sound]
        pointers += [(0, None, last.id) for last in survey.lasts[:1] if last.page == 1]
        self.db.executemany(
            "UPDATE edges SET head = ?, page = ?, weight = ? WHERE id = ?",
            [(head, *place) for place in (*places, *pointers)],
        )
        writes = self.link(head, survey.unlinked(), now)
        return self.tail(head) or 1, writes

    def _rows(self, head: str) -> list[tuple[Any, ...]]:
        """Id, page, predicate, object, hint and whether it is open, for each row of the chain."""
        rows = self.db.execute(
            """SELECT id, subject, predicate, object, hint, valid_to IS NULL FROM edges
            WHERE subject = ? OR subject >= ? AND subject < ?""",
            (head, f"{head}.1", below(f"{head}.9")[1]),
        )
        pages = ((row, split_page(row[1])) for row in rows)
        return [(row[0], page, *row[2:]) for row, (owner, page) in pages if owner == head]


def _next_row(head: str, page: int, since: str, now: str) -> tuple[object, ...]:
    """Valid from the start of the day, so that a query `as_of` any time of it sees the way on."""
    source, target = page_name(head, page), page_name(head, page + 1)
    return source, NEXT, target, "", start_of(since[DAY]), None, None, now, head, page + 1, None
