"""The settings of a topic tree."""

from collections.abc import Callable
from dataclasses import InitVar, dataclass, fields
from math import isfinite
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treechain.checks import whole_number
from treechain.errors import InputError

MAX_LEAF_ITEMS = 16_384
MAX_HARD_LIMIT = 4 * MAX_LEAF_ITEMS
MAX_CHILDREN = 1_024
MAX_BEAM = 1_024
MAX_TIME_MS = 2**61

SplitRule = Callable[[NDArray[np.float32]], ArrayLike]


class _Derived(int):
    """A default worked out from the budget. `dataclasses.replace` works it out afresh."""


@dataclass(frozen=True)
class TreeConfig:
    """Settings of a `TopicTree`. The defaults are the reference rules; see also `tuned`.

    docs/tree.md describes each setting. Those left at None follow `max_leaf_items`.
    """

    max_leaf_items: int = 128
    min_leaf_items: int | None = None
    max_children: int = 16
    split_deferred_hard_limit: int | None = None
    split_retry_items: int | None = None
    split_cut: Literal["natural", "balanced"] = "natural"
    min_split_gain: float = 0.0
    lloyd_iterations: int = 10
    split_rule: SplitRule | None = None
    growth: Literal["sibling", "nest"] = "sibling"
    insert_beam: int = 1
    reassign_neighbours: int = 0
    rebalance: bool = True
    rebalance_cooldown_ms: int = 1_000
    ambiguity_margin: float = 0.0
    auto_maintain: bool = True
    normalize: bool = True
    max_norm: float | None = None
    max_events: int | None = 100_000
    _replacing: InitVar[bool] = False  # `dataclasses.replace` passes on what is set below

    @classmethod
    def tuned(cls, **settings: Any) -> "TreeConfig":
        """Rules under which no leaf overflows and few members are stranded."""
        preset = {
            "split_cut": "balanced",
            "insert_beam": 8,
            "reassign_neighbours": 16,
            "rebalance": False,
        }
        return cls(**{**preset, **settings})

    def __post_init__(self, _replacing: bool) -> None:
        for name, value in self.given().items() if _replacing else ():
            object.__setattr__(self, name, value)
        object.__setattr__(self, "_replacing", True)
        self._whole("max_leaf_items", 2, MAX_LEAF_ITEMS)
        budget = self.max_leaf_items
        self._whole("min_leaf_items", 1, (budget + 1) // 2, default=max(1, budget // 4))
        self._whole("split_deferred_hard_limit", budget + 1, MAX_HARD_LIMIT, default=4 * budget)
        self._whole("split_retry_items", 1, MAX_HARD_LIMIT, default=max(1, budget // 8))
        self._whole("max_children", 3, MAX_CHILDREN)
        self._whole("lloyd_iterations", 0, 1_000)
        self._whole("insert_beam", 1, MAX_BEAM)
        self._whole("reassign_neighbours", 0, MAX_BEAM - 2)
        self._whole("rebalance_cooldown_ms", 0, MAX_TIME_MS)
        if self.max_events is not None:
            self._whole("max_events", 0, MAX_TIME_MS)
        self._share("min_split_gain")
        self._share("ambiguity_margin")
        self._choice("split_cut", "natural", "balanced")
        self._choice("growth", "sibling", "nest")
        for name in ("rebalance", "auto_maintain", "normalize"):
            self._choice(name, True, False)
        if self.split_rule is not None and not callable(self.split_rule):
            raise InputError("split_rule must be a function from a leaf's vectors to a mask")
        self._check_scale()

    def given(self) -> dict[str, Any]:
        """The settings by name, with None for each that follows the budget."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: None if isinstance(v, _Derived) else v for name, v in values.items()}

    def _whole(self, name: str, low: int, high: int, default: int | None = None) -> None:
        value = getattr(self, name)
        if default is not None and value is None:
            object.__setattr__(self, name, _Derived(default))
        else:
            object.__setattr__(self, name, whole_number(name, value, low, high))

    def _share(self, name: str) -> None:
        value = getattr(self, name)
        if not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise InputError(f"{name} must be a number from 0 to 1, not {value!r}")
        object.__setattr__(self, name, float(value))

    def _choice(self, name: str, *choices: object) -> None:
        value = getattr(self, name)
        if value not in choices:
            raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
        object.__setattr__(self, name, choices[choices.index(value)])

    def _check_scale(self) -> None:
        length: object = self.max_norm
        if self.normalize:
            if length is not None:
                raise InputError("max_norm applies only with normalize=False")
        elif isinstance(length, Real) and isfinite(length) and float(length) > 0:
            object.__setattr__(self, "max_norm", float(length))
        else:
            raise InputError("normalize=False needs max_norm, the length of the longest vector")
