"""A tree's triplets worked out from its members in plain numpy, which shares no kernel's fault."""

from collections.abc import Iterator

import numpy as np

from treechain.tree.layout import Array
from treechain.tree.outline import groups
from treechain.tree.store import Store
from treechain.tree.tables import depths


def members_by_leaf(store: Store) -> Iterator[tuple[int, Array]]:
    """The members that have a vector."""
    rows = store.embedded_rows()
    places = groups(store.tree.members["topic"][rows], len(store.tree.topics))
    return ((leaf, rows[place]) for leaf, place in enumerate(places) if len(place))


def rescan(store: Store) -> dict[str, Array]:
    """Every topic's triplet and number of locked members, from the members alone."""
    tree = store.tree
    found: dict[str, Array] = {
        name: np.zeros(len(tree.topics), np.int64) for name in ("count", "squares", "locked")
    }
    found["sums"] = np.zeros(tree.centroids.shape, np.int64)
    for leaf, rows in members_by_leaf(store):
        vectors = tree.vectors[rows].astype(np.int32)
        found["count"][leaf], found["locked"][leaf] = len(rows), tree.members["locked"][rows].sum()
        found["sums"][leaf] = vectors.sum(axis=0)
        found["squares"][leaf] = np.einsum("ij,ij->i", vectors, vectors).sum()
    rows = store.topic_rows()[2:]
    for row in rows[np.argsort(-depths(tree, rows))].tolist():
        for name in ("count", "squares", "sums"):
            found[name][tree.topics["parent"][row]] += found[name][row]
    return found


def centroids_of(sums: Array, count: Array) -> Array:
    n = np.maximum(count, 1)[:, None].astype(np.int64)
    centroids: Array = (2 * sums + n) // (2 * n)
    return centroids
