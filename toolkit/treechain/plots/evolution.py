"""Figures for `studies.evolution` and `studies.tree_decay`."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.decomposition import PCA

from treechain.plots.icicle import draw_icicle
from treechain.plots.style import BLUE, GREY, ORANGE, PALETTE, RED, SKY, new_figure
from treechain.studies.evolution import History
from treechain.tree.layout import Array

_LINES = ("-", "--", ":", "-.")
_MOST_DOTS = 10_000
_ARRIVALS = "members that have arrived"


def plot_growth(timeline: pd.DataFrame) -> Figure:
    """From the timelines of `evolve`."""
    names = {"leaves": "leaves", "depth": "depth", "radius": "RMS distance to the leaf's centroid"}
    figure = _by_scenario("How does the tree grow?", timeline, names)
    figure.axes[1].yaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def plot_upkeep(timeline: pd.DataFrame) -> Figure:
    """From the timelines of `evolve`."""
    names = {kind: f"{kind}s so far" for kind in ("split", "borrow", "merge", "rebalance")}
    return _by_scenario("How much upkeep does the tree need?", timeline, names)


def _by_scenario(title: str, timeline: pd.DataFrame, names: Mapping[str, str]) -> Figure:
    figure, panels = new_figure(title, columns=len(names))
    for axes, (name, label) in zip(panels, names.items(), strict=True):
        for (scenario, rows), line in zip(timeline.groupby("scenario", sort=False), cycle(_LINES)):
            axes.plot(rows["arrivals"], rows[name], line, label=scenario)
        axes.set(xlabel=_ARRIVALS, ylabel=label)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def plot_lineage(lives: pd.DataFrame) -> Figure:
    """From `lineage`."""
    figure, axes = new_figure("Where does each leaf come from, and how does it end?", size=(10, 7))
    rows = np.arange(len(lives))
    born, merged = lives[lives["parent"] >= 0], lives[lives["absorbed_by"] >= 0]
    axes.hlines(rows, lives["born"], lives["ended"], BLUE, linewidth=1.2, label="a leaf's life")
    axes.vlines(born["born"], born["parent"], born.index, GREY, linewidth=0.5, label="split")
    ends = merged["ended"], merged.index, merged["absorbed_by"]
    axes.vlines(*ends, RED, linewidth=0.6, linestyles=":")
    axes.plot(*ends[:2], "x", color=RED, markersize=4, label="merged into a sibling")
    axes.set(xlabel="members written or removed", ylabel="leaves, kin together", yticks=[])
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def plot_hierarchies(history: History) -> Figure:
    figure, panels = new_figure("How does the hierarchy unfold?", 2, 2, (12, 10))
    for axes, snapshot in zip(panels.flat, history.snapshots, strict=False):
        draw_icicle(axes, snapshot.topics)
        axes.set_title(f"after {snapshot.arrivals:,} arrivals")
    return figure


def plot_maps(histories: Mapping[str, History], vectors: Array) -> Figure:
    """Members and leaves on the corpus's first two principal components, the same in each panel."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    unit = vectors / np.where(lengths > 0, lengths, 1)
    plane = PCA(2, random_state=0).fit(unit[:: 1 + len(unit) // _MOST_DOTS])
    dots, size = plane.transform(unit), (12, 1 + 2.8 * len(histories))
    shared = {"sharex": True, "sharey": True, "squeeze": False}
    figure, panels = new_figure("Where do the leaves lie?", len(histories), 4, size, **shared)
    for row, (scenario, history) in zip(panels, histories.items(), strict=True):
        for axes, snapshot in zip(row, history.snapshots, strict=False):
            present = dots[snapshot.rows[:: 1 + len(snapshot.rows) // _MOST_DOTS]]
            axes.scatter(*present.T, 2, SKY, alpha=0.3, lw=0, rasterized=True, label="member")
            topics, centres = snapshot.topics, plane.transform(snapshot.centroids)
            leaf = topics["is_leaf"].to_numpy()
            parents = pd.Index(topics["key"]).get_indexer(pd.Index(topics["parent"]))
            links = np.stack([centres, centres[parents]], axis=1)[leaf & (parents >= 0)]
            axes.add_collection(LineCollection(list(links), colors=GREY, linewidths=0.4))
            areas = 30 * topics["count"][leaf] / history.tree.config.max_leaf_items
            look = {"edgecolors": "black", "lw": 0.4, "zorder": 3}
            axes.scatter(*centres[leaf].T, areas, ORANGE, label="leaf, tied to its router", **look)
            axes.set_title(f"{scenario}, {snapshot.arrivals:,} arrivals", fontsize="medium")
    figure.supxlabel("first principal component", fontsize="medium")
    figure.supylabel("second principal component", fontsize="medium")
    panels[0, 0].legend(fontsize="small")
    return figure


def plot_tree_decay(timeline: pd.DataFrame, repairs: pd.DataFrame) -> Figure:
    """From `tree_decay`."""
    names = {
        "stranded": "members that greedy descent misses",
        "misplaced": "members with a nearer leaf",
        "rows_read": "rows read to reach the recall",
    }
    figure, panels = new_figure("How far does a tree decay, and what does repair win?", columns=3)
    repaired = repairs[repairs["state"] == "repaired"].set_index(["scenario", "rules"])
    groups = timeline.groupby(["scenario", "rules"], sort=False)
    for axes, (name, label) in zip(panels, names.items(), strict=True):
        for number, (key, rows) in enumerate(groups):
            color, line = PALETTE[number % len(PALETTE)], _LINES[number % len(_LINES)]
            axes.plot(
                rows["arrivals"], rows[name], line, color=color, label=", ".join(map(str, key))
            )
            end, after = (
                rows["arrivals"].max() * (1.03 + 0.02 * number),
                repaired[name].to_dict()[key],
            )
            axes.plot(end, after, "*", color=color, markersize=9)
        axes.plot([], [], "*", color=GREY, label="after repair")
        axes.set(xlabel=_ARRIVALS, ylabel=label)
        axes.set_ylim(bottom=0)
    for axes in panels[:2]:
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure
