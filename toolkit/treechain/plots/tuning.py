"""Figures of a leaf-size sweep."""

from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, PercentFormatter

from treechain.plots.style import PALETTE, limit_line, literal, new_figure, plain_numbers
from treechain.studies.advice import spell

if TYPE_CHECKING:
    from treechain.studies.tuning import Tuning

_MARKERS = "osD^vPX"


def overview(tuning: "Tuning") -> Figure:
    title = "Which leaf size fits the response budget, and what would a smaller one buy?"
    figure, (left, right) = new_figure(title, columns=2, size=(11, 4.3))
    _draw_spills(left, tuning)
    _draw_frontier(right, tuning, "server")
    return figure


def spills(tuning: "Tuning") -> Figure:
    figure, (left, right) = new_figure("At which leaf size do responses spill?", columns=2)
    _draw_spills(left, tuning)
    budget = tuning.plan.paging.budget
    for rows, style in _series(tuning):
        sizes, label = rows["max_leaf_items"], style.pop("label")
        right.plot(sizes, rows[f"leaf_{budget.unit}"], label=f"{label}, mean leaf", **style)
        largest = rows[f"largest_leaf_{budget.unit}"]
        right.plot(sizes, largest, ":", label=f"{label}, largest leaf", **style)
    limit_line(right, budget.limit, f"budget, {budget}")
    right.set(ylabel=f"response for one leaf ({budget.unit})", yscale="log")
    _round_ticks(right.yaxis)
    _budget_axis(right, tuning)
    right.legend(fontsize="small")
    return figure


def frontier(tuning: "Tuning") -> Figure:
    title = f"What does recall@{tuning.plan.k} of {tuning.plan.recall:g} cost at each leaf size?"
    figure, (left, right) = new_figure(title, columns=2, size=(11, 4.3), sharey=True)
    _draw_frontier(left, tuning, "server")
    _draw_frontier(right, tuning, "agent")
    return figure


def quality(tuning: "Tuning") -> Figure:
    names = {
        "radius": "RMS distance to the leaf's centroid",
        "self_routed": "share routed to their own leaf",
        "ami": "adjusted mutual information",
    }
    shown = [name for name in names if name in tuning.table]
    figure, panels = new_figure("How does leaf size change the topics?", columns=len(shown))
    for axes, name in zip(panels, shown, strict=True):
        for rows, style in _series(tuning):
            axes.errorbar(rows["max_leaf_items"], rows[name], rows[f"{name}_sd"], **style)
        axes.set(ylabel=names[name])
        _budget_axis(axes, tuning)
    panels[0].legend(title="mean ± SD over orders")
    return figure


def across_corpora(tunings: Mapping[str, "Tuning"]) -> Figure:
    title = "How does the leaf size that fits depend on the corpus?"
    rows = (len(tunings) + 1) // 2
    figure, panels = new_figure(title, rows, 2, sharey=True, squeeze=False)
    for axes, (name, tuning) in zip(panels.flat, tunings.items(), strict=False):
        _draw_spills(axes, tuning)
        axes.set_title(literal(name))
    return figure


def _series(tuning: "Tuning") -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    """Each set of rules, with its look."""
    groups = tuning.table.groupby(tuning.settings, sort=False)
    for (values, rows), color, marker in zip(groups, cycle(PALETTE), cycle(_MARKERS)):
        label = literal(spell(dict(zip(tuning.settings, values, strict=True))))
        yield rows, {"label": label, "color": color, "marker": marker, "markersize": 4}


def _budget_axis(axes: Axes, tuning: "Tuning") -> None:
    budgets = sorted(set(tuning.table["max_leaf_items"]))
    budgets = budgets[:: 1 + len(budgets) // 12]
    axes.set(xscale="log", xlabel="max_leaf_items (members)")
    axes.set_xticks(budgets, map(str, budgets), fontsize="small")
    axes.xaxis.set_minor_locator(NullLocator())


def _round_ticks(axis: Axis) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    plain_numbers(axis)


def _ring_best(axes: Axes, rows: pd.DataFrame, x: str, y: str) -> None:
    best = rows[rows["fits"]].tail(1)
    labelled = "largest that fits" in axes.get_legend_handles_labels()[1]
    label = None if labelled or best.empty else "largest that fits"
    axes.scatter(best[x], best[y], 150, facecolors="none", edgecolors="black", label=label)


def _draw_spills(axes: Axes, tuning: "Tuning") -> None:
    tolerance = tuning.plan.spill_tolerance
    for rows, style in _series(tuning):
        axes.plot(rows["max_leaf_items"], rows["spill_share"], **style)
        orders = tuning.runs["spill_share"].to_numpy().reshape(len(tuning.table), -1)[rows.index]
        band = orders.min(axis=1), orders.max(axis=1)
        axes.fill_between(rows["max_leaf_items"], *band, color=style["color"], alpha=0.15, lw=0)
        _ring_best(axes, rows, "max_leaf_items", "spill_share")
    limit_line(axes, tolerance, f"tolerance, {100 * tolerance:g}%")
    axes.set_yscale("symlog", linthresh=0.01, linscale=0.6)
    axes.set(ylim=(-0.001, 1.1), ylabel=f"members in leaves over {tuning.plan.paging.budget}")
    axes.set_yticks([0, 0.01, 0.03, 0.1, 0.3, 1])
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _budget_axis(axes, tuning)
    axes.legend(title="band: range of the orders", fontsize="small", title_fontsize="small")


def _draw_frontier(axes: Axes, tuning: "Tuning", reader: str) -> None:
    unit = tuning.plan.paging.budget.unit
    x, y = f"{reader}_calls", f"{reader}_{unit}"
    for number, (rows, style) in enumerate(_series(tuning)):
        axes.plot(rows[x], rows[y], **style)
        _ring_best(axes, rows, x, y)
        look = {"textcoords": "offset points", "color": style["color"], "fontsize": "small"}
        offset, side = ((-5, -11), "right") if number % 2 else ((5, 5), "left")
        for budget, calls, size in zip(rows["max_leaf_items"], rows[x], rows[y], strict=True):
            axes.annotate(str(budget), (calls, size), offset, ha=side, **look)
    who = {"server": "a server that ranks the leaves", "agent": "an agent that descends"}[reader]
    axes.set(xlabel=f"calls per query, by {who}", ylabel=f"{unit} per query, unpaged")
    axes.set(xscale="log", yscale="log")
    _round_ticks(axes.xaxis)
    _round_ticks(axes.yaxis)
    axes.margins(0.1)
    axes.legend(title="numbers: max_leaf_items", fontsize="small", title_fontsize="small")
