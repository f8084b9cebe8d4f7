"""The one response encoder. Queries, pages, spill studies and `tune` all measure its JSON."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from json.encoder import encode_basestring
from typing import Any, Literal, NamedTuple

from treechain.checks import whole_number
from treechain.errors import InputError

Unit = Literal["bytes", "runes"]
Resolution = Literal["matched", "known_term_no_facts", "unknown_term", "truncated"]

# Every instant is written at this width, so no size depends on the clock.
ANY_INSTANT = "2000-01-01T00:00:00.000000Z"

to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Fact(NamedTuple):
    """One edge, as a response shows it. `derived` says that the graph minted it."""

    subject: str
    predicate: str
    object: str
    valid_from: str = ANY_INSTANT
    valid_to: str | None = None
    hint: str = ""
    recorded_at: str = ANY_INSTANT
    derived: bool = False


@dataclass(frozen=True)
class Budget:
    """The most that a client takes in one response: UTF-8 bytes, or runes (code points)."""

    limit: int = 40_000
    unit: Unit = "bytes"

    def __post_init__(self) -> None:
        object.__setattr__(self, "limit", whole_number("budget", self.limit))
        if self.unit not in ("bytes", "runes"):
            raise InputError(f"a budget's unit is 'bytes' or 'runes', not {self.unit!r}")

    @classmethod
    def of(cls, budget: "Budget | int") -> "Budget":
        """A bare number means bytes."""
        return budget if isinstance(budget, Budget) else cls(budget)

    def fits(self, text: str) -> bool:
        return measure(text, self.unit) <= self.limit

    def __str__(self) -> str:
        return f"{self.limit:,} {self.unit}"


@dataclass(frozen=True)
class Answer:
    """A query's response. A `truncated` one says how many rows it withheld and where to go on."""

    resolution: Resolution
    facts: tuple[Fact, ...] = ()
    withheld: int = 0
    cursor: str | None = None

    @property
    def count(self) -> int:
        return len(self.facts)

    def to_json(self) -> str:
        body: dict[str, Any] = {"resolution": self.resolution, "count": self.count}
        if self.resolution == "truncated":
            body |= {"withheld": self.withheld, "cursor": self.cursor}
        return to_json(body | {"facts": [fact._asdict() for fact in self.facts]})

    @classmethod
    def from_json(cls, text: str) -> "Answer":
        body = json.loads(text)
        facts = tuple(Fact(**row) for row in body["facts"])
        return cls(body["resolution"], facts, body.get("withheld", 0), body.get("cursor"))

    def size(self, unit: Unit = "bytes") -> int:
        return measure(self.to_json(), unit)


def measure(text: str, unit: Unit = "bytes") -> int:
    return len(text) if unit == "runes" or text.isascii() else len(text.encode())


def text_size(text: str, unit: Unit = "bytes") -> int:
    """What `text` adds to a response, escapes included. Additive over concatenation."""
    return measure(encode_basestring(text), unit) - len('""')


def row_size(fact: Fact, unit: Unit = "bytes") -> int:
    """What `fact` adds to a response, with the comma that parts it from the next row."""
    texts = fact.subject + fact.predicate + fact.object + fact.hint
    return _BLANK_ROW[fact.valid_to is not None, fact.derived] + text_size(texts, unit)


def envelope_size(count: int) -> int:
    """What a `matched` response of `count` rows takes beyond the sum of their `row_size`."""
    return _BLANK_ENVELOPE + len(str(count)) - (count > 0)


def response_size(facts: Iterable[Fact], unit: Unit = "bytes") -> int:
    """The size of the `matched` response that holds `facts`, without building it."""
    sizes = [row_size(fact, unit) for fact in facts]
    return envelope_size(len(sizes)) + sum(sizes)


_BLANK_ENVELOPE = Answer("matched").size() - len("0")
_BLANK_ROW = {
    (end is not None, derived): len(
        to_json(Fact("", "", "", valid_to=end, derived=derived)._asdict()) + ","
    )
    for end in (None, ANY_INSTANT)
    for derived in (False, True)
}
