"""The log of decisions: kernels write to a small buffer, which Python empties into a history."""

from collections import deque

import numpy as np

from treechain.tree.compiling import kernel
from treechain.tree.layout import EVENT, NO_KEY, NONE, Array, Tree
from treechain.tree.triplets import weighted_radius

# Saved trees hold these positions, so new names go at the end.
KINDS = (
    *("split", "forced_split", "split_deferred", "router_split", "promote"),
    *("borrow", "merge", "underfilled", "router_borrow", "router_merge", "drop", "collapse"),
    *("rebalance", "rebalance_skipped", "reassign", "transfer"),
)
SPLIT, FORCED_SPLIT, SPLIT_DEFERRED, ROUTER_SPLIT, PROMOTE = range(5)
BORROW, MERGE, STAY, ROUTER_BORROW, ROUTER_MERGE, DROP, COLLAPSE = range(5, 12)
REBALANCE, REBALANCE_SKIPPED, REASSIGN, TRANSFER = range(12, 16)

REASONS = (
    *("", "cut_moved", "hard_limit", "too_small", "not_cleaner", "locked"),
    *("no_sibling", "would_overflow", "cooldown", "nothing_to_move"),
)
AS_FOUND, CUT_MOVED, HARD_LIMIT, TOO_SMALL, NOT_CLEANER, LOCKED = range(6)
NO_SIBLING, WOULD_OVERFLOW, COOLDOWN, NOTHING_TO_MOVE = range(6, 10)


@kernel
def _figures(t: Tree, topic: int) -> tuple[int, int, int]:
    if topic == NONE:
        return NO_KEY, 0, 0
    return t.topics[topic].key, t.topics[topic].count, weighted_radius(t, topic)


@kernel
def log(t: Tree, kind: int, reason: int, topic: int, left: int, right: int, moved: int) -> None:
    """Record a decision about `topic`, with the figures of up to two other topics as they stand."""
    event = t.events[t.state.events_held]
    t.state.events_held += 1
    event.step, event.time_ms, event.leaves = t.state.step, t.state.now_ms, t.state.leaves
    event.kind, event.reason, event.moved = kind, reason, moved
    parent = t.topics[topic].parent
    event.parent = NO_KEY if parent == NONE else t.topics[parent].key
    event.topic, event.count, event.weighted_radius = _figures(t, topic)
    event.left, event.left_count, event.left_weighted_radius = _figures(t, left)
    event.right, event.right_count, event.right_weighted_radius = _figures(t, right)


class History:
    """The newest `limit` events, and a count of every event of each kind."""

    def __init__(self, limit: int | None) -> None:
        self.limit = limit
        self.totals = np.zeros(len(KINDS), np.int64)
        self._chunks: deque[Array] = deque()
        self._held = 0

    def extend(self, events: Array) -> None:
        self.totals += np.bincount(events["kind"], minlength=len(KINDS))
        self._chunks.append(events.copy())
        self._held += len(events)
        while self.limit is not None and self._chunks:
            if self._held - len(self._chunks[0]) < self.limit:
                break
            self._held -= len(self._chunks.popleft())

    def collect(self, tree: Tree) -> None:
        """Empty the kernels' buffer."""
        if held := tree.state["events_held"]:
            self.extend(tree.events[:held])
            tree.state["events_held"] = 0

    def newest(self) -> Array:
        events = np.concatenate([np.zeros(0, EVENT), *self._chunks], dtype=EVENT)
        return events if self.limit is None else events[max(0, len(events) - self.limit) :]
