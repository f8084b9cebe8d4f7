"""The three operations that numba's own vectoriser leaves slow, as portable LLVM vector code.

None names a CPU instruction, and each gives the same bits on every machine.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32  # rows are padded to a multiple of this many coordinates: one cache line

_helpers: Any = cgutils
_I16, _I32, _F64 = ir.IntType(16), ir.IntType(32), ir.DoubleType()


def _address(context: Any, builder: Any, kind: Any, array: Any, *place: Any) -> Any:
    view = context.make_array(kind)(context, builder, array)
    return _helpers.get_item_pointer(context, builder, kind, view, place)


def _load(builder: Any, address: Any, element: Any, lanes: int) -> Any:
    vector = ir.VectorType(element, lanes)
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=1, typ=vector)


def _select(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    chosen = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(chosen))(chosen))


def _add_neighbours(builder: Any, first: Any, second: Any, lanes: int) -> Any:
    """Lanes 0+1, 2+3, ... of the first `lanes` lanes of two vectors laid end to end."""
    even = _select(builder, first, second, range(0, lanes, 2))
    return builder.add(even, _select(builder, first, second, range(1, lanes, 2)))


def _totals(builder: Any, vectors: list[Any]) -> list[Any]:
    """Sum each vector's lanes, all at once. The sums lie in order across the vectors returned."""
    wanted = len(vectors)
    while len(vectors) * (lanes := vectors[0].type.count) > wanted:
        if len(vectors) == 1:
            vectors = [_add_neighbours(builder, vectors[0], vectors[0], lanes)]
        else:
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [_add_neighbours(builder, a, b, 2 * lanes) for a, b in pairs]
    return vectors


def _dot_tile(_: Any, out: Any, column: Any, a: Any, a_rows: Any, b: Any, b_rows: Any) -> Any:
    """out[i, column + j] = a[a_rows[i]] · b[b_rows[j]], for int16 rows and an int32 result.

    The row numbers come as tuples of 1, 2 or 4. Every row is loaded once for the whole tile.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        index = context.get_value_type(types.intp)
        lanes = LANES if "+avx512bw" in context.codegen().magic_tuple()[2] else LANES // 2
        products, pairs = ir.VectorType(_I32, lanes), ir.VectorType(_I32, lanes // 2)
        width = builder.extract_value(context.make_array(a)(context, builder, values[2]).shape, 1)
        sums = [
            _helpers.alloca_once_value(builder, pairs(None))
            for _ in range(len(a_rows) * len(b_rows))
        ]

        def load_rows(kind: Any, array: Any, rows: Any, at: Any) -> list[Any]:
            addresses = [
                _address(context, builder, kind, array, row, at)
                for row in _helpers.unpack_tuple(builder, rows)
            ]
            return [builder.sext(_load(builder, x, _I16, lanes), products) for x in addresses]

        with _helpers.for_range_slice(builder, index(0), width, index(lanes)) as (at, _):
            left, right = load_rows(a, *values[2:4], at), load_rows(b, *values[4:6], at)  # type: ignore[call-arg]
            for total, (x, y) in zip(sums, ((x, y) for x in left for y in right), strict=True):
                product = builder.mul(x, y)
                paired = _add_neighbours(builder, product, product, lanes)
                builder.store(builder.add(builder.load(total), paired), total)

        totals = _totals(builder, [builder.load(total) for total in sums])
        for i in range(len(a_rows)):
            which, first = divmod(i * len(b_rows), totals[0].type.count)
            row = _select(builder, totals[which], totals[which], range(first, first + len(b_rows)))
            address = _address(context, builder, out, values[0], index(i), values[1])
            builder.store(row, builder.bitcast(address, row.type.as_pointer()), align=1)

    rows = [types.UniTuple(types.intp, len(given)) for given in (a_rows, b_rows)]
    return types.void(out, types.intp, a, rows[0], b, rows[1]), generate


def _sum_of_squares(_: Any, rows: Any, row: Any, stop: Any) -> Any:
    """The float64 sum of rows[row, :stop]², in one fixed order. `stop` is a multiple of LANES."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        index = context.get_value_type(types.intp)
        doubles = ir.VectorType(_F64, LANES)
        total = _helpers.alloca_once_value(builder, doubles(None))
        with _helpers.for_range_slice(builder, index(0), values[2], index(LANES)) as (at, _):
            address = _address(context, builder, rows, values[0], values[1], at)
            x = builder.fpext(
                _load(builder, address, context.get_data_type(rows.dtype), LANES), doubles
            )
            builder.store(builder.fadd(builder.load(total), builder.fmul(x, x)), total)
        sums = builder.load(total)
        while (half := sums.type.count // 2) > 0:
            low = _select(builder, sums, sums, range(half))
            sums = builder.fadd(low, _select(builder, sums, sums, range(half, 2 * half)))
        return builder.extract_element(sums, _I32(0))

    return types.float64(rows, types.intp, types.intp), generate


def _prefetch(_: Any, array: Any, place: Any) -> Any:
    """Start loading the cache line at array[place], which need not exist. `place` is a tuple."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        indices = _helpers.unpack_tuple(builder, values[1])
        address = _address(context, builder, array, values[0], *indices)
        address = builder.bitcast(address, _helpers.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = _helpers.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.void(array, types.UniTuple(types.intp, len(place))), generate


dot_tile: Any = intrinsic(_dot_tile)
sum_of_squares: Any = intrinsic(_sum_of_squares)
prefetch: Any = intrinsic(_prefetch)
