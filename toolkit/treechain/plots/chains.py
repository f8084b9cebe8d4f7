"""Figures of chain lengths, and of what reading a chain costs."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, PercentFormatter

from treechain.plots.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SKY,
    limit_line,
    new_figure,
    plain_numbers,
)

STRATEGY_COLOURS = {
    "walk": GREY,
    "walk_next": SKY,
    "gallop": ORANGE,
    "last": BLUE,
    "last_trusted": PURPLE,
}


def _hops_axis(panel: Any, longest: float) -> None:
    panel.set_xscale("symlog", linthresh=1, linscale=0.3)
    panel.set_xticks([0, 1, 2, 5, *(10**power for power in range(1, 7))])
    panel.set_xlim(-0.2, longest)
    plain_numbers(panel.xaxis)


def _paging(page_size: object) -> str:
    return "pages filled to the budget" if page_size == "budget" else f"pages of {page_size}"


def plot_chain_lengths(lengths: pd.DataFrame, marked_hops: int) -> Figure:
    """From `chain_lengths` for one bucket: the share at or past each length."""
    figure, panels = new_figure("How long do the chains grow?", columns=2, sharey=True)
    for page_size, chains in lengths.groupby("page_size", sort=False):
        at = chains.groupby("hops")["events"].agg(["size", "sum"])
        for panel, column in zip(panels, at, strict=True):
            share = at[column][::-1].cumsum()[::-1] / at[column].sum()
            hops = [-1, *at.index, at.index[-1] + 1]
            panel.step(hops, [1, *share, 0], where="pre", label=_paging(page_size))
    for panel, unit in zip(panels, (f"active {lengths['bucket'].iloc[0]}s", "events"), strict=True):
        limit_line(panel, marked_hops, f"the {marked_hops}-hop rule of thumb", vertical=True)
        _hops_axis(panel, max(10, 1.2 * lengths["hops"].max()))
        panel.set(xlabel="hops", ylabel=f"{unit} on chains at least this long", ylim=(0, 1.02))
        panel.yaxis.set_major_formatter(PercentFormatter(1))
    panels[0].legend()
    return figure


def plot_granularity(summary: pd.DataFrame) -> Figure:
    """From `summarize_lengths`: what each bucket costs a reader."""
    figure, panels = new_figure("Does the bucket still matter once days chain?", columns=2)
    costs = {
        "calls_to_newest": "calls to walk to the newest leaf (mean)",
        "calls_to_read_all": "calls to read the whole log",
    }
    groups = summary.groupby("bucket", sort=False)
    width = 0.8 / len(groups)
    for panel, (column, label) in zip(panels, costs.items(), strict=True):
        for place, (bucket, rows) in enumerate(groups):
            offset = (place - (len(groups) - 1) / 2) * width
            panel.bar(np.arange(len(rows)) + offset, rows[column], width, label=f"by {bucket}")
        panel.set_xticks(range(len(rows)), rows["page_size"])
        panel.set(xlabel="leaves per page", ylabel=label)
        panel.grid(axis="x", visible=False)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def plot_break_even(costs: pd.DataFrame, longest: int) -> Figure:
    """From `relative_costs`: each strategy against the walk. `longest` is the log's longest day."""
    figure, panels = new_figure(
        "From how many hops does each beat the walk?", columns=3, sharey=True
    )
    for panel, (measure, rows) in zip(panels, costs.groupby("measure", sort=False), strict=True):
        for strategy, line in rows.groupby("strategy", sort=False):
            style = ":" if strategy == "last_trusted" else "-"
            colour = STRATEGY_COLOURS[str(strategy)]
            panel.plot(line["hops"], line["vs_walk"], style, color=colour, label=strategy)
        panel.axvline(longest, color=GREEN, linestyle="--", linewidth=1, label="longest day")
        panel.set(title=measure, xlabel="hops at the day's end", yscale="log")
        _hops_axis(panel, 1.2 * rows["hops"].max())
    panels[0].yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    plain_numbers(panels[0].yaxis)
    panels[0].set_ylabel("a day's cost, as a multiple of the walk's")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def plot_winners(winners: pd.DataFrame) -> Figure:
    """From `winner_map`: the cheapest strategy, by length and by how often the chain is read."""
    figure, panels = new_figure("Which strategy wins where?", 2, 3, sharex=True, sharey=True)
    names = list(winners["winner"].cat.categories)
    colours = ListedColormap([STRATEGY_COLOURS[name] for name in names])
    cases = winners.assign(code=winners["winner"].cat.codes).groupby(
        ["keeper", "measure"], sort=False
    )
    for panel, ((keeper, measure), rows) in zip(panels.flat, cases, strict=True):
        grid = rows.pivot(index="reads_per_append", columns="hops", values="code")
        rates = grid.index.to_numpy()
        rate_edges = np.concatenate([rates[:1], np.sqrt(rates[1:] * rates[:-1]), rates[-1:]])
        hop_edges = np.arange(grid.shape[1] + 1) - 0.5
        panel.pcolormesh(
            hop_edges, rate_edges, grid, cmap=colours, vmin=0, vmax=len(names) - 1, rasterized=True
        )
        panel.set(title=f"{measure}, the {keeper} keeps the pointer", yscale="log")
        panel.title.set_fontsize("medium")
        _hops_axis(panel, rows["hops"].max())
        plain_numbers(panel.yaxis)
    figure.supxlabel("hops at the day's end", fontsize="medium")
    figure.supylabel("reads per append", fontsize="medium")
    seen = set(winners["winner"].unique())
    keys = [Patch(color=STRATEGY_COLOURS[name], label=name) for name in names if name in seen]
    figure.legend(handles=keys, loc="outside right center")
    return figure
