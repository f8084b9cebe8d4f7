"""Dot products of canonical vectors and centroids. At a length of 2¹⁴ they all fit int32."""

from treechain.tree.compiling import kernel
from treechain.tree.layout import Array
from treechain.tree.simd import dot_tile, prefetch

Rows = tuple[int, int, int, int]


@kernel
def four(rows: Array, start: int, stop: int) -> Rows:
    """The row numbers from `start` on, with the last repeated where fewer than four remain."""
    last = stop - 1
    return (
        rows[start],
        rows[min(start + 1, last)],
        rows[min(start + 2, last)],
        rows[min(start + 3, last)],
    )


@kernel
def dots(out: Array, a: Array, a_rows: tuple[int, ...], b: Array, b_rows: Array, n: int) -> None:
    """out[i, j] = a[a_rows[i]] · b[b_rows[j]] for j < n. `out` needs three spare columns."""
    for j in range(0, n, 4):
        dot_tile(out, j, a, a_rows, b, four(b_rows, j, n))


@kernel
def dot(out: Array, a: Array, a_row: int, b: Array, b_row: int) -> int:
    """One dot product, by way of out[0, 0]."""
    dot_tile(out, 0, a, (a_row,), b, (b_row,))
    return out[0, 0]  # type: ignore[no-any-return]


@kernel
def fetch(rows: Array, row: int) -> None:
    """Start loading a row that will be needed soon."""
    for column in range(0, rows.shape[1], 64 // rows.itemsize):
        prefetch(rows, (row, column))
