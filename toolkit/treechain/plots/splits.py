"""Figures for `studies.splits` and `studies.baselines`."""

from itertools import cycle

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from treechain.plots.style import BLUE, GREEN, ORANGE, RED, limit_line, new_figure
from treechain.tree.config import TreeConfig

_LOOKS = {
    "too_small": (ORANGE, "x", "rejected: a half is too small"),
    "not_cleaner": (RED, "+", "rejected: not cleaner"),
    "accepted": (BLUE, "o", "accepted"),
    "forced": (GREEN, "s", "forced"),
}


def plot_attempts(attempts: pd.DataFrame, config: TreeConfig) -> Figure:
    """From `split_attempts`."""
    figure, axes = new_figure("Which splits are rejected?", size=(8, 4.3))
    for outcome, (color, marker, label) in _LOOKS.items():
        if len(rows := attempts[attempts["outcome"] == outcome]):
            axes.scatter(rows["balance"], rows["gain"], 16, color, marker=marker, label=label)
    least = (config.min_leaf_items or 0) / (config.max_leaf_items + 1)
    limit_line(axes, least, "min_leaf_items, at the first try", vertical=True)
    axes.set(xlabel="balance: the smaller half's share", ylabel="gain: weighted radius removed")
    axes.set_ylim(bottom=0)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def plot_cuts(cuts: pd.DataFrame) -> Figure:
    """From `own_cuts` and `kmeans_cuts`."""
    figure, panels = new_figure("How much does a better cut gain on the same leaves?", columns=2)
    for axes, name in zip(panels, ("gain", "balance"), strict=True):
        for (method, rows), line in zip(
            cuts.groupby("method", sort=False), cycle(["-", "--", ":"])
        ):
            axes.ecdf(rows[name], label=method, linestyle=line)
        axes.set(xlabel=f"{name} of the cut", ylabel="leaves at or below")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1, decimals=0))
    panels[0].legend(loc="lower right")
    return figure


def plot_partitions(partitions: pd.DataFrame, budget: int) -> Figure:
    """From `tree_partitions` and `peer_partitions`."""
    title = "How tight are the tree's leaves, and how large, beside other clusterings?"
    figure, (left, right) = new_figure(title, columns=2, sharey=True)
    names = [f"{name} ({count:,} clusters)" for name, count in partitions["clusters"].items()]
    left.plot(partitions["mean_squared_distance"], names, "o")
    left.set(xlabel="mean squared distance to the centroid")
    left.invert_yaxis()
    right.bar_label(right.barh(names, partitions["largest"], 0.6), padding=2)
    limit_line(right, budget, f"max_leaf_items, {budget}", vertical=True)
    right.set(xlabel="largest cluster (members)")
    right.margins(x=0.1)
    figure.legend(loc="outside lower right")
    return figure


def plot_orders(orders: pd.DataFrame) -> Figure:
    """From `order_sensitivity`, with a column `rules`."""
    names = {
        "radius": "RMS distance to the centroid",
        "largest_leaf": "largest leaf (members)",
        "agreement": "AMI with the other shuffles' leaves",
    }
    figure, panels = new_figure(
        "How much does the order of arrival matter?", columns=3, sharey=True
    )
    for axes, (name, label) in zip(panels, names.items(), strict=True):
        for (rules, rows), marker in zip(orders.groupby("rules", sort=False), cycle("os")):
            axes.plot(rows[name], rows["order"], marker, label=f"{rules} rules")
        axes.set(xlabel=label)
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure
