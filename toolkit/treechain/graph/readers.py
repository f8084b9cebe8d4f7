"""Ways to read a chain over any transport, each counting what it spends."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from treechain.errors import InputError, TreechainError
from treechain.graph.graph import Graph
from treechain.graph.paging import LAST, NEXT, POINTERS, page_name, split_page
from treechain.graph.query import Status
from treechain.graph.response import Answer, Budget, Fact, measure
from treechain.graph.tools import Call, Tools, Transport

Strategy = Literal["walk", "walk_next", "gallop", "last", "last_trusted"]
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
POINTER_STRATEGIES = ("last", "last_trusted")
_MAX_ROUND = 100_000  # so that a wild pointer cannot ask for a billion pages at once


@dataclass
class Cost:
    """Calls made, serial rounds waited for, bytes of responses, and rows written."""

    calls: int = 0
    rounds: int = 0
    bytes: int = 0
    writes: int = 0


class ChainReader:
    """Reads chains from a `Graph` or a `Transport`. `cost` is that of the latest job.

    - `walk` reads each page and follows its `next`.
    - `walk_next` asks each page for `next` alone, then reads the last page.
    - `gallop` reads pages 1, 2, 4, 8, ... and bisects once it has overshot.
    - `last` jumps by the skip pointer, then follows any `next` from where it lands.
    - `last_trusted` jumps and believes it has arrived: a stale pointer makes it wrong.

    `keeps_pointer=True` makes `append` move the pointer, for graphs with `skip_pointer="client"`.
    """

    def __init__(
        self,
        source: Graph | Transport,
        strategy: Strategy = "walk",
        *,
        status: Status = "current",
        keeps_pointer: bool = False,
    ) -> None:
        if strategy not in STRATEGIES:
            raise InputError(f"strategy is one of {', '.join(STRATEGIES)}, not {strategy!r}")
        if status not in ("current", "all"):
            raise InputError(f"a reader's status is 'current' or 'all', not {status!r}")
        self.transport = Tools(source) if isinstance(source, Graph) else source
        self.strategy, self.status, self.keeps_pointer = strategy, status, keeps_pointer
        self.cost = Cost()
        self._bounds: dict[str, int] = {}
        self._head = ""
        self._pages: dict[int, list[Fact] | None] = {}

    def newest(self, head: str) -> Fact | None:
        """The leaf filed last, or None if the chain has none."""
        self._begin(head)
        for page in range(self._tail(self.strategy), 0, -1):
            if leaves := self._leaves(page):
                return leaves[-1]
        return None

    def read(self, head: str) -> list[Fact]:
        """Every leaf, in order. Pages skipped on the way to the tail are read in one round."""
        self._begin(head)
        if self.strategy in POINTER_STRATEGIES:
            self._fetch(range(2, min(self._pointer(), _MAX_ROUND) + 1))
        # Asking for `next` alone saves nothing when every page is wanted.
        tail = self._tail("walk" if self.strategy == "walk_next" else self.strategy)
        pages = range(1, tail + 1)
        self._fetch(pages)
        return [leaf for page in pages for leaf in self._leaves(page)]

    def append(self, subject: str, predicate: str, object: str, **edge: str) -> None:
        """Add a correction; `edge` may give `valid_from` and `hint`. The server finds the tail."""
        self._begin("")
        receipt = self._add(subject=subject, predicate=predicate, object=object, **edge)
        if self.keeps_pointer and receipt["rolled_over"]:
            head, page = split_page(receipt["page"])
            # Another client may have moved it further already.
            (pointers,) = self._query([{"entity": head, "predicate": LAST}])
            if all(split_page(pointer.object)[1] < page for pointer in pointers or ()):
                self._add(subject=head, predicate=LAST, object=receipt["page"])

    def _tail(self, strategy: Strategy) -> int:
        if strategy == "gallop":
            return self._gallop()
        page = 1
        if strategy in POINTER_STRATEGIES:
            page = self._pointer()
        if strategy == "last" and not self._page(page):
            page = 1  # the pointer leads past the end, and only the walk can find it
        if strategy != "last_trusted":
            while self._goes_on(page, whole=strategy != "walk_next"):
                page += 1
        return page

    def _pointer(self) -> int:
        targets = [
            split_page(fact.object)
            for fact in self._page(1) or ()
            if fact.predicate == LAST and fact.valid_to is None
        ]
        return max((page for head, page in targets if head == self._head), default=1)

    def _gallop(self) -> int:
        known, beyond, page = 0, None, 1
        while True:
            if self._page(page) is None:
                beyond = page
            elif self._goes_on(page):
                known = page
            else:
                return page
            if beyond is not None and beyond - known < 2:
                return max(known, 1)
            page = 2 * page if beyond is None else (known + beyond) // 2

    def _goes_on(self, page: int, *, whole: bool = True) -> bool:
        name = page_name(self._head, page)
        facts = self._page(page) if whole else self._query([{"entity": name, "predicate": NEXT}])[0]
        targets = {f.object for f in facts or () if f.predicate == NEXT and f.valid_to is None}
        if stray := targets - {page_name(self._head, page + 1)}:
            raise TreechainError(
                f"the chain is broken: {name} leads to {min(stray)}; audit and repair the graph"
            )
        return bool(targets)

    def _begin(self, head: str) -> None:
        self.cost, self._head, self._pages = Cost(), head, {}

    def _leaves(self, page: int) -> list[Fact]:
        return [fact for fact in self._page(page) or () if fact.predicate not in POINTERS]

    def _page(self, page: int) -> list[Fact] | None:
        self._fetch([page])
        return self._pages[page]

    def _fetch(self, pages: Sequence[int]) -> None:
        if unread := [page for page in pages if page not in self._pages]:
            answers = self._query([{"entity": page_name(self._head, page)} for page in unread])
            self._pages.update(zip(unread, answers, strict=True))

    def _query(self, queries: list[dict[str, Any]]) -> list[list[Fact] | None]:
        """Each query's rows, or None for an unknown term. Cut and spilled answers are pursued."""
        found: dict[int, list[Fact]] = {}
        pending = {at: query | {"status": self.status} for at, query in enumerate(queries)}
        while pending:
            texts = self._round([Call("query", query | self._bounds) for query in pending.values()])
            if not all(texts):
                self._bounds["budget"] = self._bounds.get("budget", Budget.limit) * 3 // 4
            for at, text in zip(list(pending), texts, strict=True):
                if not text:
                    continue
                answer = Answer.from_json(text)
                if answer.resolution != "unknown_term":
                    found.setdefault(at, []).extend(answer.facts)
                if answer.resolution == "truncated":
                    pending[at]["cursor"] = answer.cursor
                else:
                    del pending[at]
        return [found.get(at) for at in range(len(queries))]

    def _add(self, **arguments: str) -> dict[str, Any]:
        receipt: dict[str, Any] = json.loads(self._round([Call("add", arguments)])[0])
        self.cost.writes += receipt["writes"]
        return receipt

    def _round(self, calls: list[Call]) -> list[str]:
        texts = self.transport(calls)
        self.cost.calls += len(calls)
        self.cost.rounds += 1
        self.cost.bytes += sum(map(measure, texts))
        return texts
