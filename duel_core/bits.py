"""Sets of up to 64 small numbers, held as the bits of an int64, for compiled code.

Each operation is one machine instruction, or a few, that Numba has no name for; so they are written as LLVM.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from duel_core.jit import compiled

_INT64, _INT32, _BIT = ir.IntType(64), ir.IntType(32), ir.IntType(1)
_LANES = 16


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


@intrinsic
def count(_typing: Any, members: Any) -> Any:
    return types.int64(types.int64), lambda _context, builder, _signature, args: builder.ctpop(*args)


@intrinsic
def lowest(_typing: Any, members: Any) -> Any:
    return types.int64(types.int64), lambda _context, builder, _signature, args: builder.cttz(*args, _BIT(0))


@intrinsic
def nth(_typing: Any, members: Any, n: Any) -> Any:
    """The member with `n` members below it."""

    def by_loop(members: int, n: int) -> int:
        for _ in range(n):
            members &= members - 1
        return lowest(members)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if "+bmi2" not in context.codegen().magic_tuple()[2]:
            return context.compile_internal(builder, by_loop, signature, args)
        alone = _call(builder, "llvm.x86.bmi.pdep.64", _INT64, builder.shl(_INT64(1), args[1]), args[0])
        return builder.cttz(alone, _BIT(0))

    return types.int64(types.int64, types.int64), generate


@compiled
def has(members: int, member: int) -> int:
    return (members >> member) & 1


@intrinsic
def _write_lanes(_typing: Any, out: Any, start: Any, size: Any, members: Any) -> Any:
    """`write`, for a size from 1 to `_LANES`, as one masked store."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        array, (start, size, members) = context.make_array(out)(context, builder, args[0]), args[1:]
        if context.enable_boundscheck:
            for index in (start, builder.sub(builder.add(start, size), _INT64(1))):
                cgutils.do_boundscheck(context, builder, index, array.nitems, 0)

        def lanes(word: Any) -> Any:
            return builder.bitcast(builder.trunc(word, ir.IntType(_LANES)), ir.VectorType(_BIT, _LANES))

        vector = ir.VectorType(context.get_data_type(out.dtype), _LANES)
        is_float = isinstance(out.dtype, types.Float)
        values = (builder.uitofp if is_float else builder.zext)(lanes(members), vector)
        target = builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())
        wanted = lanes(builder.sub(builder.shl(_INT64(1), size), _INT64(1)))
        name = f"llvm.masked.store.v{_LANES}{'f' if is_float else 'i'}{out.dtype.bitwidth}.p0"
        _call(builder, name, ir.VoidType(), values, target, _INT32(1), wanted)
        return context.get_dummy_value()

    if out.ndim == 1 and out.layout == "C":
        return types.none(out, types.int64, types.int64, types.int64), generate
    return None


@compiled
def write(out: np.ndarray, start: int, size: int, members: int) -> None:
    """Set `out[start + n]` to 1 for each member `n`, and to 0 for each other `n` below `size`."""
    while size > _LANES:
        _write_lanes(out, start, _LANES, members)
        start, size, members = start + _LANES, size - _LANES, members >> _LANES
    _write_lanes(out, start, size, members)
