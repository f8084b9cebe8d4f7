"""How many topics a reader must open to find a share of each query's true neighbours."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from treechain.tree.compiling import entry_point, kernel
from treechain.tree.layout import Array
from treechain.tree.topic_tree import TopicTree

_TIES = 4  # times k: how many neighbours are looked through for ties with the kth
_FIRST_TRY = 64
UNSEEN = -2  # as a parent: the reader never learns of this topic


@dataclass(frozen=True, eq=False)
class Probe:
    """Queries and their true neighbours. Any member as near as the kth counts as one."""

    queries: Array
    neighbours: Array  # (queries, up to 4k) integer ids, padded with -1
    k: int

    @classmethod
    def of(cls, tree: TopicTree, queries: Array, k: int, threads: int | None = None) -> "Probe":
        ids, distances = tree.search(queries, _TIES * k, exact=True, threads=threads)
        k = min(k, ids.shape[1])
        return cls(queries, np.where(distances <= distances[:, k - 1 : k], ids, -1), k)

    def opened(self, distances: Array, parents: Array, homes: Array, recall: float) -> Array:
        """The topics that each query opens, (queries, effort), at the least effort for `recall`.

        A reader knows at first the topics whose parent is -1, and learns of a topic's children by
        opening it. It always opens the nearest that it knows. `homes` gives each id's topic.
        """
        children = np.argsort(parents, kind="stable")
        starts = np.searchsorted(parents[children], np.arange(-1, len(parents) + 1))
        reachable, m = len(parents) - int(starts[0]), len(self.queries)
        wanted, steps = max(1, ceil(round(recall * m * self.k, 6))), _FIRST_TRY
        while True:
            steps = min(steps, reachable)
            order = np.empty((m, steps), np.int64)
            found = np.where(self.neighbours < 0, len(parents), homes[self.neighbours])
            scratch = np.zeros((2, len(parents) + 1), np.int64)
            _open_nearest(distances, starts, children, order, found, scratch[0], scratch[1])
            effort = int(np.sort(np.sort(found)[:, : self.k], axis=None)[wanted - 1])
            if effort <= steps:
                return order[:, :effort]
            assert steps < reachable
            steps *= 4


def server_view(is_leaf: Array) -> Array:
    """Parents for a reader that is handed the ranked leaves, and opens no router."""
    return np.where(is_leaf, -1, UNSEEN)


@kernel
def _sift(heap: Array, size: int, at: int, entry: int) -> None:
    """Put `entry` in the gap at `at`, moving it up or down until the least is on top."""
    while at > 0 and heap[(at - 1) // 2] > entry:
        heap[at], at = heap[(at - 1) // 2], (at - 1) // 2
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += heap[child + 1] < heap[child]
        if heap[child] >= entry:
            break
        heap[at], at = heap[child], child
    heap[at] = entry


@entry_point
def _open_nearest(
    distances: Array,
    starts: Array,
    children: Array,
    order: Array,
    found: Array,
    heap: Array,
    when: Array,
) -> None:
    """Fill `order`, and turn each topic in `found` into the step that opens it, counted from 1."""
    for query in range(len(order)):
        when[:] = order.shape[1] + 1
        size, topic = 0, -1
        for step in range(order.shape[1]):
            for child in children[starts[topic + 1] : starts[topic + 2]]:
                size += 1
                _sift(heap, size, size - 1, (np.int64(distances[query, child]) << 32) + child)
            topic, size = heap[0] & 0xFFFFFFFF, size - 1
            _sift(heap, size, 0, heap[size])
            order[query, step], when[topic] = topic, step + 1
        for i in range(found.shape[1]):
            found[query, i] = when[found[query, i]]
