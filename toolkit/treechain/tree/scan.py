"""Kernels that find the members nearest to each query, in one heap for each."""

import numpy as np

from treechain.tree.compiling import entry_point, kernel
from treechain.tree.dots import dots, fetch, four
from treechain.tree.heap import offer, sort
from treechain.tree.layout import NONE, NORM, UNIT, Array

BLOCK = 256  # members to compare with all their queries while they are in cache


@kernel
def _offer_block(heap: Array, work: Array, strip: int, n: int, arrivals: Array) -> None:
    distances, norms, rows = work[strip], work[NORM], work[UNIT]
    least = np.int32(2**31 - 1)
    for j in range(n):
        distances[j] = np.int32(norms[j] - 2 * distances[j])
        least = min(least, distances[j])
    if least <= heap[0] >> 32:
        for j in range(n):
            if distances[j] <= heap[0] >> 32:
                offer(heap, distances[j], rows[j], arrivals)


@entry_point
def scan(
    vectors: Array,
    members: Array,
    next_member: Array,
    heads: Array,
    spans: Array,
    queries: Array,
    askers: Array,
    heaps: Array,
    work: Array,
) -> None:
    """Offer each leaf's members to its queries, and sort the heaps.

    Leaf i's members start at heads[i], and its queries are askers[spans[i, 0]:spans[i, 1]].
    Distances leave out the query's own squared length.
    """
    arrivals = members["arrival"]
    for leaf in range(len(heads)):
        member, first, stop = heads[leaf], spans[leaf, 0], spans[leaf, 1]
        while member != NONE:
            n = 0
            while member != NONE and n < BLOCK:
                fetch(vectors, member)
                work[UNIT, n], work[NORM, n] = member, members[member].norm
                member, n = next_member[member], n + 1
            for start in range(first, stop, 4):
                if start + 1 == stop:
                    dots(work, queries, (askers[start],), vectors, work[UNIT], n)
                else:
                    dots(work, queries, four(askers, start, stop), vectors, work[UNIT], n)
                for i in range(start, min(start + 4, stop)):
                    _offer_block(heaps[askers[i]], work, i - start, n, arrivals)
    for i in range(len(heaps)):
        sort(heaps[i], arrivals)


@entry_point
def all_dots(queries: Array, rows: Array, listed: Array, out: Array) -> None:
    """out[i, j] = queries[i] · rows[listed[j]]. `out` needs three spare rows and columns."""
    last = len(queries) - 1
    for i in range(0, len(queries), 4):
        strip = i, min(i + 1, last), min(i + 2, last), min(i + 3, last)
        dots(out[i:], queries, strip, rows, listed, len(listed))
