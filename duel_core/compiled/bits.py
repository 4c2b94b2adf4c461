"""Bit sets: sets of the numbers from 0 to 63, held as the bits of an int64."""

from collections.abc import Iterator

import numpy as np

from duel_core.compiled import numba_internals
from duel_core.compiled.jit import compiled, compiled_as, wide

_write_8 = numba_internals.vector_writer(8)
_write_32 = numba_internals.vector_writer(32)


@compiled
def has(members: int, member: int) -> int:
    """Return 1 if the set has this member, and otherwise 0."""
    return (members >> member) & 1


@compiled
def put(members: int, member: int, present: bool) -> int:
    """Return the set with this member if `present`, and otherwise without it."""
    return (members & ~(1 << member)) | (present << member)


@compiled
def only_if(condition: int, members: int) -> int:
    """Return the set if the condition holds, and otherwise the empty set.

    It masks where an `if` would branch, for hot code whose conditions are as good as random.
    """
    return wide(members) & -wide(condition)


@compiled_as(numba_internals.count)
def count(members: int) -> int:
    """Return the number of members."""
    return (members % 2**64).bit_count()


@compiled
def lowest(members: int) -> int:
    """Return the lowest member, or 64 if the set is empty."""
    zeros_below_lowest = ~wide(members) & (wide(members) - 1)
    return count(zeros_below_lowest)


@compiled
def each(members: int) -> Iterator[int]:
    """Yield the members, from the lowest."""
    left = wide(members)
    while left:
        yield lowest(left)
        left = wide(left & (left - 1))  # drops the lowest member


@compiled_as(numba_internals.nth)
def nth(members: int, n: int) -> int:
    """Return the member that has `n` members below it."""
    return list(each(members))[n]


@compiled
def _write_vectors(out: np.ndarray, start: int, size: int, members: int) -> int:
    """Do as `write` does, in vector stores. The last overlaps the one before, as masked stores are slow on AMD."""
    if size >= 32:
        _write_32(out, start, members)
        _write_32(out, start + size - 32, members >> (size - 32))
    elif size >= 8:
        for offset in (0, 8, 16):
            if offset < size - 8:
                _write_8(out, start + offset, members >> offset)
        _write_8(out, start + size - 8, members >> (size - 8))
    else:
        for member in range(size):
            out[start + member] = has(members, member)
    return start + size


@compiled_as(_write_vectors)
def write(out: np.ndarray, start: int, size: int, members: int) -> int:
    """Write a set into `out` as `size` ones and zeros from `start`, and return the index after them."""
    for member in range(size):
        out[start + member] = has(members, member)
    return start + size
