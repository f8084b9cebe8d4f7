"""The few nearest rows seen so far, as a max-heap of fixed size.

An entry is an int64: a distance above a 32-bit row number. Equal distances go by `ties[row]`.
"""

from treechain.tree.compiling import kernel
from treechain.tree.layout import Array

EMPTY = (2**31 - 1) << 32
ROW_BITS = 2**32 - 1


@kernel
def _worse(a: int, b: int, ties: Array) -> bool:
    return a > b if (a ^ b) >> 32 else bool(ties[a & ROW_BITS] > ties[b & ROW_BITS])


@kernel
def _replace_worst(heap: Array, size: int, entry: int, ties: Array) -> None:
    at, child = 0, 1
    while child < size:
        if child + 1 < size:
            child += _worse(heap[child + 1], heap[child], ties)
        if not _worse(heap[child], entry, ties):
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = entry


@kernel
def offer(heap: Array, distance: int, row: int, ties: Array) -> None:
    entry = (distance << 32) + row
    if _worse(heap[0], entry, ties):
        _replace_worst(heap, len(heap), entry, ties)


@kernel
def sort(heap: Array, ties: Array) -> None:
    """Turn the heap into a list, nearest first."""
    for size in range(len(heap) - 1, 0, -1):
        entry, heap[size] = heap[size], heap[0]
        _replace_worst(heap, size, entry, ties)
