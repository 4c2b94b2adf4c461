"""What rules in JAX are made of: sets as the bits of a uint32, dice, tables and observations. All are of one game."""

import math
import operator
from collections.abc import Callable, Mapping
from functools import partial, reduce, wraps
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

count = jax.lax.population_count
ALL = np.uint32(2**32 - 1)
_WORD = 31  # the flags in one word of an observation: so few that it can be `kept`


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit`, under JAX's usual promotion of types and ranks, however strict the caller is with its own code."""

    @wraps(function)
    def traced(*arguments: Any) -> Any:
        with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
            return function(*arguments)

    return jax.jit(traced)


def kept(value: Any) -> Array:
    """The value, worked out once. It is a flag or a 32-bit integer; if that is the top bit alone, it becomes 0.

    On a CPU, XLA repeats cheap arithmetic for each of its uses, and drops optimization barriers. It never repeats a
    remainder, and this one changes nothing. Without it, a step takes four times as long.
    """
    value = jnp.asarray(value)
    return jax.lax.rem(value.astype(jnp.int32), np.int32(-(2**31))).astype(value.dtype)


def either(condition: Array, one: Any, other: Any) -> Any:
    """`where`, for each field of two boards."""
    return jax.tree.map(lambda this, that: jnp.where(condition, this, that), one, other)


def only(member: Any) -> Array:
    """The set of one member. It is empty if the member is not from 0 to 31."""
    return jnp.uint32(1) << jnp.uint32(member)


def flags(members: Any, size: int) -> Array:
    """A set, as a flag for each possible member."""
    members = jnp.uint32(members) if size == 32 else kept(jnp.uint32(members))
    return members & np.uint32(1) << np.arange(size, dtype=np.uint32) != 0


def as_set(chosen: Array) -> Array:
    """The inverse of `flags`."""
    return jnp.where(chosen, np.uint32(1) << np.arange(len(chosen), dtype=np.uint32), 0).sum(dtype=jnp.uint32)


def pick(members: Array, size: int, dice: Array) -> Array:
    """One of a set's members, which are below `size`, evenly: a binary search for the one whose rank was rolled."""
    rank, member = (dice >> 6) * count(members) >> 26, jnp.int32(0)
    for half in (1 << bit for bit in reversed(range((size - 1).bit_length()))):
        member = jnp.where(count(members & only(member + half) - 1) <= rank, member + half, member)
    return member


def roll(key: Array, purpose: Any) -> Array:
    """32 random bits: MurmurHash3's finaliser, over the key's words. `jax.random.bits` would add a fifth to a step."""
    dice, words = jnp.uint32(purpose) * np.uint32(0x9E3779B9), jax.random.key_data(key)
    for index in range(len(words)):
        dice ^= words[index]
        dice = (dice ^ dice >> 16) * np.uint32(0x85EBCA6B)
        dice = (dice ^ dice >> 13) * np.uint32(0xC2B2AE35)
        dice ^= dice >> 16
    return dice


def look_up(table: np.ndarray, *index: Any) -> Array:
    """`table[index]`, for an index that is known to be within it."""
    row = sum(jnp.int32(at) * math.prod(table.shape[axis + 1 : len(index)]) for axis, at in enumerate(index))
    rows = jnp.asarray(table.reshape(-1, *table.shape[len(index) :]))
    return rows.at[row].get(mode="clip", wrap_negative_indices=False)


def tabled(function: Callable[..., Array], sizes: tuple[int, ...], most: int) -> Callable[..., Array]:
    """A function of whole numbers below `sizes`. If it has no more than `most` cases, it is read from a table."""
    if math.prod(sizes) > most:
        return function
    cases = tuple(np.indices(sizes, np.int32).reshape(len(sizes), -1))
    with jax.core.eval_context():  # now, even if the caller is being traced
        table = np.asarray(jit(jax.vmap(function))(*cases))
    return partial(look_up, table.reshape(*sizes, *table.shape[1:]))


class OneHot(NamedTuple):
    member: Any


def packed(rows: Any) -> Any:
    """Rows of flags as rows of words, which `has` and `write` take. The arrays are NumPy's or JAX's."""
    padded = (jnp if isinstance(rows, Array) else np).pad(rows, ((0, 0), (0, -rows.shape[1] % _WORD)))
    bits = np.uint32(1) << np.arange(_WORD, dtype=np.uint32)
    return (padded.reshape(len(rows), -1, _WORD) * bits).sum(axis=2, dtype=np.uint32)


def has(words: Array, member: Array) -> Array:
    """Whether a `packed` row has this flag set."""
    if len(words) == 1:
        return words[0] & only(member) != 0
    return words[member // _WORD] & only(member % _WORD) != 0


def write(layout: Mapping[str, slice], **parts: Any) -> Array:
    """An observation, as far as these parts of it reach.

    Each is a flag, a set of up to 31 members, a `packed` row, a `OneHot` or a list of numbers.
    """
    words: dict[int, Array] = {}  # of flags, by where in the observation each begins
    numbers: dict[int, Array] = {}
    for name, part in parts.items():
        start, stop = layout[name].start, layout[name].stop
        if isinstance(part, list):
            numbers.update(enumerate(part, start))
            continue
        for first in range(start - start % _WORD, stop, _WORD):
            if isinstance(part, OneHot):
                bits = only(part.member + start - first)
            else:
                sets, (index, shift) = jnp.uint32(part).ravel(), divmod(first - start, _WORD)
                bits = sets[index] >> shift if index >= 0 else jnp.uint32(0)
                bits |= sets[index + 1] << _WORD - shift if index + 1 < len(sets) else 0
            words[first] = words.get(first, 0) | bits & 2**_WORD - 1

    # Adding a zero that XLA cannot see makes it unroll the indices, where it would read masks from memory.
    words = {first: kept(bits) for first, bits in words.items()}
    at = jnp.arange(max(layout[name].stop for name in parts), dtype=jnp.uint32) + (count(words[0]) >> 6)
    observation = jnp.float32(reduce(operator.or_, (bits & only(at - first) for first, bits in words.items())) != 0)
    for index, number in numbers.items():
        observation = jnp.where(at == index, number, observation)
    return observation
