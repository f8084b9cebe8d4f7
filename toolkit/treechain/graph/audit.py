"""Finding decay, and mending it. Each fault that needs no judgement carries its own fix."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from treechain.graph.chain import Survey
from treechain.graph.corrections import Correction, CorrectionsIndex
from treechain.graph.instants import DAY
from treechain.graph.paging import ENDED_ROW, NEXT, POINTERS, page_name, split_page
from treechain.graph.response import envelope_size, response_size
from treechain.graph.settings import WING_PREFIX
from treechain.graph.store import FACT, below, to_fact
from treechain.progress import progress

if TYPE_CHECKING:
    import pandas as pd

# What a hand-written leaf is matched by: day, predicate and record.
Key = tuple[str, str, str]

_NEED_JUDGEMENT = ("too_wide", "would_spill", "stray_page")


class Fault(NamedTuple):
    fault: str
    node: str
    detail: str
    fix: Callable[[], int] | None = None


class Audit:
    """Runs inside the caller's transaction."""

    def __init__(self, index: CorrectionsIndex, now: str) -> None:
        self.index, self.chains, self.store, self.db = index, index.chains, index.store, index.db
        self.settings, self.now = self.store.settings, now

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        checks = (self.missing_leaves, self.stale_leaves, self.links, self.pointers, self.sizes)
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
            for check in (self.pointers, self.stale_leaves, self.links):
                writes += sum(fault.fix() for fault in list(check()) if fault.fix)
                bar.update()
            writes += self.index.mint(self._unindexed(), self.now, repair=True).writes
        if self.store.stored.skip_pointer:  # minting may have outrun a pointer kept by others
            writes += sum(fault.fix() for fault in list(self.pointers()) if fault.fix)
        return writes

    def missing_leaves(self) -> Iterator[Fault]:
        for _, record, kind, _, valid_from, _ in self._unindexed():
            node = self.index.head(valid_from[DAY])
            yield Fault("missing_leaf", node, f"the correction '{record} {kind}' has no leaf")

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
        for day in sorted(
            {day for node in self._index_nodes() if (day := self.index.day_of(node))}
        ):
            for parent, _, child, _ in self.index.missing_links(day):
                if child not in seen:
                    seen.add(child)
                    fix = partial(self.index.link, day, self.now)
                    yield Fault("unlinked_node", child, f"{parent} has no edge to it", fix)

    def pointers(self) -> Iterator[Fault]:
        """Faults of `next` and `last`. A caller's `next` outside the indexes is no chain."""
        sql = "SELECT DISTINCT subject FROM edges WHERE predicate IN (?, ?)"
        pointing = {split_page(node)[0] for (node,) in self.db.execute(sql, POINTERS)}
        sql = "SELECT DISTINCT head FROM edges WHERE head IS NOT NULL AND page > 1"
        heads = {head for (head,) in self.db.execute(sql)} | self.chains.minted(pointing)
        later = {head for head, page in map(split_page, self._index_nodes()) if page > 1}
        heads.update(filter(self.index.day_of, later | pointing))
        heads.update(head for head in pointing if head.startswith(WING_PREFIX) and ".root" in head)
        for head in sorted(heads):
            survey = self.chains.survey(head)
            yield from self._broken(survey)
            yield from self._stale_pointers(survey)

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

    def _broken(self, survey: Survey) -> Iterator[Fault]:
        head, tail = survey.head, survey.tail
        for step in survey.nexts:
            if not survey.is_sound(step) or step.page >= tail:
                wrong = "an empty page" if survey.is_sound(step) else "not the following page"
                detail = f"its {NEXT} leads to {step.target}, {wrong}"
                fix = partial(self._drop_pointer, step.id)
                yield Fault("broken_chain", page_name(head, step.page), detail, fix)
        for page in survey.unlinked():
            detail = f"it has no {NEXT}, yet the chain goes on to page {tail}"
            fix = partial(self._relink, head, page)
            yield Fault("broken_chain", page_name(head, page), detail, fix)
        for page in sorted(survey.filled):
            if page > tail:
                detail = f"it lies far past the end of its chain, page {tail}"
                yield Fault("stray_page", page_name(head, page), detail)

    def _stale_pointers(self, survey: Survey) -> Iterator[Fault]:
        head, tail = survey.head, page_name(survey.head, survey.tail)
        stale = [last for last in survey.lasts if last.target != tail]
        for last in stale:
            detail = f"its skip pointer leads to {last.target}, but the chain ends at {tail}"
            yield Fault("stale_pointer", head, detail, partial(self._repoint, survey, last.id))
        if self.store.stored.skip_pointer and survey.tail > 1 and not survey.lasts:
            detail = f"it has no skip pointer, but the chain ends at {tail}"
            yield Fault("stale_pointer", head, detail, partial(self._repoint, survey, None))

    def _relink(self, head: str, page: int) -> int:
        if self.chains.tail(head) is None:
            return self.chains.adopt(head, self.now)
        sql = (
            "SELECT 1 FROM edges WHERE head = ? AND page = ? AND predicate = ? AND valid_to IS NULL"
        )
        if self.store.value(sql, head, page + 1, NEXT):
            return 0
        return self.chains.link(head, [page], self.now)

    def _drop_pointer(self, row: int) -> int:
        self.db.execute("UPDATE edges SET head = NULL, page = NULL WHERE id = ?", (row,))
        return self.store.end([row], self.now)

    def _repoint(self, survey: Survey, row: int | None) -> int:
        head = survey.head
        if row is not None and survey.tail == 1:
            return self._drop_pointer(row)
        writes = self.chains.adopt(head, self.now)
        kept = self.store.value("SELECT id FROM edges WHERE head = ? AND page = 0", head)
        if row is not None and (row != kept or len(survey.lasts) > 1):
            writes += self._drop_pointer(row)
        if any(last.target == page_name(head, survey.tail) for last in survey.lasts):
            return writes
        return writes + self.chains.point(head, survey.tail, self.now)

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

    def _index_nodes(self) -> list[str]:
        sql = "SELECT DISTINCT subject FROM edges WHERE subject >= ? AND subject < ?"
        return [node for (node,) in self.db.execute(sql, below(f"{self.index.root}."))]
