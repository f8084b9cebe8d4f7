"""The rules that a sound tree keeps."""

from collections.abc import Iterator

import numpy as np

from treechain.errors import TreechainError
from treechain.tree.layout import (
    DEFERRED,
    HOLDING,
    NONE,
    PER_BLOCK,
    ROOT,
    UNDERFILLED,
    Array,
    Tree,
    key_name,
)
from treechain.tree.rescan import centroids_of, members_by_leaf, rescan
from treechain.tree.store import Store
from treechain.tree.tables import depths


class InvariantError(TreechainError, AssertionError):
    """A tree breaks one of its own rules."""


def _listed(tree: Tree, topic: int) -> list[int]:
    block, left, members = tree.topics["first_block"][topic], tree.topics["listed"][topic], []
    while left > 0:
        filled = (left - 1) % PER_BLOCK + 1
        members += tree.blocks[block, 1 : 1 + filled].tolist()
        block, left = tree.blocks[block, 0], left - filled
    return sorted(members)


def _rules(store: Store) -> Iterator[tuple[str, Array, Array]]:
    """Each invariant, whether it holds, and for which topics."""
    tree, rules, rows = store.tree, store.tree.rules, store.topic_rows()
    topics, inner = tree.topics[rows], rows > HOLDING
    leaf, count, parents = topics["fanout"] == 0, topics["count"], topics["parent"]

    yield "keys are distinct", np.diff(topics["key"], append=-1) != 0, rows
    yield (
        "a topic has a live parent",
        ~inner | ((parents >= 0) & tree.topics["live"][parents]),
        rows,
    )
    depth = depths(tree, rows)
    yield "a topic descends from the root", depth < len(rows), rows
    fanout = np.bincount(parents[inner], minlength=len(tree.topics))[rows]
    listed = (tree.children[parents] == rows[:, None]) & (
        np.arange(tree.children.shape[1]) < tree.topics["fanout"][parents][:, None]
    )
    yield (
        "a router lists its children",
        (fanout == topics["fanout"]) & (listed.any(1) == inner),
        rows,
    )

    members = store.member_rows()
    enrolled = np.fromiter(store.roster.rows.values(), np.int64)
    yield (
        "each id is one member",
        np.array([np.array_equal(np.sort(members), np.sort(enrolled))]),
        rows,
    )
    homes, embedded = tree.members["topic"][members], tree.members["embedded"][members]
    in_leaf = tree.topics["live"][homes] & (tree.topics["fanout"][homes] == 0)
    yield "members sit in leaves", in_leaf & (embedded | (homes == HOLDING)), homes
    lists = {leaf: sorted(found.tolist()) for leaf, found in members_by_leaf(store)}
    whole = [_listed(tree, row) == lists.get(row, []) for row in rows.tolist()]
    yield "a leaf lists its members", np.array(whole), rows
    placed = tree.blocks.ravel()[tree.members["place"][members]] == members
    yield "a member knows its place on the list", placed | ~embedded, homes

    found = rescan(store)
    same = [topics[name] == found[name][rows] for name in ("count", "squares", "locked")]
    sums = count[:, None].astype(np.int64) * tree.centroids[rows] + tree.remainders[rows]
    same.append((sums == found["sums"][rows]).all(axis=1))
    yield "each CF triplet equals a rescan", np.all(same, axis=0), rows
    centroids = centroids_of(sums, count)
    same = [(tree.centroids[rows] == centroids).all(1), (centroids**2).sum(1) == topics["norm"]]
    yield "a centroid is its triplet's mean", np.all(same, axis=0), rows

    queued, unlocked = topics["next_job"] != NONE, count - topics["locked"]
    load = np.where(rows == HOLDING, unlocked, count) * leaf
    known = queued | (topics["status"] == DEFERRED)
    yield (
        "a leaf over max_leaf_items awaits a split",
        (load <= rules["max_leaf_items"]) | known,
        rows,
    )
    excused = (unlocked < rules["min_leaf_items"]) | (queued & rules["own_split_rule"])
    yield (
        "only locks hold a leaf over the hard limit",
        (load <= rules["hard_limit"]) | excused,
        rows,
    )
    known = (queued | (topics["status"] == UNDERFILLED)) & (count > 0)
    enough = (count >= rules["min_leaf_items"]) | known | ~(inner & leaf)
    yield "a leaf under min_leaf_items awaits a merge", enough, rows
    yield "a router has at most max_children", fanout <= rules["max_children"], rows
    yield "a router has enough children", (fanout >= rules["min_children"]) | leaf | ~inner, rows
    lone = (fanout == 1) & ~topics["locked"][parents == ROOT].any()
    yield "the root has a single child only for the sake of its locks", ~lone, rows
    level = (depth == depth.max()) | ~(inner & leaf) | rules["nest"]
    yield "leaves lie at one depth under sibling growth", level, rows


def check(store: Store) -> None:
    for invariant, holds, rows in _rules(store):
        if not holds.all():
            key = int(store.tree.topics["key"][rows[holds.argmin()]])
            raise InvariantError(f"broken at topic {key_name(key)}: {invariant}")
