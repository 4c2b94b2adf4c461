"""What rules in JAX are made of: bit sets in a uint32, dice, tables and observations, all for one game."""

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
_WORD = 31  # the flags that are packed into one word: `computed_once` cannot keep a 32nd


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `jax.jit` of a function that keeps JAX's usual type and rank promotion, however strict the caller is."""

    @wraps(function)
    def traced(*arguments: Any) -> Any:
        with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
            return function(*arguments)

    return jax.jit(traced)


def computed_once(value: Any) -> Array:
    """Return a flag or a 32-bit integer as it is, but make XLA compute it only once. The top bit alone becomes 0.

    On a CPU, XLA repeats cheap arithmetic for each of its uses, and drops optimization barriers. It never repeats a
    remainder, and this one changes nothing. Without it, a step takes four times as long.
    """
    value = jnp.asarray(value)
    return jax.lax.rem(value.astype(jnp.int32), np.int32(-(2**31))).astype(value.dtype)


def either(condition: Array, one: Any, other: Any) -> Any:
    """Return `one` if the condition holds, and otherwise `other`, for two pytrees of one shape."""
    return jax.tree.map(lambda this, that: jnp.where(condition, this, that), one, other)


def only(member: Any) -> Array:
    """Return the set that holds one member. It is empty if the member is not from 0 to 31."""
    return jnp.uint32(1) << jnp.uint32(member)


def _single_bits(size: int) -> np.ndarray:
    return np.uint32(1) << np.arange(size, dtype=np.uint32)


def flags(members: Any, size: int) -> Array:
    """Return a set as an array of `size` flags, one for each possible member."""
    members = jnp.uint32(members) if size == 32 else computed_once(jnp.uint32(members))
    return (members & _single_bits(size)) != 0


def as_set(chosen: Array) -> Array:
    """Return the set of the indices at which an array of flags is true."""
    return jnp.where(chosen, _single_bits(len(chosen)), 0).sum(dtype=jnp.uint32)


def pick(members: Array, size: int, dice: Array) -> Array:
    """Return a uniform member of a set whose members are below `size`: roll a rank, and bisect for its member."""
    rank = ((dice >> 6) * count(members)) >> 26  # 26 random bits, scaled to the number of members
    member = jnp.int32(0)
    for bit in reversed(range((size - 1).bit_length())):
        candidate = member + (1 << bit)
        members_below = count(members & (only(candidate) - 1))
        member = jnp.where(members_below <= rank, candidate, member)
    return member


def roll(key: Array, purpose: Any) -> Array:
    """Return 32 random bits from a key and a number that says what they are for.

    This is MurmurHash3's finaliser over the key's words, since `jax.random.bits` would add a fifth to a step.
    """
    dice = jnp.uint32(purpose) * np.uint32(0x9E3779B9)
    words = jax.random.key_data(key)
    for index in range(len(words)):
        dice ^= words[index]
        dice = (dice ^ (dice >> 16)) * np.uint32(0x85EBCA6B)
        dice = (dice ^ (dice >> 13)) * np.uint32(0xC2B2AE35)
        dice ^= dice >> 16
    return dice


def look_up(table: np.ndarray, *index: Any) -> Array:
    """Return `table[index]`, by one flat gather, for an index that is known to be within the table."""
    row = sum(jnp.int32(at) * math.prod(table.shape[axis + 1 : len(index)]) for axis, at in enumerate(index))
    rows = jnp.asarray(table.reshape(-1, *table.shape[len(index) :]))
    return rows.at[row].get(mode="clip", wrap_negative_indices=False)


def tabled(function: Callable[..., Array], sizes: tuple[int, ...], max_cases: int) -> Callable[..., Array]:
    """Return a function of whole numbers below `sizes` as a table look-up, or unchanged if it has too many cases."""
    if math.prod(sizes) > max_cases:
        return function
    cases = tuple(np.indices(sizes, np.int32).reshape(len(sizes), -1))
    with jax.core.eval_context():  # now, even if the caller is being traced
        table = np.asarray(jit(jax.vmap(function))(*cases))
    return partial(look_up, table.reshape(*sizes, *table.shape[1:]))


class OneHot(NamedTuple):
    """A part of an observation in which only the flag at this index is set."""

    member: Any


def packed(rows: Any) -> Any:
    """Pack rows of flags, in a NumPy or a JAX array, into the rows of words that `has` and `write` take."""
    pad: Any = jnp.pad if isinstance(rows, Array) else np.pad
    padded = pad(rows, ((0, 0), (0, -rows.shape[1] % _WORD)))
    return (padded.reshape(len(rows), -1, _WORD) * _single_bits(_WORD)).sum(axis=2, dtype=np.uint32)


def has(words: Array, member: Array) -> Array:
    """Return whether a `packed` row has the flag at this index set."""
    if len(words) == 1:
        return (words[0] & only(member)) != 0
    return (words[member // _WORD] & only(member % _WORD)) != 0


def _word_at(part: Any, offset: int) -> Array:
    """Return a word of a part's flags, from the flag at `offset`, which is negative if the word begins earlier."""
    if isinstance(part, OneHot):
        bits = only(part.member - offset)
    else:
        words = jnp.uint32(part).ravel()
        index, shift = divmod(offset, _WORD)
        bits = words[index] >> shift if index >= 0 else jnp.uint32(0)
        if index + 1 < len(words):
            bits |= words[index + 1] << (_WORD - shift)
    return bits & (2**_WORD - 1)


def write(layout: Mapping[str, slice], **parts: Any) -> Array:
    """Return an observation, up to the end of the last of these parts.

    A part is a flag, a set of up to 31 members, a `packed` row, a `OneHot` or a list of numbers. The flags of all
    parts are packed into words, and then unpacked in one pass.
    """
    words: dict[int, Array] = {}  # by the index in the observation at which each begins
    numbers: dict[int, Array] = {}  # by their index in the observation
    for name, part in parts.items():
        start, stop = layout[name].start, layout[name].stop
        if isinstance(part, list):
            numbers.update(enumerate(part, start))
            continue
        for first in range(start - start % _WORD, stop, _WORD):
            words[first] = words.get(first, 0) | _word_at(part, first - start)
    words = {first: computed_once(bits) for first, bits in words.items()}

    hidden_zero = count(words[0]) >> 6  # adding it makes XLA unroll the indices, where it would read masks from memory
    indices = jnp.arange(max(layout[name].stop for name in parts), dtype=jnp.uint32) + hidden_zero
    set_bits = reduce(operator.or_, (bits & only(indices - first) for first, bits in words.items()))
    observation = jnp.float32(set_bits != 0)
    for index, number in numbers.items():
        observation = jnp.where(indices == index, number, observation)
    return observation
