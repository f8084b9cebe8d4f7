"""The rules that a sweep tries: presets crossed with lists of settings."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from itertools import product
from typing import Any

import numpy as np

from treechain.errors import InputError
from treechain.tree.config import TreeConfig

Rules = TreeConfig | str
RulesChoice = Rules | Iterable[Rules] | Mapping[str, Rules] | None

PRESETS = {"reference": TreeConfig(), "tuned": TreeConfig.tuned()}
SETTINGS = (*(field.name for field in fields(TreeConfig)), "repair")


@dataclass(frozen=True, eq=False)
class Variant:
    """One way to build a tree. `names` holds what tells it from the others in a table."""

    names: dict[str, Any]
    config: TreeConfig
    repair: bool = False


def expand(rules: RulesChoice, budgets: list[int], settings: Mapping[str, Any]) -> list[Variant]:
    """Every combination, by rules, then settings, then budget. An impossible one is an error."""
    axes = {
        "rules": _presets(rules),
        **{name: _named(name, values) for name, values in settings.items()},
        "max_leaf_items": [(budget, budget) for budget in budgets],
    }
    always = ("rules", "max_leaf_items")
    shown = [name for name, values in axes.items() if len(values) > 1 or name in always]
    variants = []
    for combination in product(*axes.values()):
        chosen = dict(zip(axes, combination, strict=True))
        values = {name: value for name, (_, value) in chosen.items()}
        base, repair = values.pop("rules"), values.pop("repair", False)
        if repair not in (False, True):
            raise InputError(f"repair must be True or False, not {repair!r}")
        try:
            config = replace(base, **values)
        except InputError as error:
            raise InputError(f"with max_leaf_items={values['max_leaf_items']}, {error}") from None
        variants.append(Variant({name: chosen[name][0] for name in shown}, config, bool(repair)))
    return variants


def check_name(name: str, others: Iterable[str] = ()) -> None:
    if name not in SETTINGS:
        near = get_close_matches(name, [*SETTINGS, *others], 1)
        advice = f"did you mean {near[0]}?" if near else f"a tree has {', '.join(SETTINGS)}"
        raise InputError(f"there is no setting {name!r} to sweep: {advice}")


def listed(name: str, values: Any) -> list[Any]:
    """One value or several, as a list without repeats."""
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    given = sorted(values, key=repr) if isinstance(values, set | frozenset) else list(values)
    if not given:
        raise InputError(f"{name} needs at least one value")
    return [value for at, value in enumerate(given) if value not in given[:at]]


def _named(name: str, values: Any) -> list[tuple[Any, Any]]:
    """Pairs of what to call a value, and the value. A mapping brings its own names."""
    if isinstance(values, Mapping):
        return [(label, values[label]) for label in listed(name, values.keys())]
    seen: Counter[Any] = Counter()
    pairs = []
    for value in listed(name, values):
        label = value
        if isinstance(value, TreeConfig):
            plain = value.given() | {"max_leaf_items": TreeConfig.max_leaf_items}
            label = next((key for key, known in PRESETS.items() if known.given() == plain), "own")
        elif callable(value) or value is None:
            label = "None" if value is None else getattr(value, "__name__", "own")
        seen[repr(label)] += 1
        pairs.append((label if seen[repr(label)] == 1 else f"{label} {seen[repr(label)]}", value))
    return pairs


def _presets(rules: RulesChoice) -> list[tuple[Any, TreeConfig]]:
    pairs = []
    for label, value in _named("config", "reference" if rules is None else rules):
        config = PRESETS.get(value) if isinstance(value, str) else value
        if not isinstance(config, TreeConfig):
            raise InputError(f"the rules are 'reference', 'tuned' or a TreeConfig, not {value!r}")
        pairs.append((label, config))
    return pairs
