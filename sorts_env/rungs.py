"""The scripted players of Sorts. Each names the places among which it picks evenly."""

from typing import Any

import numpy as np

from duel_core import Record, Sight, bits, jit, tosses, wide
from sorts_env.board import NONE, marked_partner
from sorts_env.observation import places_of
from sorts_env.positions import board_node
from sorts_env.rules import legal

RUNGS = ("random", "dabbler", "grabber", "reader", "perfect")
RANDOM, DABBLER, GRABBER, READER, PERFECT = range(5)
COINS = 1  # a rung looks at this many of the dice's bits

# For `perfect`, the solver supplies `Numbering.first`, `Numbering.rank` and each decision's best `letters` actions.
NO_TABLES = (np.zeros(0, np.int32), np.zeros((0, 0), np.int16), np.zeros(0, np.int16))


def dearest_letters(worths: list[int]) -> np.ndarray:
    """Return a table that gives, for each set of letters, those of them that are worth most."""
    sets = np.arange(1 << len(worths))
    dearest = np.zeros(len(sets), np.uint16)
    for worth in sorted(set(worths)):  # dearer letters overwrite cheaper ones
        held = sets & sum(1 << letter for letter in range(len(worths)) if worths[letter] == worth)
        dearest[held != 0] = held[held != 0]
    return dearest


@jit
def _dearest_pairs(rules: Record, board: Record) -> int:
    """Return the places of the fully marked pairs that are worth most."""
    places = 0
    for letter in bits.each(rules.dearest[board.wholes]):
        places |= board.marks[letter]
    return places


@jit
def _perfect(rules: Record, tables: Any, sight: Sight) -> int:
    """Return the places of the best flips, from the solver's tables."""
    first, rank, best = tables
    board = sight.board
    decision = first[board_node(rules, board)] + rank[board.claimed, board.sticks[sight.seat]]
    decision = min(decision, len(best) - 1)  # a finished game's number lies just past the table
    places = 0
    for action in bits.each(best[decision]):
        places |= places_of(rules, board, action)
    return places


@tosses(COINS)
@jit
def choices(rules: Record, tables: Any, sight: Sight, rung: int, dice: int) -> int:
    """Return the set of places among which a rung picks its flip."""
    board = sight.board
    dark = wide(board.dark)
    if rung == PERFECT:
        return _perfect(rules, tables, sight)
    if rung == RANDOM or (rung == DABBLER and dice & 1):
        return legal(rules, board)
    if board.turned != NONE:
        partner = marked_partner(board)
        return partner if partner else dark
    # `reader` explores, and leaves marked pairs alone, while most dark sorts have a marked partner.
    explores = (rung == READER) & (2 * bits.count(board.halves) > bits.count(dark))
    if (board.wholes == 0) | explores:
        return dark
    return _dearest_pairs(rules, board) if rung == READER else wide(board.paired)
