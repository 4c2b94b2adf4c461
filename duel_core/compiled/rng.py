"""Random numbers for compiled code: SplitMix64, whose whole state is one int64 that lives in an array."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np

from duel_core.compiled.jit import compiled, wide
from duel_core.compiled.plain import wrapped
from duel_core.io.inputs import InputError, whole_number

_STRIDE, _FIRST, _SECOND = (wrapped(n) for n in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))

Seed = int | Sequence[int | None] | np.ndarray | None


@compiled
def _xorshift(z: Any, shift: int) -> Any:
    """Return `z ^ (z >> shift)` as for an unsigned number: the mask clears the copies of the sign bit."""
    return z ^ ((z >> shift) & ((1 << (64 - shift)) - 1))


@compiled
def mix(z: Any) -> Any:
    """Return 64 bits scrambled by SplitMix64's finaliser. This also runs on NumPy arrays."""
    z = wide(_xorshift(z, 30) * _FIRST)
    z = wide(_xorshift(z, 27) * _SECOND)
    return _xorshift(z, 31)


@compiled
def bits(key: int, n: int) -> int:
    """Return the `n`th 64 random bits of the stream that `key` names."""
    return mix(wide(key + n * _STRIDE))


@compiled
def draw(streams: np.ndarray, stream: int) -> int:
    """Advance one of several streams, and return 64 random bits."""
    streams[stream] += _STRIDE
    return mix(streams[stream])


@compiled
def below(random: int, limit: int) -> int:
    """Turn 64 random bits into a uniform whole number under `limit`, which is at most 2**31."""
    upper_half = (random >> 32) & 0xFFFFFFFF
    return ((upper_half * limit) >> 32) & 0x7FFFFFFF


@compiled
def fraction(random: int) -> float:
    """Turn 64 random bits into a uniform number in [0, 1)."""
    return ((random >> 11) & (2**53 - 1)) * 2.0**-53


@compiled
def choose(cumulative: np.ndarray, uniform: Any) -> int:
    """Sample an index from cumulative probabilities, given a uniform number in [0, 1).

    It counts every entry that the number reaches, which vectorises, where a search would branch.
    """
    chosen = 0
    for index in range(len(cumulative)):
        chosen += wide(cumulative[index] <= uniform)
    return chosen


def _root(seed: int | None, purpose: str) -> int:
    """Return a 64-bit hash of a seed and what it is for, or fresh entropy if there is no seed."""
    if seed is None:
        return secrets.randbits(64)
    text = f"{whole_number(seed, 'seed', 0):x} {purpose}"
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


def keys(seed: Seed, games: int, purpose: str = "", first: int = 0) -> np.ndarray:
    """Return two stream keys for each of `games` rows, numbered from `first`.

    Seeds, purposes and row numbers are hashed, so no two of them give overlapping streams. Each seed of a list gives
    its row the keys that it would give to a single env.
    """
    if isinstance(seed, list | tuple | range) or np.ndim(seed):  # type: ignore[arg-type]
        seeds: Any = seed
        if len(seeds) != games:
            raise InputError(f"a list of seeds needs one for each of the {games} games, not {len(seeds)}")
        roots = np.array([_root(row_seed, purpose) for row_seed in seeds], np.uint64)[:, None]
        numbers = np.arange(2).reshape(1, 2)
    else:
        roots = np.array([_root(seed, purpose)], np.uint64)  # type: ignore[arg-type]
        numbers = np.arange(2 * first, 2 * (first + games)).reshape(games, 2)
    return mix(roots.view(np.int64) + numbers * _STRIDE)
