"""A network's remembered answers, from which the compiled loop plays it as quickly as a rung.

Each position's key has one slot, and a newer answer takes the place of an older one.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from duel_core.compiled import moves, rng
from duel_core.compiled.episodes import Rows, roll
from duel_core.compiled.functions import Functions, Sight
from duel_core.compiled.jit import Record, compiled

NO_MEMO = -1


class Memos(NamedTuple):
    """A hash table for each remembered network, from a position's key to the network's answer."""

    keys: ndarray  # [memo, slot]: 1 + the key, or 0 if the slot is empty. The number of slots is a power of 2
    cumulative: ndarray  # [memo, slot, action]: cumulative probabilities


@compiled
def _find(functions: Functions, batch: Rows, row: int, seat: int, encoding: int, slots: int) -> tuple[int, int]:
    """Return a position's entry for `Memos.keys`, and its slot. Small keys are not hashed, so they never collide."""
    state = batch.states[row]
    key = functions.key(batch.rules[0], Sight(state.board, seat, functions.secret(state, seat)), encoding)
    hashed = key if key < slots else rng.mix(key)
    return key + 1, hashed & (slots - 1)


@compiled
def store(
    functions: Functions,
    batch: Rows,
    rows: ndarray,
    seats: ndarray,
    opponents: ndarray,
    owner: int,
    memos: Memos,
    probs: ndarray,
) -> None:
    """Remember the probabilities that opponent number `owner` gave for the positions in these rows."""
    opponent = opponents[owner]
    for index, row in enumerate(rows):
        entry, slot = _find(functions, batch, row, seats[index], opponent.encoding, memos.keys.shape[1])
        memos.keys[opponent.memo, slot] = entry
        cumulative = memos.cumulative[opponent.memo, slot]
        total = 0.0
        for action in range(len(cumulative)):
            if action < probs.shape[1]:  # the table is as wide as the widest opponent's answers
                total += probs[index, action]
            cumulative[action] = total
        for action in range(len(cumulative)):
            cumulative[action] /= np.float32(total)


@compiled
def decide(functions: Functions, batch: Rows, row: int, seat: int, opponent: Record, memos: Memos) -> bool:
    """Set the episode's `move` to a sample from a remembered answer. Returns whether there was such an answer."""
    entry, slot = _find(functions, batch, row, seat, opponent.encoding, memos.keys.shape[1])
    if memos.keys[opponent.memo, slot] != entry:
        return False
    upper_24_bits = (roll(batch.episodes[row], seat) >> 40) & 0xFFFFFF  # so few that a float32 never rounds up to 1
    uniform = np.float32(upper_24_bits) * np.float32(2.0**-24)
    action = rng.choose(memos.cumulative[opponent.memo, slot], uniform)
    allowed = moves.allowed_to(functions, batch.rules[0], batch.states[row], seat, opponent.encoding)
    moves.decide(functions, batch, row, seat, opponent.encoding, allowed, action)
    return True
