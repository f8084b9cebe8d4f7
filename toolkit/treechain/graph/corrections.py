"""The corrections index: `corrections` → year → month → day → leaves, each day a chain."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, Any

from treechain.errors import InputError
from treechain.graph.chain import Chains, NewLeaf, Receipt
from treechain.graph.instants import DAY, start_of
from treechain.graph.paging import POINTERS, split_page
from treechain.graph.query import status_filter
from treechain.graph.settings import Settings
from treechain.graph.store import batches, below

if TYPE_CHECKING:
    import pandas as pd

# id, subject, predicate, hint, valid_from, valid_to
Correction = tuple[int, str, str, str, str, str | None]
Link = tuple[str, str, str, str]

COLUMNS = ["day", "kind", "record", "hint", "valid_from", "valid_to", "recorded_at", "page"]


def head_of(period: str, root: str = Settings.namespace) -> str:
    return f"{root}.{period}"


def path_to(day: str, root: str = Settings.namespace) -> list[Link]:
    """The three edges from the root to a day."""
    year, month = day[:4], day[:7]
    return [
        (root, year, head_of(year, root), f"Corrections filed in {year}"),
        (head_of(year, root), month[5:], head_of(month, root), f"Corrections filed in {month}"),
        (head_of(month, root), day[8:], head_of(day, root), f"Corrections filed on {day}"),
    ]


class CorrectionsIndex:
    def __init__(self, chains: Chains) -> None:
        self.chains, self.store, self.db = chains, chains.store, chains.db
        self.root = chains.settings.namespace
        self.predicates = frozenset(chains.settings.correction_predicates)
        root = re.escape(self.root)
        self._calendar = re.compile(rf"{root}(\.[0-9]{{4}}(-[0-9]{{2}})?)?")
        self._day = re.compile(rf"{root}\.([0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}})")

    def head(self, day: str) -> str:
        return head_of(day, self.root)

    def day_of(self, node: str) -> str | None:
        """The day whose chain has this page, if any."""
        match = node.startswith(self.root) and self._day.fullmatch(split_page(node)[0])
        return match[1] if match else None

    def is_calendar(self, node: str) -> bool:
        """Whether this is the root, a year or a month, which the calendar alone bounds."""
        return self._calendar.fullmatch(node) is not None

    def holds(self, node: str) -> bool:
        return node.startswith(self.root) and (self.is_calendar(node) or bool(self.day_of(node)))

    def is_correction(self, subject: str, predicate: str) -> bool:
        return predicate in self.predicates and not self.holds(subject)

    def nodes(self) -> list[str]:
        """Every node in the namespace that has edges, minted or not."""
        sql = "SELECT DISTINCT subject FROM edges WHERE subject >= ? AND subject < ?"
        return [node for (node,) in self.db.execute(sql, below(f"{self.root}."))]

    def mint(self, corrections: Iterable[Correction], now: str, *, repair: bool = False) -> Receipt:
        """A leaf for each correction on its day's chain, and the path from the root to that day."""
        days: dict[str, list[NewLeaf]] = defaultdict(list)
        for row, record, kind, hint, valid_from, valid_to in corrections:
            days[valid_from[DAY]].append((kind, record, hint, valid_from, valid_to, row))
        receipt, writes = Receipt(), 0
        for day, leaves in days.items():
            writes += self.link(day, now)
            receipt = self.chains.append(self.head(day), leaves, now, drop_refused=repair)
            writes += receipt.writes
        return receipt._replace(writes=writes)

    def missing_links(self, day: str) -> list[Link]:
        """Of the three edges from the root to `day`, those that nobody has written."""
        return [link for link in path_to(day, self.root) if not self.is_linked(link[0], link[2])]

    def link(self, day: str, now: str) -> int:
        links = self.missing_links(day)
        for link in links:
            # A node holds from the start of its year, month or day, so that `as_of` finds it.
            start = start_of(link[2].removeprefix(f"{self.root}."))
            self.db.execute(
                """INSERT INTO edges (subject, predicate, object, hint, valid_from, recorded_at,
                derived) VALUES (?, ?, ?, ?, ?, ?, 1)""",
                (*link, start, now),
            )
        return len(links)

    def accepts(self, node: str, target: str) -> bool:
        """Whether to write a caller's edge on a calendar node. A minted one takes only children."""
        if not self.store.value("SELECT 1 FROM edges WHERE subject = ? AND derived", node):
            return True
        step = r"\.[0-9]{4}" if node == self.root else "-[0-9]{2}"
        if not re.fullmatch(re.escape(node) + step, target):
            raise InputError(f"{node} is a minted node of the index: the graph writes its edges")
        return not self.is_linked(node, target)

    def is_linked(self, parent: str, child: str) -> bool:
        sql = "SELECT 1 FROM edges WHERE object = ? AND +subject = ? AND valid_to IS NULL"
        return bool(self.store.value(sql, child, parent))

    def read(
        self, since: str | None, until: str | None, after: int | None, status: str
    ) -> "pd.DataFrame":
        """Leaves by day and page, or with `after` in the order in which they were recorded."""
        import pandas as pd

        low = self.head(since or "0000")
        high = below(self.head(until or "9999"))[1]
        rows = self.db.execute(
            f"""SELECT subject, predicate, object, hint, valid_from, valid_to, recorded_at, id
            FROM edges {"" if after is None else "NOT INDEXED"}
            WHERE subject >= ? AND subject < ? AND id > ? AND +predicate NOT IN (?, ?)
            AND {status_filter(status)}""",
            (low, high, after or 0, *POINTERS),
        )
        places: dict[str, tuple[str | None, int]] = {}
        leaves: list[tuple[Any, ...]] = []
        for page, *leaf, row in chain.from_iterable(batches(rows.fetchall(), "Reading", "leaf")):
            if page not in places:
                places[page] = self.day_of(page), split_page(page)[1]
            day, number = places[page]
            if day is not None:
                leaves.append((day, *leaf, number, row))
        frame = pd.DataFrame(leaves, columns=[*COLUMNS, "cursor"])
        frame = frame.astype(dict.fromkeys(COLUMNS[:4], str) | {"page": int, "cursor": int})
        for column in COLUMNS[4:7]:
            frame[column] = pd.to_datetime(frame[column], utc=True, format="ISO8601")
        order = ["day", "page", "cursor"] if after is None else ["cursor"]
        frame = frame.sort_values(order, ignore_index=True)
        frame.attrs["cursor"] = self.store.top()
        return frame
