"""A tree over time: as members arrive shuffled, topic by topic, or come and go."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from treechain.errors import InputError
from treechain.studies.trial import Workload, grow, homes_by_row, shape, shuffled
from treechain.studies.variants import Variant
from treechain.tree.config import TreeConfig
from treechain.tree.labels import keywords
from treechain.tree.layout import Array
from treechain.tree.outline import Outline
from treechain.tree.topic_tree import TopicTree

SCENARIOS = ("shuffled", "topic by topic", "churn")
_COUNTED = [
    "split",
    "forced_split",
    "split_deferred",
    "borrow",
    "merge",
    "underfilled",
    "rebalance",
]
_BATCH = 16  # arrivals between removals


def topic_order(work: Workload, seed: int = 0) -> Array:
    """The members, one label after another. Without labels, one leaf of a tree after another."""
    order, groups = shuffled(work.members, seed), work.labels
    if groups is None:
        outline = Outline.of(grow(Variant({}, TreeConfig()), work.vectors, order))
        groups = homes_by_row(outline, len(work.vectors))
    turns = shuffled(np.arange(groups.max() + 2), seed)
    return order[np.argsort(turns[groups[order]], kind="stable")]


def replay(
    work: Workload, config: TreeConfig, scenario: str, moments: int
) -> Iterator[tuple[int, TopicTree]]:
    """The one tree of a scenario at evenly spaced moments, with the number of arrivals so far.

    Under churn, topics arrive one by one, and from a third of the corpus on the oldest members go.
    """
    if scenario not in SCENARIOS:
        raise InputError(f"the scenarios are {', '.join(SCENARIOS)}, not {scenario!r}")
    order = shuffled(work.members, 0) if scenario == "shuffled" else topic_order(work)
    window = len(order) // 3 if scenario == "churn" else len(order)
    tree, oldest = TopicTree(config), 0
    for period in np.array_split(np.arange(len(order)), min(moments, len(order))):
        for batch in np.array_split(period, ceil(len(period) / _BATCH)):
            tree.insert(order[batch], work.vectors[order[batch]])
            leaving = order[oldest : oldest + max(0, len(tree) - window)]
            tree.remove(leaving)
            oldest += len(leaving)
        yield int(period[-1]) + 1, tree


@dataclass(frozen=True, eq=False)
class Snapshot:
    """`topics` has the columns of `TopicTree.topics`, and a label."""

    arrivals: int
    topics: pd.DataFrame
    centroids: Array
    rows: Array


@dataclass(frozen=True, eq=False)
class History:
    timeline: pd.DataFrame
    snapshots: list[Snapshot]
    tree: TopicTree


def evolve(work: Workload, config: TreeConfig, scenario: str, moments: int = 40) -> History:
    """The tree's figures and running counts of events at each moment, and snapshots of four."""
    rows, snapshots = [], []
    for number, (arrivals, tree) in enumerate(replay(work, config, scenario, moments), 1):
        outline, events = Outline.of(tree), tree.event_counts()
        figures = shape(tree, outline, work.vectors)
        rows.append(
            {"scenario": scenario, "arrivals": arrivals, "members": len(tree)}
            | {name: figures[name] for name in ("leaves", "depth", "largest_leaf", "radius")}
            | {kind: events[kind] for kind in _COUNTED}
        )
        if number in (moments // 10, moments // 4, moments // 2, moments):
            labels = keywords(work.words, homes_by_row(outline, len(work.vectors)), outline.parents)
            topics = outline.topics.assign(label=labels)
            snapshots.append(Snapshot(arrivals, topics, tree.centroids(), outline.ids))
    return History(pd.DataFrame(rows), snapshots, tree)


def describe_snapshots(history: History) -> pd.DataFrame:
    rows = []
    for snapshot in history.snapshots:
        topics = snapshot.topics
        leaves = topics[topics["is_leaf"]]
        largest = leaves.iloc[int(leaves["count"].argmax())]
        counts = len(snapshot.rows), len(topics) - len(leaves), len(leaves)
        rows.append((snapshot.arrivals, *counts, largest["count"], largest["label"]))
    columns = ["arrivals", "members", "routers", "leaves", "largest_leaf", "its_keywords"]
    return pd.DataFrame(rows, columns=columns)


def lineage(tree: TopicTree) -> pd.DataFrame:
    """Each leaf there has been, beside its kin: key, born, ended, fate, parent and absorbed_by.

    Times are the tree's steps. The last two columns are row numbers, or -1.
    """
    events = tree.events()
    if events.attrs["dropped"]:
        raise InputError("a lineage needs the whole event log: set max_events=None")
    last_step = int(events["step"].to_numpy().max(initial=0))
    lives: list[dict[str, Any]] = []
    alive: dict[str, int] = {}

    def begin(key: str, step: int, parent: int) -> None:
        path = (*lives[parent]["path"], len(lives)) if parent >= 0 else (len(lives),)
        alive[key] = len(lives)
        life = {"key": key, "born": step, "ended": last_step}
        lives.append(life | {"fate": "alive", "parent": parent, "absorbed_by": -1, "path": path})

    def end(key: str, step: int, fate: str, heir: int = -1) -> int:
        lives[at := alive.pop(key)].update(ended=step, fate=fate, absorbed_by=heir)
        return at

    begin("__root__", 0, -1)
    columns = ["step", "kind", "topic", "left", "right"]
    for step, kind, topic, left, right in events[columns].to_numpy().tolist():
        if kind in ("split", "forced_split", "promote"):
            parent = end(topic, step, "split") if topic in alive else -1
            begin(left, step, parent)
            begin(right, step, parent)
        elif kind == "merge":
            end(right, step, "merged", alive.get(topic, -1))
        elif kind == "drop" and topic in alive:
            end(topic, step, "emptied")
        elif kind == "collapse" and right in alive:
            alive[topic] = alive.pop(right)  # the root is that leaf now
    order = sorted(range(len(lives)), key=lambda at: lives[at]["path"])
    renumbered = np.append(np.argsort(order), -1)
    table = pd.DataFrame([lives[at] for at in order]).drop(columns="path")
    return table.assign(**{name: renumbered[table[name]] for name in ("parent", "absorbed_by")})
