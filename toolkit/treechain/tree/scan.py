"""Kernels that find the members nearest to each query, in one heap for each."""

import numpy as np

from treechain.tree.compiling import entry_point, kernel
from treechain.tree.dots import dots, four
from treechain.tree.heap import offer, sort
from treechain.tree.layout import NORM, UNIT, Array, Tree
from treechain.tree.lists import read_list
from treechain.tree.lookahead import fetch_run
from treechain.tree.reference import by_reference

_RUN = 256  # members to compare with all their queries while they are in cache


@kernel
def _offer_run(heap: Array, distances: Array, norms: Array, rows: Array, arrivals: Array) -> None:
    least = np.int32(2**31 - 1)
    for j in range(len(rows)):
        distances[j] = np.int32(norms[j] - 2 * distances[j])
        least = min(least, distances[j])
    if least <= heap[0] >> 32:
        for j in range(len(rows)):
            if distances[j] <= heap[0] >> 32:
                offer(heap, distances[j], rows[j], arrivals)


@entry_point
def scan(
    tree: Tree, leaves: Array, spans: Array, queries: Array, askers: Array, heaps: Array
) -> None:
    """Offer each leaf's members to its queries, and sort the heaps.

    The queries of leaves[i] are askers[spans[i, 0]:spans[i, 1]]. Distances leave out the query's
    own squared length.
    """
    t = by_reference(tree)
    work, norms, arrivals = t.work, t.work[NORM], t.members["arrival"]
    for leaf in range(len(leaves)):
        n, first, stop = read_list(t, leaves[leaf], work[UNIT]), spans[leaf, 0], spans[leaf, 1]
        for run in range(0, n, _RUN):
            rows = work[UNIT, run : min(run + _RUN, n)]
            fetch_run(t, rows, _RUN)
            for j in range(len(rows)):
                norms[j] = t.members[rows[j]].norm
            for start in range(first, stop, 4):
                if start + 1 == stop:
                    dots(work, queries, (askers[start],), t.vectors, rows, len(rows))
                else:
                    dots(work, queries, four(askers, start, stop), t.vectors, rows, len(rows))
                for i in range(start, min(start + 4, stop)):
                    _offer_run(heaps[askers[i]], work[i - start], norms, rows, arrivals)
    for i in range(len(heaps)):
        sort(heaps[i], arrivals)


@entry_point
def _all_dots(queries: Array, rows: Array, listed: Array, out: Array) -> None:
    """out[i, j] = queries[i] · rows[listed[j]]. `out` needs three spare rows and columns."""
    last = len(queries) - 1
    for i in range(0, len(queries), 4):
        strip = i, min(i + 1, last), min(i + 2, last), min(i + 3, last)
        dots(out[i:], queries, strip, rows, listed, len(listed))


def all_dots(queries: Array, rows: Array, listed: Array) -> Array:
    """The int32 (queries, listed) matrix of queries[i] · rows[listed[j]]."""
    out = np.empty((len(queries) + 3, len(listed) + 3), np.int32)
    _all_dots(queries, rows, listed, out)
    return out[:-3, :-3]
