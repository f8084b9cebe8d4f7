"""Kernels that find the members nearest to each query.

A query's best so far are a max-heap of int64 entries: the squared distance, less the query's own
squared length, above a 32-bit row number. Equal distances go by arrival.
"""

import numpy as np

from treechain.tree.compiling import entry_point, kernel
from treechain.tree.dots import dots, fetch, four
from treechain.tree.layout import NONE, NORM, UNIT, Array

EMPTY = (2**31 - 1) << 32
ROW_BITS = 2**32 - 1
BLOCK = 256  # rows to compare with all their queries while they are in cache


@kernel
def _worse(a: int, b: int, members: Array) -> bool:
    if (a ^ b) >> 32:
        return a > b
    return bool(members[a & ROW_BITS].arrival > members[b & ROW_BITS].arrival)


@kernel
def _replace_worst(heap: Array, size: int, entry: int, members: Array) -> None:
    at, child = 0, 1
    while child < size:
        if child + 1 < size:
            child += _worse(heap[child + 1], heap[child], members)
        if not _worse(heap[child], entry, members):
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = entry


@kernel
def _offer(heap: Array, work: Array, strip: int, n: int, members: Array) -> None:
    products, norms, rows = work[strip], work[NORM], work[UNIT]
    least = np.int32(2**31 - 1)
    for j in range(n):
        products[j] = np.int32(norms[j] - 2 * products[j])
        least = min(least, products[j])
    bar = heap[0] >> 32
    if least <= bar:
        for j in range(n):
            if products[j] <= bar:
                entry = (np.int64(products[j]) << 32) + rows[j]
                if _worse(heap[0], entry, members):
                    _replace_worst(heap, len(heap), entry, members)
                    bar = heap[0] >> 32


@kernel
def _scan_block(
    rows: Array, n: int, members: Array, queries: Array, asking: Array, heaps: Array, work: Array
) -> None:
    """Offer the n rows listed in `work` to each query that is asking."""
    for start in range(0, len(asking), 4):
        if start + 1 == len(asking):
            dots(work, queries, (asking[start],), rows, work[UNIT], n)
        else:
            dots(work, queries, four(asking, start, len(asking)), rows, work[UNIT], n)
        for i in range(start, min(start + 4, len(asking))):
            _offer(heaps[asking[i]], work, i - start, n, members)


@entry_point
def scan(
    rows: Array,
    members: Array,
    heads: Array,
    spans: Array,
    queries: Array,
    askers: Array,
    heaps: Array,
    work: Array,
) -> None:
    """Offer the members of each leaf to its queries.

    Leaf i's list starts at heads[i], and its queries are askers[spans[i, 0]:spans[i, 1]].
    """
    for i in range(len(heads)):
        row, asking = heads[i], askers[spans[i, 0] : spans[i, 1]]
        while row != NONE:
            n = 0
            while row != NONE and n < BLOCK:
                fetch(rows, row)
                work[UNIT, n], work[NORM, n] = row, members[row].norm
                row, n = members[row].next, n + 1
            _scan_block(rows, n, members, queries, asking, heaps, work)


@entry_point
def sort_heaps(heaps: Array, members: Array) -> None:
    """Turn each heap into a list, nearest first."""
    for heap in heaps:
        for size in range(len(heap) - 1, 0, -1):
            entry, heap[size] = heap[size], heap[0]
            _replace_worst(heap, size, entry, members)


@entry_point
def all_dots(queries: Array, rows: Array, listed: Array, out: Array) -> None:
    """out[i, j] = queries[i] · rows[listed[j]]. `out` needs three spare rows and columns."""
    last = len(queries) - 1
    for i in range(0, len(queries), 4):
        strip = i, min(i + 1, last), min(i + 2, last), min(i + 3, last)
        dots(out[i:], queries, strip, rows, listed, len(listed))
