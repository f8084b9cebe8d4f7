"""The settings that shape a graph's indexes. A graph file keeps them, so all writers agree."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, Literal

from treechain.errors import InputError
from treechain.graph.paging import ENDED_ROW, PAGE_SIZE, POINTERS, Paging
from treechain.graph.response import Budget

Name = str | int

WING_PREFIX = "wing_"
# Changing one of these would leave what is already filed under another rule.
FIXED = ("page_size", "budget", "correction_predicates", "namespace")


@dataclass(frozen=True)
class Settings:
    page_size: int | None = PAGE_SIZE
    budget: Budget = field(default_factory=Budget)
    overflow: Literal["chain", "refuse"] = "chain"
    skip_pointer: bool | Literal["client"] = False
    correction_predicates: tuple[str, ...] = ("qualifies", "retracts", "supersedes")
    namespace: str = "corrections"

    def __post_init__(self) -> None:
        object.__setattr__(self, "page_size", self.paging.page_size)
        object.__setattr__(self, "budget", self.paging.budget)
        if self.overflow not in ("chain", "refuse"):
            raise InputError(f"overflow is 'chain' or 'refuse', not {self.overflow!r}")
        if self.skip_pointer not in (False, True, "client"):
            raise InputError(f"skip_pointer is False, True or 'client', not {self.skip_pointer!r}")
        check_namespace(self.namespace)
        if (lack := 2 * ENDED_ROW - self.paging.room(f"{self.namespace}.2000-01-01")) > 0:
            raise InputError(
                f"a budget of {self.budget} is too small for a page and its pointers: "
                f"it takes at least {self.budget.limit + lack + 1:,}"
            )
        given = self.correction_predicates
        predicates = {given} if isinstance(given, str) else set(given)
        for predicate in predicates:
            check_leaf_name("a correction predicate", predicate)
        object.__setattr__(self, "correction_predicates", tuple(sorted(predicates)))

    @cached_property
    def paging(self) -> Paging:
        return Paging(self.page_size, self.budget)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Settings":
        stored = json.loads(text)
        return cls(**stored | {"budget": Budget(**stored["budget"])})


def check_text(name: str, value: Any, *, blank: bool = False) -> str:
    """`value` if SQLite and JSON can both carry it as text."""
    if not isinstance(value, str) or not (blank or value.strip()):
        raise InputError(f"{name} must be {'' if blank else 'non-empty '}text, not {value!r}")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InputError(f"{name} is not valid Unicode: {value[:60]!r}") from None
    return value


def check_name(name: str, value: Any, *, blank: bool = False) -> str:
    """As `check_text`, but an integer stands for its digits."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    return check_text(name, str(value) if whole else value, blank=blank)


def check_leaf_name(name: str, value: Any) -> str:
    if check_text(name, value) in POINTERS:
        raise InputError(f"{name} cannot be {value!r}: chains use that predicate")
    return str(value)


def check_namespace(namespace: Any) -> None:
    if "." in check_text("a namespace", namespace) or namespace.startswith(WING_PREFIX):
        raise InputError(
            f"a namespace cannot hold a dot or start with {WING_PREFIX!r}, as {namespace!r} does"
        )
