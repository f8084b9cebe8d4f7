"""How good the tree's splits are, one by one and taken together."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from treechain.studies.agreement import agreement
from treechain.studies.evolution import topic_order
from treechain.studies.trial import Workload, grow, homes_by_row, shape, shuffled
from treechain.studies.variants import Variant
from treechain.tree.config import TreeConfig
from treechain.tree.layout import Array
from treechain.tree.outline import Outline
from treechain.tree.topic_tree import TopicTree

_OUTCOMES = {"split": "accepted", "forced_split": "forced"}


def shuffled_tree(
    work: Workload, config: TreeConfig, seed: int = 0, *, repair: bool = False
) -> TopicTree:
    """A tree of the workload's members, whose ids are their rows."""
    return grow(Variant({}, config, repair), work.vectors, shuffled(work.members, seed))


def split_attempts(tree: TopicTree) -> pd.DataFrame:
    """Each try at splitting a leaf: step, topic, members, outcome, balance and gain.

    Balance is the smaller half's share. Gain is the share of the weighted radius that it removes.
    """
    events = tree.events()
    tries = events[events["kind"].isin([*_OUTCOMES, "split_deferred"])]
    halves = tries["left_weighted_radius"] + tries["right_weighted_radius"]
    columns = {
        "step": tries["step"],
        "topic": tries["topic"],
        "members": tries["count"],
        "outcome": tries["kind"].map(_OUTCOMES).fillna(tries["reason"]),
        "balance": np.minimum(tries["left_count"], tries["right_count"]) / tries["count"],
        "gain": (1 - halves / tries["weighted_radius"]).fillna(0),
    }
    return pd.DataFrame(columns).reset_index(drop=True)


def summarize_attempts(attempts: pd.DataFrame) -> pd.DataFrame:
    return attempts.groupby("outcome").agg(
        tries=("step", "size"),
        leaves=("topic", "nunique"),
        median_members=("members", "median"),
        median_balance=("balance", "median"),
        least_gain=("gain", "min"),
        median_gain=("gain", "median"),
    )


def rejections(work: Workload, config: TreeConfig, gains: Iterable[float]) -> pd.DataFrame:
    """The outcomes of all tries, and the tree that results, for each `min_split_gain`."""
    rows, names = [], [*_OUTCOMES.values(), "too_small", "not_cleaner"]
    for gain in gains:
        tree = shuffled_tree(work, replace(config, min_split_gain=gain))
        counts = split_attempts(tree)["outcome"].value_counts()
        outcomes = counts.reindex(names, fill_value=0)
        figures = shape(tree, Outline.of(tree), work.vectors)
        kept = {name: figures[name] for name in ("leaves", "largest_leaf", "radius")}
        rows.append({"min_split_gain": gain} | dict(zip(names, outcomes, strict=True)) | kept)
    return pd.DataFrame(rows)


def large_leaves(tree: TopicTree, vectors: Array, most: int = 60) -> list[Array]:
    """The vectors of the fullest leaves, which are the next to be cut."""
    outline = Outline.of(tree)
    groups = sorted(outline.members(), key=len, reverse=True)[:most]
    return [vectors[outline.ids[group]] for group in groups if len(group) > 2]


def own_cuts(leaves: list[Array]) -> pd.DataFrame:
    """Balance and gain of the tree's own cut on each leaf, with and without Lloyd's iterations."""
    methods = {"farthest pair": 0, "farthest pair + Lloyd": TreeConfig.lloyd_iterations}
    rows = []
    for method, iterations in methods.items():
        for number, leaf in enumerate(leaves):
            tree = TopicTree(TreeConfig(len(leaf) - 1, 1, lloyd_iterations=iterations))
            tree.insert(np.arange(len(leaf)), leaf)
            cut = split_attempts(tree).iloc[0]
            rows.append((method, number, cut["balance"], cut["gain"]))
    return pd.DataFrame(rows, columns=["method", "leaf", "balance", "gain"])


def summarize_cuts(cuts: pd.DataFrame) -> pd.DataFrame:
    """`lopsided` cuts leave under a quarter on one side, as the default minimum forbids."""
    methods = cuts.assign(lopsided=cuts["balance"] < 0.25).groupby("method", sort=False)
    return methods[["gain", "balance", "lopsided"]].mean()


def order_sensitivity(work: Workload, config: TreeConfig, orders: int = 5) -> pd.DataFrame:
    """A tree for each order. `agreement` is its mean AMI with the other shuffles' leaves."""
    arrivals = {f"shuffle {seed}": shuffled(work.members, seed) for seed in range(orders)}
    arrivals["topic by topic"] = topic_order(work)
    figures, homes = {}, []
    for name, order in arrivals.items():
        tree = grow(Variant({}, config), work.vectors, order)
        outline = Outline.of(tree)
        figures[name] = shape(tree, outline, work.vectors)
        homes.append(homes_by_row(outline, len(work.vectors))[work.members])
    shared = np.full((len(homes), len(homes)), np.nan)
    for one, other in combinations(range(len(homes)), 2):
        shared[one, other] = shared[other, one] = agreement(homes[one], homes[other])["ami"]
    table = pd.DataFrame.from_dict(figures, orient="index").rename_axis("order")
    columns = ["leaves", "largest_leaf", "deferred_splits", "radius", "self_routed"]
    return table[columns].assign(agreement=np.nanmean(shared[:, :orders], axis=1))
