"""Canonical vectors: users' floats as int16, the same on every machine."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from treechain.errors import InputError
from treechain.tree.compiling import entry_point
from treechain.tree.config import TreeConfig
from treechain.tree.dots import dot, fetch
from treechain.tree.layout import Array, aligned, padded
from treechain.tree.simd import LANES, sum_of_squares

UNIT_LENGTH = 2**14
MAX_DIM = 16_384
_CHUNK = 2**24  # coordinates
_UNUSABLE = -1


def scale_of(config: TreeConfig) -> float:
    """Canonical units for each unit of the user's."""
    return UNIT_LENGTH / (config.max_norm or 1.0)


def as_matrix(vectors: ArrayLike, dim: int | None) -> Array:
    """Users' vectors as a 2-D array of real numbers, with `dim` columns where that is known."""
    try:
        matrix = np.asarray(vectors)
        if matrix.dtype.kind == "O":
            matrix = np.array(matrix.tolist())
    except ValueError:
        rows: Any = vectors
        shapes = [np.shape(row) for row in rows]
        row = next((i for i, shape in enumerate(shapes) if shape != shapes[0]), 0)
        raise InputError(f"vector row {row} has shape {shapes[row]}, not {shapes[0]}") from None
    if matrix.dtype.kind not in "fiub":
        found = "texts: pass them through embed first" if matrix.dtype.kind == "U" else matrix.dtype
        raise InputError(f"vectors must be a dense array of real numbers, not of {found}")
    if matrix.ndim == 1:
        matrix = matrix.reshape(1, -1) if len(matrix) else matrix.reshape(0, dim or 1)
    if matrix.ndim != 2 or not 1 <= matrix.shape[1] <= MAX_DIM:
        raise InputError(
            f"vectors must have shape (rows, 1 to {MAX_DIM:,} dimensions), not {matrix.shape}"
        )
    if dim and matrix.shape[1] != dim:
        raise InputError(
            f"vector row 0 has {matrix.shape[1]} dimensions, but this tree's dimension is {dim}"
        )
    return matrix


@entry_point
def _convert(
    matrix: Array, max_norm: float, out: Array, rows: Array, norms: Array, work: Array
) -> None:
    dim = matrix.shape[1]
    whole = dim - dim % LANES
    for i in range(len(rows)):
        fetch(matrix, i + 2)
        vector, canonical = matrix[i], out[rows[i]]
        squares = sum_of_squares(matrix, i, whole)
        for j in range(whole, dim):
            squares += np.float64(vector[j]) * np.float64(vector[j])
        length = np.sqrt(squares)
        # The slack admits a max_norm that was itself worked out in float32.
        if length <= max_norm * (1 + 1e-6) if max_norm else 1e-150 < length < np.inf:
            scale = UNIT_LENGTH / (max_norm or length)
            for j in range(dim):
                canonical[j] = np.int32(np.rint(vector[j] * scale))
            norms[i] = dot(work, out, rows[i], out, rows[i])
        else:
            norms[i] = _UNUSABLE


def chunks(matrix: Array) -> list[slice]:
    """Runs of rows that are short enough for Ctrl-C to be heard between them."""
    step = max(1, _CHUNK // matrix.shape[1])
    return [slice(start, start + step) for start in range(0, len(matrix), step)]


def convert(
    matrix: Array,
    config: TreeConfig,
    out: Array,
    rows: Array,
    excused: Array | None = None,
    first: int = 0,
) -> Array:
    """Write each canonical vector to its row of `out`, and return the squared lengths.

    An unusable vector is an error, unless its row is `excused`: then its length is negative.
    Errors number the rows from `first`.
    """
    norms, work = np.empty(len(rows), np.int32), np.empty((1, 1), np.int32)
    dtype = np.float32 if matrix.dtype == np.float32 else np.float64
    for part in chunks(matrix):
        chunk = np.ascontiguousarray(matrix[part], dtype).view()
        chunk.flags.writeable = False  # one compiled version serves memory-mapped input too
        _convert(chunk, config.max_norm or 0.0, out, rows[part], norms[part], work)
    unusable = norms < 0 if excused is None else (norms < 0) & ~excused
    if unusable.any():
        row = int(unusable.argmax())
        raise InputError(f"vector row {first + row} {_fault(matrix[row], config)}")
    return norms


def canonical_copy(matrix: Array, config: TreeConfig, first: int = 0) -> tuple[Array, Array]:
    """Canonical vectors in an array of their own, and their squared lengths."""
    out = aligned((len(matrix), padded(matrix.shape[1])), np.int16)
    return out, convert(matrix, config, out, np.arange(len(matrix)), first=first)


def _fault(vector: Array, config: TreeConfig) -> str:
    if np.isnan(vector).any():
        return "contains NaN"
    if np.isinf(vector).any():
        return "contains infinity"
    if config.max_norm:
        return f"is longer than max_norm, {config.max_norm:g}"
    if not vector.any():
        return "is a zero vector, which has no direction; if its text is blank, insert with texts="
    return "is too long or too short to normalise"
