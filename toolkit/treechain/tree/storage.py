"""A tree as a few arrays, and as one file. docs/tree-file.md describes the format.

Only what cannot be worked out is kept. Triplets, centroids and lists are rebuilt on loading.
"""

import json
import os
import secrets
import shutil
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from treechain.errors import InputError
from treechain.tree.config import SplitRule, TreeConfig
from treechain.tree.invariants import InvariantError, check
from treechain.tree.layout import (
    EVENT,
    FIRST_TOPIC,
    HOLDING,
    NONE,
    QUEUE,
    Array,
    index_keys,
    with_dimension,
    with_room,
)
from treechain.tree.lists import list_all
from treechain.tree.outline import groups
from treechain.tree.rescan import centroids_of, rescan
from treechain.tree.roster import as_ids
from treechain.tree.store import Store

FORMAT, VERSION = "treechain-tree", 1
_TOPIC_FIELDS = ("key", "status", "changes", "cooldown_until")
_MEMBER_FIELDS = ("locked", "embedded")
_SIGNS_OF_DAMAGE = (
    *(zipfile.BadZipFile, EOFError, OSError, RuntimeError),
    *(InvariantError, LookupError, TypeError, ValueError),
)

Snapshot = dict[str, Array]


def _as_json(value: object) -> Array:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _from_json(array: Array) -> Any:
    return json.loads(array.tobytes())


def snapshot(store: Store) -> Snapshot:
    tree, topics, members = store.tree, store.topic_rows(), store.member_rows()
    place = np.full(len(tree.topics) + 1, NONE, np.int32)  # the last entry maps NONE to NONE
    place[topics] = np.arange(len(topics))
    store.history.collect(tree)
    events, rule = store.history.newest(), store.config.split_rule
    rule_name = None if rule is None else getattr(rule, "__name__", type(rule).__name__)
    header = {
        "format": FORMAT,
        "version": VERSION,
        "config": store.config.given() | {"split_rule": rule_name},
        "model": store.model,
        "step": int(tree.state["step"]),
        "now_ms": int(tree.state["now_ms"]),
        "event_totals": store.history.totals.tolist(),
        "search_efforts": list(store.efforts.items()),
    }
    vectors = tree.vectors[members, : store.dim]
    vectors[~tree.members["embedded"][members]] = 0
    return {
        "header": _as_json(header),
        "ids": _as_json(store.roster.ids[members].tolist()),
        "texts": _as_json(None if store.roster.texts is None else store.roster.texts_at(members)),
        "vectors": vectors,
        "member_topic": place[tree.members["topic"][members]],
        **{f"member_{name}": tree.members[name][members] for name in _MEMBER_FIELDS},
        "topic_parent": place[tree.topics["parent"][topics]],
        **{f"topic_{name}": tree.topics[name][topics] for name in _TOPIC_FIELDS},
        "jobs": place[store.job_rows()],
        **{f"event_{name}": events[name] for name in EVENT.names or ()},
    }


def restore(arrays: Snapshot, split_rule: SplitRule | None) -> Store:
    header = _from_json(arrays["header"])
    store = Store(TreeConfig(**header["config"] | {"split_rule": split_rule}), header["model"])
    n, dim = arrays["vectors"].shape
    rows = np.arange(len(arrays["topic_key"]))
    rows[rows > HOLDING] += FIRST_TOPIC - HOLDING - 1
    store.tree = with_room(with_dimension(store.tree, dim), members=n, topics=rows[-1] + 1)
    _restore_topics(store, arrays, rows)
    _restore_members(store, arrays, rows)

    tree, found = store.tree, rescan(store)
    sums = found.pop("sums")
    for name, values in found.items():
        tree.topics[name] = values
    centroids = centroids_of(sums, tree.topics["count"])
    tree.centroids[:], tree.topics["norm"] = centroids, (centroids**2).sum(axis=1)
    tree.remainders[:] = sums - found["count"][:, None] * centroids
    tree.state["step"], tree.state["now_ms"] = header["step"], header["now_ms"]
    tree.state["leaves"] = max(1, len(store.leaf_rows()))

    events = np.zeros(len(arrays["event_step"]), EVENT)
    for name in EVENT.names or ():
        events[name] = arrays[f"event_{name}"]
    store.history.extend(events)
    store.history.totals[:] = header["event_totals"]
    store.efforts = {k: (step, share) for k, (step, share) in header["search_efforts"]}
    return store


def _restore_topics(store: Store, arrays: Snapshot, rows: Array) -> None:
    tree, topics = store.tree, store.tree.topics
    for name in _TOPIC_FIELDS:
        topics[name][rows] = arrays[f"topic_{name}"]
    topics["live"][rows] = True
    topics["first_block"][rows] = topics["next_job"][rows] = NONE
    topics["parent"][rows[2:]] = rows[arrays["topic_parent"][2:]]
    for parent, places in enumerate(groups(topics["parent"][rows[2:]], len(topics))):
        children = rows[2:][places]
        topics["fanout"][parent] = len(children)
        tree.children[parent, : len(children)] = children
    ring = np.append(rows[arrays["jobs"]], QUEUE)
    topics["next_job"][ring], topics["previous_job"][ring] = np.roll(ring, -1), np.roll(ring, 1)
    tree.state["topics_used"] = max(FIRST_TOPIC, rows[-1] + 1)
    index_keys(topics)


def _restore_members(store: Store, arrays: Snapshot, topic_rows: Array) -> None:
    tree, vectors = store.tree, arrays["vectors"]
    store.roster.enrol(
        *store.roster.propose(as_ids(_from_json(arrays["ids"]))), _from_json(arrays["texts"])
    )
    members = tree.members[: len(vectors)]
    tree.vectors[: len(vectors), : store.dim] = vectors
    members["arrival"] = np.arange(len(vectors))
    members["topic"] = topic_rows[arrays["member_topic"]]
    members["norm"] = np.einsum("ij,ij->i", vectors, vectors, dtype=np.int32)
    for name in _MEMBER_FIELDS:
        members[name] = arrays[f"member_{name}"]
    list_all(tree, np.flatnonzero(members["embedded"]))


def save(store: Store, path: Path) -> None:
    """Write beside the target and rename, so that the path always holds a whole file."""
    path = path.expanduser().resolve()
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            if path.is_file():
                shutil.copymode(path, partial)
            np.savez(file, allow_pickle=False, **snapshot(store))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def load(path: Path, split_rule: SplitRule | None) -> Store:
    with path.expanduser().open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                _check_header(_from_json(archive["header"]), path, split_rule)
                store = restore(dict(archive), split_rule)
            check(store)
        except InputError:
            raise
        except _SIGNS_OF_DAMAGE as error:
            raise InputError(
                f"{path} is not a treechain tree, or is cut off or damaged ({error})"
            ) from error
    return store


def _check_header(header: Any, path: Path, split_rule: SplitRule | None) -> None:
    if header["format"] != FORMAT:
        raise ValueError(f"its format is {header['format']!r}")
    if header["version"] > VERSION:
        raise InputError(
            f"{path} has format version {header['version']}, and this release reads up to "
            f"{VERSION}: open it with a newer treechain"
        )
    if (name := header["config"]["split_rule"]) and split_rule is None:
        raise InputError(
            f"{path} was grown with the split rule {name}, and a file holds no code: "
            "pass it to load as split_rule="
        )
