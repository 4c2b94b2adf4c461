"""Sets of up to 64 small numbers, held as the bits of an int64, for compiled code."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from duel_core.jit import compiled


@intrinsic
def _ctpop(_context: Any, _members: Any) -> Any:
    return types.int64(types.int64), lambda _context, builder, _signature, args: builder.ctpop(args[0])


@intrinsic
def _cttz(_context: Any, _members: Any) -> Any:
    zero_is_undefined = ir.Constant(ir.IntType(1), 0)
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.cttz(args[0], zero_is_undefined)


@compiled
def count(members: int) -> int:
    return _ctpop(members)


@compiled
def lowest(members: int) -> int:
    return _cttz(members)


@compiled
def has(members: int, member: int) -> int:
    return (members >> member) & 1


@compiled
def nth(members: int, n: int) -> int:
    """The member with `n` members below it."""
    for _ in range(n):
        members &= members - 1
    return lowest(members)
