"""Nearest members: rank the leaves by centroid, and scan the nearest few.

Queries are grouped by leaf, so that each leaf is read from memory once for a whole batch.
"""

from concurrent.futures import ThreadPoolExecutor
from math import ceil

import numpy as np

from treechain.progress import progress
from treechain.tree.heap import EMPTY, ROW_BITS
from treechain.tree.layout import HOLDING, WORK_ROWS, Array, Tree, aligned, padded
from treechain.tree.scan import all_dots, scan
from treechain.tree.store import Store

_ALWAYS_EXACT = 4_096  # members; below this, ranking the leaves saves nothing
_CELLS = 2**21  # the most query-leaf pairs, or results, that one thread holds at once
_PRODUCTS = 2**27  # the most dot products in one batch, so that Ctrl-C is heard
_THREAD_WORTHY = 2**18  # dot products

# The default effort is the least at which these shares of a sample are found.
_NEIGHBOURS_FOUND, _NEIGHBOUR_SAMPLE = 0.98, 400
_SELVES_FOUND, _SELF_SAMPLE = 0.9997, 20_000
_STALE = 20  # calibrate again once one member in so many has been written


def _leaf_ranks(tree: Tree, queries: Array, leaves: Array) -> Array:
    """(queries, leaves) numbers that sort as (distance, position) do, position in the low bits."""
    ranks: Array = np.multiply(all_dots(queries, tree.centroids, leaves), -(2**33), dtype=np.int64)
    ranks += (tree.topics["norm"][leaves].astype(np.int64) << 32) + np.arange(len(leaves))
    return ranks


def _search_batch(tree: Tree, queries: Array, leaves: Array, k: int, effort: int) -> Array:
    """The k best heap entries for each query, nearest first."""
    m = len(queries)
    if effort >= len(leaves):
        scanned, askers, spans = leaves, np.arange(m), np.tile([0, m], (len(leaves) + 1, 1))
    else:
        ranks = _leaf_ranks(tree, queries, leaves)
        ranks.partition(effort - 1, axis=1)
        pairs = np.sort(((ranks[:, :effort] << 32) + np.arange(m)[:, None]).ravel())
        asked, starts = np.unique(pairs >> 32, return_index=True)
        scanned, askers = leaves[asked], np.concatenate([pairs & ROW_BITS, np.arange(m)])
        bounds = np.concatenate([starts, [len(pairs), len(askers)]])
        spans = np.column_stack([bounds[:-1], bounds[1:]])
    scanned = np.append(scanned, HOLDING)  # every query scans that one
    # Each thread needs scratch of its own.
    work = aligned((WORK_ROWS, padded(tree.topics["listed"][scanned].max() + 4)), np.int32)
    heaps = np.full((m, k), EMPTY)
    scan(tree._replace(work=work), scanned, spans, queries, askers, heaps)
    if (short := heaps[:, -1] == EMPTY).any():  # those leaves held fewer than k members
        heaps[short] = _search_batch(tree, queries[short], leaves, k, 2 * effort)
    return heaps


def _leaves_by_key(store: Store) -> Array:
    leaves = store.leaf_rows()
    return leaves[np.argsort(store.tree.topics["key"][leaves])]


def nearest(store: Store, queries: Array, k: int, effort: int, threads: int) -> tuple[Array, Array]:
    """The rows of the k nearest members, and their squared distances less the query's square."""
    leaves, m = _leaves_by_key(store), len(queries)
    each = len(leaves) + store.embedded * min(effort, len(leaves)) // max(len(leaves), 1) + 1
    if m * each < _THREAD_WORTHY:
        entries = _search_batch(store.tree, queries, leaves, k, effort)
    else:
        size = max(4, min(ceil(m / threads), _CELLS // (len(leaves) + k), _PRODUCTS // each))
        entries, starts = np.empty((m, k), np.int64), range(0, m, size)

        def search_from(start: int) -> int:
            batch = queries[start : start + size]
            entries[start : start + size] = _search_batch(store.tree, batch, leaves, k, effort)
            return len(batch)

        with ThreadPoolExecutor(threads) as pool, progress(m, "searching", "query") as bar:
            for done in pool.map(search_from, starts):
                bar.update(done)
    return entries & ROW_BITS, entries >> 32


def default_effort(store: Store, k: int, threads: int) -> int:
    """The leaves to scan, measured on the tree's own members and kept until it has changed much."""
    n, step, leaves = store.embedded, int(store.tree.state["step"]), store.tree.state["leaves"]
    k = max(10, k)
    if n <= max(_ALWAYS_EXACT, 8 * k):
        return int(leaves)
    if k not in store.efforts or (step - store.efforts[k][0]) * _STALE > n:
        store.efforts[k] = step, _calibrate(store, k, threads) / int(leaves)
    return ceil(round(store.efforts[k][1] * int(leaves), 6))


def _calibrate(store: Store, k: int, threads: int) -> int:
    tree, leaves, rows = store.tree, _leaves_by_key(store), store.embedded_rows()
    position = np.full(len(tree.topics), -1)
    position[leaves] = np.arange(len(leaves))

    def sample(size: int) -> Array:
        # A golden-ratio stride, which no periodic order of arrival lines up with.
        places = np.arange(size) * 2_654_435_769 % 2**32 * len(rows) >> 32
        chosen: Array = rows if len(rows) <= size else rows[places]
        return chosen

    def effort_to_reach(asking: Array, sought: Array, share: float) -> int:
        needed, size = [], max(1, _CELLS // 8 // len(leaves))
        for start in range(0, len(asking), size):
            ranks = _leaf_ranks(tree, tree.vectors[asking[start : start + size]], leaves)
            homes = position[tree.members["topic"][sought[start : start + size]]]
            for home in homes.T:
                rank = (ranks <= np.take_along_axis(ranks, home[:, None], 1)).sum(axis=1)
                needed.append(np.where(home < 0, 1, rank))  # held members are always scanned
        return int(np.quantile(np.concatenate(needed), share, method="higher"))

    if len(leaves) < 2:
        return 1
    asking, selves = sample(_NEIGHBOUR_SAMPLE), sample(_SELF_SAMPLE)
    neighbours, _ = nearest(store, tree.vectors[asking], k + 1, len(leaves), threads)
    return max(
        effort_to_reach(asking, neighbours[:, 1 :: k // 10], _NEIGHBOURS_FOUND),
        effort_to_reach(selves, selves[:, None], _SELVES_FOUND),
    )
