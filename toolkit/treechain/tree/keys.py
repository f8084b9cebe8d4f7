"""Topic keys: 48-bit hashes of content, and the table that keeps live ones distinct."""

from typing import Any

import numpy as np

from treechain.tree.compiling import kernel
from treechain.tree.layout import NONE, Tree
from treechain.tree.triplets import linear_sum

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@kernel
def _absorb(state: Any, value: int) -> Any:
    state = (state ^ np.uint64(value)) * _GOLDEN_RATIO
    return state ^ (state >> np.uint64(32))


@kernel
def find(t: Tree, key: int) -> int:
    """The live topic with a hashed key, or NONE."""
    topic: int = t.topics[key % len(t.topics)].bucket
    while topic != NONE and t.topics[topic].key != key:
        topic = t.topics[topic].next_in_bucket
    return topic


@kernel
def fresh_key(t: Tree, half: int, origin_key: int, side: int) -> int:
    """Hash the key of the topic that split, the side and the half's triplet, until it is unused."""
    state = _absorb(_absorb(_GOLDEN_RATIO, origin_key), side)
    state = _absorb(_absorb(state, t.topics[half].count), t.topics[half].squares)
    for i in range(t.state.dim):
        state = _absorb(state, linear_sum(t, half, i))
    while True:
        state = _absorb(state, 1)
        key = int(np.int64(state >> np.uint64(16)))
        if find(t, key) == NONE:
            return key


@kernel
def register(t: Tree, topic: int, key: int) -> None:
    head = t.topics[key % len(t.topics)]
    t.topics[topic].key = key
    t.topics[topic].next_in_bucket = head.bucket
    head.bucket = topic


@kernel
def unregister(t: Tree, topic: int) -> None:
    head = t.topics[t.topics[topic].key % len(t.topics)]
    if head.bucket == topic:
        head.bucket = t.topics[topic].next_in_bucket
        return
    before = t.topics[head.bucket]
    while before.next_in_bucket != topic:
        before = t.topics[before.next_in_bucket]
    before.next_in_bucket = t.topics[topic].next_in_bucket
