"""A tree as DataFrames, in the user's own scale."""

import numpy as np
import pandas as pd

from treechain.tree.canonical import scale_of
from treechain.tree.events import KINDS, REASONS
from treechain.tree.layout import (
    DEFERRED,
    HOLDING,
    NO_KEY,
    NONE,
    UNDERFILLED,
    Array,
    Tree,
    key_name,
)
from treechain.tree.store import Store
from treechain.tree.triplets import measure


def names(keys: Array) -> Array:
    distinct, places = np.unique(keys, return_inverse=True)
    return np.array([key_name(key) for key in distinct.tolist()], object)[places]


def names_at(tree: Tree, rows: Array) -> Array:
    return names(np.where(rows == NONE, NO_KEY, tree.topics["key"][rows]))


def depths(tree: Tree, rows: Array) -> Array:
    depth, above = np.zeros(len(rows), np.int64), tree.topics["parent"][rows]
    # The bound ends a cycle in a damaged tree, which `check` then reports.
    while (climbing := (above != NONE) & (depth < len(tree.topics))).any():
        depth += climbing
        above[climbing] = tree.topics["parent"][above[climbing]]
    return depth


def listed_rows(store: Store) -> Array:
    """The topics that users see: by depth and then key, and last the holding topic, if in use."""
    rows = np.delete(store.topic_rows(), HOLDING)
    rows = rows[np.argsort(depths(store.tree, rows), kind="stable")]
    in_use = store.waiting or store.tree.topics["count"][HOLDING]
    return np.append(rows, HOLDING) if in_use else rows


def _weighted_radii(store: Store, rows: Array) -> Array:
    radii = np.zeros(len(rows), np.int64)
    measure(store.tree, rows, radii)
    return radii


def _rms_radius(store: Store, weighted: Array, count: Array) -> Array:
    radius: Array = np.sqrt(weighted / np.where(count > 0, count, np.nan))
    return radius / scale_of(store.config)


def _status(store: Store, topics: Array) -> Array:
    rules, count, leaf = store.tree.rules, topics["count"], topics["fanout"] == 0
    deferred, queued = topics["status"] == DEFERRED, topics["next_job"] != NONE
    short = (count < rules["min_leaf_items"]) & (topics["parent"] != NONE)
    cases = {
        "held_by_locks": deferred & (count - topics["locked"] < rules["min_leaf_items"]),
        "split_deferred": deferred,
        "split_pending": leaf & queued & (count > rules["max_leaf_items"]),
        "merge_pending": leaf & queued & short,
        "underfilled": topics["status"] == UNDERFILLED,
    }
    return np.select(list(cases.values()), list(cases), "ok")


def topics(store: Store) -> pd.DataFrame:
    rows = listed_rows(store)
    radii, found = _weighted_radii(store, rows), store.tree.topics[rows]
    return pd.DataFrame(
        {
            "key": names(found["key"]),
            "parent": names_at(store.tree, found["parent"]),
            "depth": depths(store.tree, rows),
            "is_leaf": found["fanout"] == 0,
            "count": found["count"] + (rows == HOLDING) * store.waiting,
            "children": found["fanout"].astype(np.int64),
            "radius": _rms_radius(store, radii, found["count"]),
            "status": _status(store, found),
            "model": store.model,
        }
    )


def members(store: Store) -> pd.DataFrame:
    rows, found = store.member_rows(), store.tree.members
    return pd.DataFrame(
        {
            "id": store.roster.ids_at(rows),
            "topic": names_at(store.tree, found["topic"][rows]),
            "locked": found["locked"][rows],
        }
    )


def events(store: Store) -> pd.DataFrame:
    store.history.collect(store.tree)
    log = store.history.newest()
    columns = {
        "step": log["step"],
        "time_ms": log["time_ms"],
        "kind": np.array(KINDS, object)[log["kind"]],
        "reason": np.array(REASONS, object)[log["reason"]],
        **{name: names(log[name]) for name in ("topic", "parent", "left", "right")},
        **{name: log[name].astype(np.int64) for name in ("moved", "leaves")},
    }
    for part in ("", "left_", "right_"):
        count, weighted = log[f"{part}count"].astype(np.int64), log[f"{part}weighted_radius"]
        columns[f"{part}count"] = count
        columns[f"{part}radius"] = _rms_radius(store, weighted, count)
        columns[f"{part}weighted_radius"] = weighted / scale_of(store.config) ** 2
    frame = pd.DataFrame(columns)
    frame.attrs["dropped"] = int(store.history.totals.sum()) - len(frame)
    return frame
