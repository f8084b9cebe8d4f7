"""One hash for a tree's shape, keys and vectors."""

import hashlib

import numpy as np

from treechain.tree.rescan import members_by_leaf
from treechain.tree.store import Store, lexical_order


def fingerprint(store: Store) -> str:
    tree, rows = store.tree, store.topic_rows()
    keys, parents = tree.topics["key"], tree.topics["parent"][rows[2:]]
    shape = [np.array([store.dim, store.waiting, len(rows)]), keys[rows], keys[parents]]
    digest = hashlib.sha256(np.concatenate([*shape, tree.topics["count"][rows]], dtype="<i8").data)
    for _, members in sorted(members_by_leaf(store), key=lambda leaf: keys[leaf[0]]):
        vectors = tree.vectors[members, : store.dim]
        digest.update(vectors[lexical_order(vectors)].astype("<i2").data)
    return digest.hexdigest()
