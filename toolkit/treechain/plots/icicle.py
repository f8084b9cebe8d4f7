"""The whole hierarchy in one picture."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from treechain.checks import whole_number
from treechain.errors import InputError
from treechain.plots.style import GREY, PALETTE, new_figure
from treechain.tree.topic_tree import TopicTree

_POINTS = 7.5
_LETTER = 0.53  # a letter's mean width, in heights
_LOOK = {"fontsize": _POINTS, "parse_math": False, "clip_on": True, "in_layout": False}
_COLORS = [color for color in PALETTE if color != GREY]


def icicle(tree: TopicTree, root: str | None = None, levels: int = 4) -> Figure:
    """Each topic as a block as tall as its members, beside its parent, with keywords if they fit.

    It shows `levels` levels below `root`, the key of a topic: by default, the top of the tree.
    """
    levels = whole_number("levels", levels)
    topics = tree.topics().assign(label=tree.labels().to_numpy())
    if root is not None and root not in set(topics["key"]):
        raise InputError(f"there is no topic {root!r}")
    figure, axes = new_figure("Which topics hold the members?", size=(10, 8))
    draw_icicle(axes, topics, root, levels)
    return figure


def draw_icicle(axes: Axes, topics: pd.DataFrame, root: str | None = None, levels: int = 4) -> None:
    """`topics` has the columns of `TopicTree.topics`, and a label."""
    blocks = _lay_out(topics, root, levels)
    total = max(1, *(block["top"] + block["count"] for block in blocks))
    first, last = blocks[0]["depth"], max(block["depth"] for block in blocks)
    left = first + 0.5 - (0.05 * (last - first) or 1)  # the top needs only a strip
    # The axes get about this much of their cell in the figure, in points.
    width, height = np.multiply(axes.bbox.size, 72 / axes.figure.dpi)
    letters = int(width / (last + 0.5 - left) / (_LETTER * _POINTS))
    corners, faces, edges = [], [], []
    for block in blocks:
        x, y, size = block["depth"], block["top"], block["count"]
        corners.append([(x - 0.5, y), (x + 0.48, y), (x + 0.48, y + size), (x - 0.5, y + size)])
        points, tint = size / total * height, 0.4 if block["odd"] else 0.55
        faces.append(1 - tint * (1 - np.array(to_rgb(block["color"]))))
        edges.append(0.5 * (points > 2))
        label = block["label"] or block["key"]
        label = label if len(label) <= letters else label[: letters - 1] + "…"
        if points > _POINTS * (len(label) * _LETTER if x == first < last else 1):
            if x == first < last:
                middle = (left + x + 0.48) / 2, y + size / 2
                axes.text(*middle, label, _LOOK, rotation=90, ha="center", va="center")
            else:
                axes.text(x - 0.48, y + size / 2, label, _LOOK, va="center_baseline")
    axes.add_collection(PolyCollection(corners, facecolors=faces, edgecolors="w", linewidths=edges))
    axes.set_xticks(range(first, last + 1))
    axes.set(xlim=(left, last + 0.5), ylim=(total, 0), xlabel="depth", ylabel="members")
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.grid(False)


def _lay_out(topics: pd.DataFrame, root: str | None, levels: int) -> list[dict[Any, Any]]:
    """Siblings stand largest first. A topic has the colour of its branch."""
    ordered = topics.sort_values(["depth", "count"], ascending=[True, False], kind="stable")
    above = {"filled": 0, "placed": 0, "color": GREY, "level": -1}
    blocks: dict[str, dict[Any, Any]] = {}
    for topic in ordered.to_dict("records"):
        on_top = topic["depth"] == 0 if root is None else topic["key"] == root
        parent: Any = above if on_top else blocks.get(topic["parent"])
        if parent is None or parent["level"] == levels:
            continue
        color = (
            _COLORS[parent["placed"] % len(_COLORS)] if parent["level"] == 0 else parent["color"]
        )
        place = {"top": parent["filled"], "filled": parent["filled"], "odd": parent["placed"] % 2}
        blocks[topic["key"]] = topic | place | {"placed": 0, "color": color}
        blocks[topic["key"]]["level"] = parent["level"] + 1
        parent["filled"] += topic["count"]
        parent["placed"] += 1
    return list(blocks.values())
