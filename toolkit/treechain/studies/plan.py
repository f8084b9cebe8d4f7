"""What `tune` is asked to do, checked before any long work starts."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from treechain.checks import whole_number
from treechain.corpus.cells import as_text
from treechain.errors import InputError
from treechain.graph.paging import PAGE_SIZE, Paging
from treechain.graph.response import Budget
from treechain.readable import plural
from treechain.studies.publish import MEMBER, NAMESPACE
from treechain.studies.variants import RulesChoice, Variant, check_name, expand, listed
from treechain.tree.config import MAX_LEAF_ITEMS
from treechain.tree.layout import Array

MAX_TREES, MAX_QUERIES, MAX_K, MAX_ID_LENGTH = 10_000, 10_000, 1_000, 10_000
HELD_OUT, FEWEST_TEXTS = 500, 32
_RUNGS = sorted(r for n in range(1, 15) for r in (2 << n, 3 << n) if r <= MAX_LEAF_ITEMS)
_GRID_RUNGS = 9


@dataclass(frozen=True, eq=False)
class Plan:
    """`members` and `held_out` are rows of the corpus. `weights` has each row's share of a page."""

    corpus: pd.DataFrame
    variants: list[Variant]
    seeds: list[int]
    members: Array
    held_out: Array
    weights: Array
    paging: Paging
    spill_tolerance: float
    recall: float
    k: int
    fingerprints: bool


def make_plan(
    corpus: pd.DataFrame,
    max_leaf_items: int | Iterable[int] | None = None,
    *,
    own_queries: bool = False,
    config: RulesChoice = None,
    orders: int = 3,
    seed: int = 0,
    budget: Budget | int = Budget.limit,
    page_size: int | None = PAGE_SIZE,
    spill_tolerance: float = 0.01,
    recall: float = 0.9,
    k: int = 10,
    fields: str | Iterable[str] = ("id", "text"),
    hint_length: int | None = None,
    id_length: int | None = None,
    fingerprints: bool = False,
    **settings: Any,
) -> Plan:
    """Check the settings of `tune` against the corpus. This needs no vectors."""
    for name in settings:
        check_name(name, make_plan.__annotations__)
    paging = Paging(page_size, Budget.of(budget))
    whole_number("orders", orders, 1, MAX_TREES)
    whole_number("seed", seed, 0, 2**31)
    whole_number("k", k, 1, MAX_K)
    _check_share("spill_tolerance", spill_tolerance, 0)
    _check_share("recall", recall, 0.01)
    if hint_length is not None:
        whole_number("hint_length", hint_length, 0, 2**31)
    if id_length is not None:
        whole_number("id_length", id_length, 1, MAX_ID_LENGTH)

    corpus = _tidy(corpus)
    weights = _row_weights(corpus, fields, hint_length, id_length, paging)
    filled = np.flatnonzero(corpus["text"].str.strip().ne(""))
    # NumPy promises a stable stream across releases for RandomState alone.
    shuffled = np.random.RandomState([seed, 0]).permutation(filled)
    held = 0 if own_queries else min(HELD_OUT, max(1, len(filled) // 10))
    members = np.sort(shuffled[held:])

    if max_leaf_items is None and len(filled) < FEWEST_TEXTS:
        raise InputError(
            f"the corpus is too small to split: it has {plural(len(filled), 'text')}, and tuning "
            f"needs {FEWEST_TEXTS}, unless you name smaller values of max_leaf_items"
        )
    grid = _grid(max_leaf_items, weights[members], paging)
    variants = expand(config, grid, settings)
    if len(members) <= grid[0]:
        raise InputError(
            f"the corpus is too small to split: {plural(len(members), 'text')} would go into the "
            f"tree, and the smallest max_leaf_items is {grid[0]:,}"
        )
    if len(variants) * orders > MAX_TREES:
        raise InputError(
            f"{len(variants) * orders:,} trees are too many: the limit is {MAX_TREES:,}"
        )
    seeds = list(range(seed, seed + orders))
    return Plan(
        corpus,
        variants,
        seeds,
        members,
        shuffled[:held],
        weights,
        paging,
        spill_tolerance,
        recall,
        k,
        fingerprints,
    )


def _check_share(name: str, value: Any, low: float) -> None:
    if isinstance(value, bool) or not (isinstance(value, Real) and low <= float(value) <= 1):
        raise InputError(f"{name} must be a number from {low} to 1, not {value!r}")


def _as_text(cells: "pd.Series[Any]") -> "pd.Series[str]":
    if cells.dtype == object:  # may hold lone surrogates, which Arrow's strings refuse
        whole = [as_text(cell) if isinstance(cell, str) else cell for cell in cells]
        cells = pd.Series(whole, cells.index, object)
    return cells.astype(str).where(cells.notna(), "")


def _tidy(corpus: pd.DataFrame) -> pd.DataFrame:
    if "text" not in corpus:
        columns = ", ".join(map(str, corpus.columns))
        raise InputError(f"the corpus needs a column named text, and has only: {columns}")
    corpus = corpus.reset_index(drop=True)
    ids = corpus["id"] if "id" in corpus else pd.Series(np.arange(1, len(corpus) + 1))
    if (repeated := ids.duplicated()).any():
        row = int(repeated.argmax())
        raise InputError(f"row {row} of the corpus repeats the id {ids.tolist()[row]!r}")
    return corpus.assign(id=ids, text=_as_text(corpus["text"]))


def _row_weights(
    corpus: pd.DataFrame,
    fields: str | Iterable[str],
    hint_length: int | None,
    id_length: int | None,
    paging: Paging,
) -> Array:
    """A row always has its id. The other fields make up its hint."""
    names = [name for name in listed("fields", fields or "id") if name != "id"]
    if missing := [name for name in names if name not in corpus]:
        columns = ", ".join(map(str, corpus.columns))
        raise InputError(f"the corpus has no field {missing[0]!r}, only: {columns}")
    cells = zip(*(_as_text(corpus[name]).tolist() for name in names), strict=True)
    hints = [" | ".join(row)[:hint_length] for row in cells] or [""] * len(corpus)
    ids = _as_text(corpus["id"]).tolist() if id_length is None else ["0" * id_length] * len(corpus)
    rows = ((MEMBER, id_, hint) for id_, hint in zip(ids, hints, strict=True))
    return np.array(paging.weigh(rows), np.int64)


def _grid(given: int | Iterable[int] | None, weights: Array, paging: Paging) -> list[int]:
    """The budgets given, or rungs that reach twice the average rows that a response holds."""
    if given is not None:
        return sorted(
            whole_number("max_leaf_items", one) for one in listed("max_leaf_items", given)
        )
    row = paging.unpaged(f"{NAMESPACE}.t_{0:012}", weights.tolist()) / len(weights)
    top = max(_RUNGS[2], min(2 * paging.budget.limit / row, len(weights) - 1))
    return [rung for rung in _RUNGS if rung <= top][-_GRID_RUNGS:]
