"""A tuning table in words."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from treechain.readable import plural
from treechain.studies.plan import Plan


def fits(shares: "pd.Series[float]", tolerance: float) -> "pd.Series[bool]":
    return shares <= tolerance * (1 + 1e-12)  # a mean of equal shares can round upwards


def spell(names: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{value} rules" if name == "rules" else f"{name}={value}" for name, value in names.items()
    )


def percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.0095 else f"{100 * share:.1f}%"


def sentences(plan: Plan, table: pd.DataFrame, runs: pd.DataFrame) -> list[str]:
    """The advice for one set of rules, whose `table` has a row for each leaf size, rising."""
    budget, tolerance = plan.paging.budget, f"{100 * plan.spill_tolerance:g}%"
    rules = spell({k: v for k, v in plan.variants[0].names.items() if k != "max_leaf_items"})
    rows: list[dict[Any, Any]] = table.to_dict("records")
    at = max((i for i, row in enumerate(rows) if row["fits"]), default=None)
    row = min(rows, key=lambda row: row["spill_share"]) if at is None else rows[at]
    size, share = row["max_leaf_items"], percent(row["spill_share"])
    spilling = f"{share} of members sit in leaves whose response is over {budget}"
    worst = _worst_leaf(runs[runs["max_leaf_items"] == size], budget.unit)
    if at is None:
        return [
            f"Nothing fits ({rules}): even at max_leaf_items={size}, {spilling}, "
            f"and the tolerance is {tolerance}.",
            worst,
            "Try smaller leaves, shorter rows (hint_length, fields), a larger response budget, "
            "or leaves that chain.",
            *_caveats(plan, row),
        ]
    return [
        f"Use max_leaf_items={size} ({rules}): it is the largest leaf size tried at which "
        f"at most {tolerance} of members spill.",
        f"There, {spilling}" + _beyond(rows[at + 1 :]),
        *_edges(plan, rows, at),
        *_luck(rows[:at]),
        _each_order(runs, plan.spill_tolerance),
        *_deferral(plan),
        worst,
        _frontier(plan, rows[:at], row),
        *_caveats(plan, row),
    ]


def _beyond(larger: list[dict[str, Any]]) -> str:
    if not larger:
        return "."
    return f"; at {larger[0]['max_leaf_items']}, {percent(larger[0]['spill_share'])} do."


def _edges(plan: Plan, rows: list[dict[str, Any]], at: int) -> list[str]:
    if rows[at]["max_leaf_items"] >= len(plan.members):
        return [
            "That is at the edge of what this corpus can show: all of it fits in one leaf, "
            "and a full leaf may still spill."
        ]
    if at == len(rows) - 1:
        return ["That is the upper edge of the grid, so a larger leaf size may fit too."]
    if at == 0:
        return ["That is the lower edge of the grid: nothing smaller was tried."]
    return []


def _luck(smaller: list[dict[str, Any]]) -> list[str]:
    return [
        f"The smaller leaf size {row['max_leaf_items']} does not fit "
        f"({percent(row['spill_share'])}), so chance plays a part: try more orders."
        for row in smaller
        if not row["fits"]
    ][:1]


def _each_order(runs: pd.DataFrame, tolerance: float) -> str:
    fitting = runs["max_leaf_items"].where(fits(runs["spill_share"], tolerance), 0)
    choices = [str(size or "none") for size in fitting.groupby(runs["order"]).max()]
    if len(choices) == 1:
        return "Only one insertion order was tried."
    return f"On their own, the {len(choices)} insertion orders choose {', '.join(choices)}."


def _deferral(plan: Plan) -> list[str]:
    if plan.variants[0].config.split_cut == "balanced":
        return []
    return [
        "These rules can defer a split, so another order can overgrow a leaf and spill: "
        'split_cut="balanced" or the tuned rules cap every leaf, and more orders firm the '
        "estimate up."
    ]


def _worst_leaf(runs: pd.DataFrame, unit: str) -> str:
    run = runs.iloc[int(runs[f"largest_leaf_{unit}"].argmax())]
    label = f" ({run['worst_leaf_label']})" if run["worst_leaf_label"] else ""
    return (
        f"The worst leaf{label} holds {plural(run['worst_leaf_members'], 'member')} "
        f"in {run[f'largest_leaf_{unit}']:,} {unit}."
    )


def _frontier(plan: Plan, smaller: list[dict[str, Any]], best: dict[str, Any]) -> str:
    """Offers the leaf size on the frontier that is nearest to half the best."""
    unit = plan.paging.budget.unit

    def cost(row: dict[str, Any]) -> tuple[float, float]:
        return row[f"server_{unit}"], row["server_calls"]

    size, calls = cost(best)
    opening = (
        f"To reach recall@{plan.k} of {plan.recall:g}, a server that ranks the leaves sends "
        f"{size:,.0f} {unit} in {_calls(calls)}"
    )
    offers = [
        row
        for row in smaller
        if cost(row)[0] < size
        and not any(cost(o)[0] < cost(row)[0] and cost(o)[1] <= cost(row)[1] for o in smaller)
    ]
    if not offers:
        return f"{opening}, and no smaller leaf size tried would send less."
    offer = min(offers, key=lambda row: abs(2 * row["max_leaf_items"] - best["max_leaf_items"]))
    less, more = cost(offer)
    return (
        f"{opening}; max_leaf_items={offer['max_leaf_items']} would send {less:,.0f} "
        f"({1 - less / size:.0%} less) in {_calls(more)}."
    )


def _calls(mean: float) -> str:
    return "1 call" if round(mean, 1) == 1 else f"{round(mean, 1):,g} calls"


def _caveats(plan: Plan, row: dict[str, Any]) -> list[str]:
    held = len(plan.held_out)
    queries = f"{plural(held, 'other text')}, held out" if held else "your own"
    notes = [f"Each tree holds {plural(len(plan.members), 'text')}, and the queries are {queries}."]
    if row["spilling_routers"]:
        notes.append("Some routers' responses spill too: lower max_children, or chain them.")
    if pd.isna(row["extra_calls_chained"]):
        notes.append("Some rows are too large for any page, so no chain can hold them uncut.")
    if blank := len(plan.corpus) - len(plan.members) - len(plan.held_out):
        notes.append(
            f"Empty texts, which a tree keeps in its holding topic, are left out: {blank:,}."
        )
    return notes
