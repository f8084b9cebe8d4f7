"""The rule that cuts a node's leaves into the pages of a chain. It needs no database."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from treechain.checks import whole_number
from treechain.errors import InputError
from treechain.graph.response import (
    ANY_INSTANT,
    Budget,
    Fact,
    envelope_size,
    row_size,
    text_size,
)

NEXT, LAST = "next", "last"
POINTERS = (NEXT, LAST)
PAGE_SIZE = 35
MAX_PAGE = 999_999_999
LINK_HINT_ROOM = 160

_PAGE_NAME = re.compile(r"(.+)\.([2-9]|[1-9][0-9]{1,8})", re.DOTALL)
_OPEN_ROW = row_size(Fact("", "", "", derived=True))
# The largest that a row can grow: ended, and `"derived":false` is longer than `true`.
ENDED_ROW = row_size(Fact("", "", "", valid_to=ANY_INSTANT))


def page_name(head: str, page: int) -> str:
    """Page 1 is the head itself; then `<head>.2`, `<head>.3` and so on."""
    return head if page == 1 else f"{head}.{page}"


def split_page(name: str) -> tuple[str, int]:
    """The inverse of `page_name`."""
    match = _PAGE_NAME.fullmatch(name)
    return (match[1], int(match[2])) if match else (name, 1)


class RowTooLargeError(InputError):
    """A leaf does not fit even an empty page."""


class Leaf(NamedTuple):
    """An edge to be filed on a chain. Its subject is whichever page it lands on."""

    predicate: str
    object: str
    hint: str = ""


class Page(NamedTuple):
    """How many leaves a page holds, and the size of the response to a query for it."""

    leaves: int
    size: int


@dataclass(frozen=True)
class Paging:
    """Two caps close a page: a count of leaves (None for no such cap), and the response's size."""

    page_size: int | None = PAGE_SIZE
    budget: Budget = field(default_factory=Budget)

    def __post_init__(self) -> None:
        object.__setattr__(self, "budget", Budget.of(self.budget))
        if self.page_size is not None:
            object.__setattr__(self, "page_size", whole_number("page_size", self.page_size))

    def weigh(self, leaves: Iterable[tuple[str, str, str]]) -> list[int]:
        """The size of each leaf's own text: predicate, object and hint."""
        unit = self.budget.unit
        return [text_size(predicate + record + hint, unit) for predicate, record, hint in leaves]

    def room(self, head: str) -> int:
        """What the budget leaves for leaves, on any page of the chain.

        A page touches three structural rows at most: `next` out, `last` in or out, and the way
        in, which is `next` or the link from the parent node.
        """
        name = text_size(page_name(head, MAX_PAGE), self.budget.unit)
        pointer = ENDED_ROW + 2 * name + len(NEXT)
        link = ENDED_ROW + 3 * name + LINK_HINT_ROOM
        return self.budget.limit - envelope_size(self.budget.limit) - 2 * pointer - link

    def heaviest(self, head: str) -> int:
        """The most that one leaf may weigh, to fit any empty page of the chain."""
        return self.room(head) - self._bare_row(head, MAX_PAGE)

    def capacity(self, head: str, weight: float) -> int:
        """How many leaves of this weight the budget lets onto the first page."""
        return int(max(0, self.room(head)) // (self._bare_row(head, 1) + weight))

    def _bare_row(self, head: str, page: int) -> int:
        return ENDED_ROW + text_size(page_name(head, page), self.budget.unit)

    def fill(
        self, head: str, weights: Iterable[int], page: int = 1, held: int = 0, weight: int = 0
    ) -> list[int]:
        """How many new leaves land on `page` and on each page after it.

        `page` already has `held` leaves that weigh `weight`. Every leaf is sized as if ended, so
        that ending it later cannot make its page spill.
        """
        room, unit = self.room(head), self.budget.unit
        row = self._bare_row(head, page)
        used, counts = held * row + weight, [0]
        most = self.page_size or room
        for leaf in weights:
            if held >= most or used + row + leaf > room:
                page, held, used = page + 1, 0, 0
                row = self._bare_row(head, page)
                if row + leaf > room:
                    raise RowTooLargeError(
                        f"a row of {row + leaf:,} {unit} is too large for a page of {head!r}, "
                        f"where a budget of {self.budget} leaves room for {max(room, 0):,}: "
                        "shorten its hint or raise the budget"
                    )
                counts.append(0)
            held, used = held + 1, used + row + leaf
            counts[-1] += 1
        return counts

    def pages(self, head: str, weights: Sequence[int]) -> list[Page]:
        """The pages of a new chain whose leaves have these weights (see `weigh`)."""
        counts = self.fill(head, weights)
        pages, start = [], 0
        for page, count in enumerate(counts, 1):
            name = page_name(head, page)
            following = page_name(head, page + 1) if page < len(counts) else None
            pages.append(Page(count, self._size(name, weights[start : start + count], following)))
            start += count
        return pages

    def unpaged(self, head: str, weights: Sequence[int]) -> int:
        """The size of the response if all these leaves hung on the one node."""
        return self._size(head, weights, None)

    def _size(self, name: str, weights: Sequence[int], following: str | None) -> int:
        unit = self.budget.unit
        size = len(weights) * (_OPEN_ROW + text_size(name, unit)) + sum(weights)
        if following is None:
            return size + envelope_size(len(weights))
        pointer = row_size(Fact(name, NEXT, following, derived=True), unit)
        return size + pointer + envelope_size(len(weights) + 1)
