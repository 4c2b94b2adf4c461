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
def _store(_typing: Any, out: Any, start: Any, where: Any, members: Any, value: Any) -> Any:
    """For each `n` in `where`, set `out[start + n]` to `value` if `n` is a member, and otherwise to 0.

    It is one masked store, of 32 floats or 64 bytes.
    """
    kind, width = ("f", 32) if isinstance(out.dtype, types.Float) else ("i", 64)

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        array, (start, where, members, value) = context.make_array(out)(context, builder, args[0]), args[1:]
        if context.enable_boundscheck:
            last = builder.sub(_INT64(63), builder.ctlz(builder.or_(where, _INT64(1)), _BIT(0)))
            for index in (start, builder.add(start, last)):
                cgutils.do_boundscheck(context, builder, index, array.nitems, 0)

        def lanes(word: Any) -> Any:
            return builder.bitcast(builder.trunc(word, ir.IntType(width)), ir.VectorType(_BIT, width))

        zeros = ir.VectorType(value.type, width)(None)
        alone = builder.insert_element(zeros, value, _INT32(0))
        everywhere = builder.shuffle_vector(alone, zeros, ir.VectorType(_INT32, width)(None))
        target = builder.bitcast(builder.gep(array.data, [start]), zeros.type.as_pointer())
        name = f"llvm.masked.store.v{width}{kind}{out.dtype.bitwidth}.p0"
        values = builder.select(lanes(members), everywhere, zeros)
        _call(builder, name, ir.VoidType(), values, target, _INT32(1), lanes(where))
        return context.get_dummy_value()

    if out.ndim == 1 and out.layout == "C":
        return types.none(out, types.int64, types.int64, types.int64, out.dtype), generate
    return None


@compiled
def _first(size: int) -> int:
    """The numbers below `size`."""
    return -1 if size >= 64 else (1 << size) - 1


@compiled
def write(out: np.ndarray, start: int, size: int, members: int) -> None:
    """Set `size` floats from `start`: 1 at each member, and 0 elsewhere."""
    _store(out, start, _first(min(size, 32)), members, 1)
    for offset in range(32, size, 32):
        _store(out, start + offset, _first(min(size - offset, 32)), members >> 32 if offset == 32 else 0, 1)


@compiled
def put(out: np.ndarray, start: int, members: int, value: float) -> None:
    """Set the float at `start` + each member, all below 32, and leave the others."""
    _store(out, start, members, -1, value)


@compiled
def write_mask(mask: np.ndarray, members: int) -> None:
    _store(mask, 0, _first(len(mask)), members, 1)
