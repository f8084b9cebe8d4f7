"""The tree beside scikit-learn's clusterings. Theirs use floats, and can differ between CPUs."""

from collections.abc import Mapping
from math import fsum

import numpy as np
import pandas as pd
from sklearn.cluster import Birch, BisectingKMeans, KMeans

from treechain.studies.agreement import agreement
from treechain.studies.trial import Workload
from treechain.tree.layout import Array
from treechain.tree.topic_tree import TopicTree

_THRESHOLD_STEP = 0.95


def kmeans_cuts(leaves: list[Array]) -> pd.DataFrame:
    """As `own_cuts`, for the best of ten runs of k-means with two clusters."""
    rows = []
    for number, leaf in enumerate(leaves):
        unit = leaf / np.linalg.norm(leaf, axis=1, keepdims=True)
        sides = KMeans(2, n_init=10, random_state=0).fit_predict(unit)
        whole = _weighted_radius(unit, np.zeros_like(sides))
        gain = 1 - _weighted_radius(unit, sides) / whole if whole else 0.0
        rows.append(("k-means", number, min(sides.mean(), 1 - sides.mean()), gain))
    return pd.DataFrame(rows, columns=["method", "leaf", "balance", "gain"])


def tree_partitions(work: Workload, trees: Mapping[str, TopicTree]) -> pd.DataFrame:
    """The figures of each tree's leaves, as clusters."""
    rows = {
        name: _figures(work, tree, pd.factorize(tree.members()["topic"])[0])
        for name, tree in trees.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")


def peer_partitions(work: Workload, tree: TopicTree) -> pd.DataFrame:
    """The same figures for three peers, each with as many clusters as `tree` has leaves."""
    vectors, topics = tree.vectors(), tree.topics()
    count = int(topics["is_leaf"].sum())
    found = {
        "k-means": KMeans(count, n_init=1, max_iter=25, random_state=0).fit_predict(vectors),
        "bisecting k-means": BisectingKMeans(count, random_state=0).fit_predict(vectors),
        "Birch": _birch(vectors, count, topics["radius"][topics["is_leaf"]].median()),
    }
    rows = {name: _figures(work, tree, clusters) for name, clusters in found.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")


def _birch(vectors: Array, count: int, threshold: float) -> Array:
    """Lower the threshold until there are enough subclusters, and let Birch join them."""
    while True:
        birch = Birch(threshold=threshold, branching_factor=16, n_clusters=None).fit(vectors)
        if len(birch.subcluster_centers_) >= count or threshold < 1e-3:
            birch.set_params(n_clusters=count).partial_fit()
            return np.asarray(birch.predict(vectors))
        threshold *= _THRESHOLD_STEP


def _weighted_radius(vectors: Array, clusters: Array) -> float:
    # Canonical vectors are small integers over a power of two, so float64 sums them exactly.
    table = pd.DataFrame(vectors, dtype=float)
    sums, counts = table.groupby(clusters).sum(), np.unique(clusters, return_counts=True)[1]
    return fsum((table**2).sum(axis=1)) - fsum((sums**2).sum(axis=1) / counts)


def _figures(work: Workload, tree: TopicTree, clusters: Array) -> dict[str, float]:
    sizes, rows = np.bincount(clusters), tree.members()["id"].to_numpy()
    return {
        "clusters": int(np.count_nonzero(sizes)),
        "largest": int(sizes.max()),
        "in_overfull": float((sizes[clusters] > tree.config.max_leaf_items).mean()),
        "mean_squared_distance": _weighted_radius(tree.vectors(), clusters) / len(clusters),
        **({} if work.labels is None else agreement(work.labels[rows], clusters)),
    }
