"""Callers' edges: checked, written with their leaves, and ended."""

from collections.abc import Sequence
from typing import Any

from treechain.errors import InputError
from treechain.graph.chain import Receipt
from treechain.graph.corrections import CorrectionsIndex
from treechain.graph.instants import DAY, instant
from treechain.graph.named import open_leaves
from treechain.graph.paging import ENDED_ROW, LAST, MAX_PAGE, NEXT, split_page
from treechain.graph.query import TRUNCATION_ROOM
from treechain.graph.response import envelope_size, text_size
from treechain.graph.settings import check_name, check_text

# subject, predicate, object, hint, valid_from, valid_to
Edge = tuple[str, str, str, str, str, str | None]

_LONGEST_ESCAPE = len(r"\u0000")


def check_triple(subject: Any, predicate: Any, target: Any) -> tuple[str, str, str]:
    return (
        check_name("subject", subject),
        check_name("predicate", predicate),
        check_name("object", target),
    )


def check_edge(triple: tuple[str, str, str], hint: Any, valid_from: Any, valid_to: Any) -> Edge:
    start = instant(valid_from, "valid_from")
    end = None if valid_to is None else instant(valid_to, "valid_to", end=True)
    if end is not None and end < start:
        raise InputError(f"valid_to ({end}) is before valid_from ({start})")
    return *triple, check_text("hint", "" if hint is None else hint, blank=True), start, end


class Edges:
    """Writes on behalf of callers. Every method runs inside the caller's transaction."""

    def __init__(self, index: CorrectionsIndex, mint: bool, end_leaves: bool) -> None:
        self.index, self.chains, self.store, self.db = index, index.chains, index.store, index.db
        self.settings, self.mint, self.end_leaves = self.store.settings, mint, end_leaves
        heaviest = self.settings.paging.heaviest(index.head("2000-01-01"))
        self._surely_fits = heaviest // _LONGEST_ESCAPE

    def add(self, edges: Sequence[Edge], now: str) -> Receipt:
        """Write the edges that are not open already, and mint leaves for the corrections."""
        if len(edges) == 1 and (moved := self._move_pointer(edges[0], now)) is not None:
            return Receipt(moved)
        edges = self._screen(edges)
        numbered = list(enumerate(edges, self.store.top() + 1))
        written = self.db.executemany(
            """INSERT INTO edges (id, subject, predicate, object, hint, valid_from, valid_to,
            recorded_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING""",
            [(row, *edge, now) for row, edge in numbered],
        ).rowcount
        if written < 1 or not self.mint:
            return Receipt(max(written, 0))
        if written < len(edges):
            first = numbered[0][0]
            ids = self.db.execute("SELECT id FROM edges WHERE id >= ?", (first,))
            numbered = [numbered[row - first] for (row,) in ids]
        is_correction = self.index.is_correction
        corrections = [
            (row, subject, predicate, hint, valid_from, valid_to)
            for row, (subject, predicate, _, hint, valid_from, valid_to) in numbered
            if is_correction(subject, predicate)
        ]
        receipt = self.index.mint(corrections, now)
        return receipt._replace(writes=receipt.writes + written)

    def invalidate(self, triple: tuple[str, str, str], at: str | None, now: str) -> int:
        """End the open edge, and its leaf. Returns the rows ended."""
        subject, predicate, target = triple
        head = split_page(subject)[0]
        minted = self.chains.tail(head) is not None
        if minted:
            if self.index.holds(subject) or predicate in (NEXT, LAST):
                raise InputError(
                    f"{subject} is a minted page: its pointers never end, "
                    "and a correction's leaf ends when the correction is invalidated"
                )
            ids = open_leaves(self.chains, head, predicate, target)
        else:
            sql = """SELECT id FROM edges INDEXED BY open_edges WHERE subject = ? AND predicate = ?
                AND object = ? AND valid_to IS NULL AND NOT derived"""
            ids = [row for (row,) in self.db.execute(sql, triple)]
        if not ids:
            self._check_was_ended(triple, head if minted else None)
            return 0
        start = self.store.value("SELECT valid_from FROM edges WHERE id = ?", ids[0])
        if at is not None and at < start:
            raise InputError(f"the edge cannot end at {at}, before it began at {start}")
        if self.end_leaves:
            sql = "SELECT id FROM edges WHERE correction = ? AND valid_to IS NULL"
            ids += [row for (row,) in self.db.execute(sql, ids[:1])]
        return self.store.end(ids, at or now)

    def _check_was_ended(self, triple: tuple[str, str, str], head: str | None) -> None:
        subject, predicate, target = triple
        if head is None:
            sql = """SELECT 1 FROM edges INDEXED BY ended_edges
                WHERE subject = ? AND predicate = ? AND object = ? AND valid_to IS NOT NULL"""
        else:
            sql = "SELECT 1 FROM edges WHERE +head = ? AND +predicate = ? AND object = ?"
        if self.store.value(sql, head or subject, predicate, target):
            return
        if self.index.is_calendar(subject) and self.index.is_linked(subject, target):
            raise InputError(f"{subject} is a minted node of the index: its edges never end")
        raise InputError(f"there is no edge {subject!r} --{predicate}--> {target!r}")

    def _move_pointer(self, edge: Edge, now: str) -> int | None:
        """Where clients keep the skip pointer, their `last` edge moves it."""
        head, predicate, target = edge[:3]
        if predicate != LAST or self.settings.skip_pointer != "client":
            return None
        if (tail := self.chains.tail(head)) is None:
            return None
        owner, page = split_page(target)
        if owner != head or not 1 < page <= tail:
            raise InputError(f"{target!r} is not a later page of {head!r}")
        return self.chains.point(head, page, now)

    def _screen(self, edges: Sequence[Edge]) -> Sequence[Edge]:
        """Refuse rows that could never be read, and rows on nodes that the graph mints."""
        for edge in edges:
            if len(edge[0]) + len(edge[1]) + len(edge[2]) + len(edge[3]) > self._surely_fits:
                self._check_size(edge)
        subjects = {edge[0] for edge in edges}
        if minted := self.chains.minted({split_page(subject)[0] for subject in subjects}):
            page = next(edge[0] for edge in edges if split_page(edge[0])[0] in minted)
            raise InputError(f"{page} is a minted page: the graph writes its edges")
        if calendar := set(filter(self.index.is_calendar, subjects)):
            return [e for e in edges if e[0] not in calendar or self.index.accepts(e[0], e[2])]
        return edges

    def _check_size(self, edge: Edge) -> None:
        subject, predicate, target, hint, valid_from, _ = edge
        paging, budget = self.settings.paging, self.settings.budget
        size = ENDED_ROW + text_size(subject + predicate + target + hint, budget.unit)
        if size + envelope_size(1) + TRUNCATION_ROOM > budget.limit:
            raise InputError(
                f"the edge from {subject[:60]!r} takes {size:,} {budget.unit}, too large for a "
                f"response of {budget}: shorten its hint or raise the budget"
            )
        if self.index.is_correction(subject, predicate):
            weights = paging.weigh([(predicate, subject, hint)])
            paging.fill(self.index.head(valid_from[DAY]), weights, page=MAX_PAGE)
