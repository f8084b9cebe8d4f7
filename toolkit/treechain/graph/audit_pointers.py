"""The part of the audit that follows `next` and `last`: broken chains and stale skip pointers."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from treechain.graph.chain import Survey
from treechain.graph.corrections import CorrectionsIndex
from treechain.graph.paging import NEXT, POINTERS, page_name, split_page
from treechain.graph.settings import WING_PREFIX


class Fault(NamedTuple):
    fault: str
    node: str
    detail: str
    fix: Callable[[], int] | None = None


class PointerCheck:
    def __init__(self, index: CorrectionsIndex, now: str) -> None:
        self.index, self.chains, self.store, self.db = index, index.chains, index.store, index.db
        self.now = now

    def __call__(self) -> Iterator[Fault]:
        """Faults of `next` and `last`. A caller's `next` outside the indexes is no chain."""
        sql = "SELECT DISTINCT subject FROM edges WHERE predicate IN (?, ?)"
        pointing = {split_page(node)[0] for (node,) in self.db.execute(sql, POINTERS)}
        sql = "SELECT DISTINCT head FROM edges WHERE head IS NOT NULL AND page > 1"
        heads = {head for (head,) in self.db.execute(sql)} | self.chains.minted(pointing)
        later = {head for head, page in map(split_page, self.index.nodes()) if page > 1}
        heads.update(filter(self.index.day_of, later | pointing))
        heads.update(head for head in pointing if head.startswith(WING_PREFIX) and ".root" in head)
        for head in sorted(heads):
            survey = self.chains.survey(head)
            yield from self._broken(survey)
            yield from self._stale_pointers(survey)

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
        stale = [last for last in survey.lasts if (last.page, last.target) != (1, tail)]
        for last in stale:
            detail = f"its skip pointer leads to {last.target}, but the chain ends at {tail}"
            if last.page > 1:
                detail = f"its skip pointer hangs on page {last.page}, where no reader looks"
            yield Fault("stale_pointer", head, detail, partial(self._repoint, survey))
        if self.store.stored.skip_pointer and survey.tail > 1 and not survey.lasts:
            detail = f"it has no skip pointer, but the chain ends at {tail}"
            yield Fault("stale_pointer", head, detail, partial(self._repoint, survey))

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

    def _repoint(self, survey: Survey) -> int:
        """Leave one pointer, aimed at the tail; or none, where the chain is one page."""
        head, writes, kept = survey.head, 0, None
        if survey.tail > 1:
            writes += self.chains.adopt(head, self.now)
            kept = self.store.value("SELECT id FROM edges WHERE head = ? AND page = 0", head)
        writes += sum(self._drop_pointer(last.id) for last in survey.lasts if last.id != kept)
        return writes + (self.chains.point(head, survey.tail, self.now) if survey.tail > 1 else 0)
