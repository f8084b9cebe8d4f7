"""Finding decay, and mending it. Each fault that needs no judgement carries its own fix."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from treechain.graph.audit_pointers import Fault, PointerCheck
from treechain.graph.corrections import Correction, CorrectionsIndex
from treechain.graph.instants import DAY
from treechain.graph.paging import ENDED_ROW, POINTERS
from treechain.graph.response import envelope_size, response_size
from treechain.graph.store import FACT, batches, below, to_fact
from treechain.progress import progress

if TYPE_CHECKING:
    import pandas as pd

# What a hand-written leaf is matched by: day, predicate and record.
Key = tuple[str, str, str]

_NEED_JUDGEMENT = ("too_wide", "would_spill", "stray_page")


def _mend(check: Callable[[], Iterator[Fault]]) -> int:
    return sum(fault.fix() for fault in list(check()) if fault.fix)


class Audit:
    """Runs inside the caller's transaction."""

    def __init__(self, index: CorrectionsIndex, now: str) -> None:
        self.index, self.chains, self.store, self.db = index, index.chains, index.store, index.db
        self.settings, self.now = self.store.settings, now
        self.pointers = PointerCheck(index, now)

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        checks = (
            self.missing_leaves,
            self.ended_leaves,
            self.stale_leaves,
            self.links,
            self.pointers,
            self.sizes,
        )
        rows = []
        with progress(len(checks), "Auditing", "check") as bar:
            for check in checks:
                rows += [(*fault[:3], fault.fault not in _NEED_JUDGEMENT) for fault in check()]
                bar.update()
        frame = pd.DataFrame(rows, columns=["fault", "node", "detail", "repairable"])
        return frame.astype({"fault": str, "node": str, "detail": str, "repairable": bool})

    def repair(self) -> int:
        """Chains first, so that the missing leaves land on sound ones."""
        writes = 0
        with progress(4, "Repairing", "step") as bar:
            for check in (self.pointers, self.ended_leaves, self.stale_leaves, self.links):
                writes += _mend(check)
                bar.update()
        for batch in batches(self._unindexed(), "Minting", "leaf"):
            writes += self.index.mint(batch, self.now, repair=True).writes
        # Minting may have outrun a pointer that this writer does not keep.
        return writes + _mend(self.pointers)

    def missing_leaves(self) -> Iterator[Fault]:
        for _, record, kind, _, valid_from, _ in self._unindexed():
            node = self.index.head(valid_from[DAY])
            yield Fault("missing_leaf", node, f"the correction '{record} {kind}' has no leaf")

    def ended_leaves(self) -> Iterator[Fault]:
        rows = self.db.execute(
            """SELECT leaf.id, leaf.subject, leaf.predicate, leaf.object
            FROM edges leaf JOIN edges edge ON edge.id = leaf.correction
            WHERE leaf.correction IS NOT NULL AND leaf.valid_to IS NOT NULL
            AND edge.valid_to IS NULL"""
        )
        for row, page, kind, record in rows:
            detail = f"the correction '{record} {kind}' is open, but its leaf has ended"
            yield Fault("missing_leaf", page, detail, partial(self._reopen, row))

    def stale_leaves(self) -> Iterator[Fault]:
        minted = self.db.execute(
            """SELECT leaf.id, leaf.subject, leaf.predicate, leaf.object, edge.id, edge.valid_to
            FROM edges leaf LEFT JOIN edges edge ON edge.id = leaf.correction
            WHERE leaf.correction IS NOT NULL AND leaf.valid_to IS NULL
            AND (edge.id IS NULL OR edge.valid_to IS NOT NULL)"""
        )
        for row, page, kind, record, edge, valid_to in minted:
            yield self._stale(row, page, kind, record, [valid_to] if edge else [])

        written = {key: leaves for key, leaves in self._hand_written().items() if leaves}
        ends: dict[Key, list[str | None]] = defaultdict(list)
        for _, record, kind, _, valid_from, valid_to in self._corrections("1" if written else "0"):
            if (key := (valid_from[DAY], kind, record)) in written:
                ends[key].append(valid_to)
        for key, leaves in written.items():
            if None not in ends[key]:
                for row, page in leaves:
                    yield self._stale(row, page, *key[1:], list(filter(None, ends[key])))

    def links(self) -> Iterator[Fault]:
        seen = set()
        for day in sorted({day for node in self.index.nodes() if (day := self.index.day_of(node))}):
            for parent, _, child, _ in self.index.missing_links(day):
                if child not in seen:
                    seen.add(child)
                    fix = partial(self.index.link, day, self.now)
                    yield Fault("unlinked_node", child, f"{parent} has no edge to it", fix)

    def sizes(self) -> Iterator[Fault]:
        budget, most = self.settings.budget, self.settings.page_size
        # Escaping makes a text six times as long at worst, so only these nodes can be too large.
        suspects = self.db.execute(
            """SELECT subject, sum(predicate NOT IN (?, ?)) AS leaves FROM edges
            WHERE valid_to IS NULL GROUP BY subject HAVING leaves > ? OR
            sum(? + 6 * length(CAST(subject || predicate || object || hint AS BLOB))) > ?""",
            (*POINTERS, most, ENDED_ROW, budget.limit - envelope_size(budget.limit)),
        )
        for node, leaves in suspects:
            if most is not None and leaves > most and not self.index.is_calendar(node):
                yield Fault("too_wide", node, f"{leaves:,} leaves, where a page holds {most:,}")
            sql = f"SELECT {FACT} FROM edges WHERE subject = ? AND valid_to IS NULL"
            size = response_size(map(to_fact, self.db.execute(sql, (node,))), budget.unit)
            if size > budget.limit:
                yield Fault("would_spill", node, f"its response takes {size:,}, over {budget}")

    def _reopen(self, row: int) -> int:
        return self.db.execute("UPDATE edges SET valid_to = NULL WHERE id = ?", (row,)).rowcount

    def _stale(self, row: int, page: str, kind: str, record: str, ends: list[str]) -> Fault:
        fix = partial(self.store.end, [row], max(ends, default=self.now))
        if ends:
            return Fault("ended_correction", page, f"'{record} {kind}' ended at {max(ends)}", fix)
        return Fault("orphan_leaf", page, f"no correction '{record} {kind}' on that day", fix)

    def _unindexed(self) -> list[Correction]:
        written = self._hand_written()
        unminted = self._corrections(
            "NOT EXISTS (SELECT 1 FROM edges leaf WHERE leaf.correction = edges.id)"
        )

        def covered(correction: Correction) -> bool:
            _, record, kind, _, valid_from, valid_to = correction
            leaves = written.get((valid_from[DAY], kind, record))
            return leaves is not None and (bool(leaves) or valid_to is not None)

        return [correction for correction in unminted if not covered(correction)]

    def _corrections(self, condition: str) -> Iterator[Correction]:
        predicates = self.settings.correction_predicates
        rows = self.db.execute(
            f"""SELECT id, subject, predicate, hint, valid_from, valid_to FROM edges NOT INDEXED
            WHERE NOT derived AND predicate IN ({",".join("?" * len(predicates))}) AND {condition}
            ORDER BY id""",
            predicates,
        )
        return (row for row in rows if not self.index.holds(row[1]))

    def _hand_written(self) -> dict[Key, list[tuple[int, str]]]:
        """The keys of callers' leaves, each with the id and page of those still open."""
        rows = self.db.execute(
            """SELECT id, subject, predicate, object, valid_to FROM edges
            WHERE subject >= ? AND subject < ? AND NOT derived""",
            below(f"{self.index.root}."),
        )
        written: dict[Key, list[tuple[int, str]]] = {}
        for row, page, kind, record, valid_to in rows:
            if kind in self.index.predicates and (day := self.index.day_of(page)):
                leaves = written.setdefault((day, kind, record), [])
                if valid_to is None:
                    leaves.append((row, page))
        return written
