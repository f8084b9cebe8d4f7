"""Figures for `studies.open_questions`."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from treechain.plots.style import new_figure


def plot_overflow_policies(policies: pd.DataFrame) -> Figure:
    """From `overflow_policies`."""
    costs = ["writes_refused", "rows_rewritten", "leaves_over", "edges_added"]
    figure, panel = new_figure("What does a full day cost under each policy?", size=(8, 3))
    for place, cost in enumerate(costs):
        left = policies[costs[:place]].sum(axis=1)
        panel.barh(policies["policy"], policies[cost], 0.6, left, label=cost.replace("_", " "))
    panel.invert_yaxis()
    panel.set(xlabel="rows")
    panel.grid(axis="y", visible=False)
    figure.legend(loc="outside right center")
    return figure


def plot_leaf_ending(drift: pd.DataFrame) -> Figure:
    """From `leaf_ending`."""
    figure, panel = new_figure("How far do the index and the edges disagree?")
    for ends, line in drift.groupby("end_leaves", sort=False):
        label = "invalidating ends the leaf" if ends else "the leaf stays open"
        panel.plot(line["corrections"], line["share_of_open_leaves"], "o-", label=label)
    panel.set(xlabel="corrections filed", ylabel="open leaves whose correction has ended")
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.legend()
    return figure


def plot_index_decay(timeline: pd.DataFrame) -> Figure:
    """From the first result of `index_decay`."""
    figure, panels = new_figure("How fast does a hand-kept index decay?", columns=2, sharey=True)
    shares = {"coverage": "corrections in the index", "whole_days": "days with none missing"}
    for panel, (column, label) in zip(panels, shares.items(), strict=True):
        for index, line in timeline.groupby("index", sort=False):
            days = line["day"].to_numpy().astype("datetime64[D]")
            panel.plot(days, line[column], marker="." if len(line) < 20 else "", label=index)
        panel.set(xlabel="day", ylabel=f"{label}, so far", ylim=(0, 1.03))
        panel.yaxis.set_major_formatter(PercentFormatter(1))
    figure.autofmt_xdate()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure
