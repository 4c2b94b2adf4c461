"""The scripted players of Sorts. Each names the places among which it picks evenly."""

from typing import Any

import numpy as np

from duel_core.compiled import bits
from duel_core.compiled.functions import Sight, tosses
from duel_core.compiled.jit import Record, compiled, wide
from sorts_env.board import NONE, marked_partner
from sorts_env.observation import places_of
from sorts_env.positions import board_node
from sorts_env.rules import legal

RUNGS = ("random", "dabbler", "grabber", "reader", "perfect")
RANDOM, DABBLER, GRABBER, READER, PERFECT = range(5)
COINS = 1  # a rung looks at this many of the dice's bits

# `Numbering.first`, `Numbering.rank` and the best `letters` actions at each decision, once `perfect` is asked for.
NO_TABLES = (np.zeros(0, np.int32), np.zeros((0, 0), np.int16), np.zeros(0, np.int16))


def dearest_letters(worths: list[int]) -> np.ndarray:
    """For each set of letters, those of them that are worth most."""
    sets, dearest = np.arange(1 << len(worths)), np.zeros(1 << len(worths), np.uint16)
    for worth in sorted(set(worths)):
        held = sets & sum(1 << letter for letter, each in enumerate(worths) if each == worth)
        dearest[held != 0] = held[held != 0]
    return dearest


@compiled
def _dearest_pairs(rules: Record, board: Record) -> int:
    places = 0
    for letter in bits.each(rules.dearest[board.wholes]):
        places |= board.marks[letter]
    return places


@compiled
def _perfect(rules: Record, tables: Any, sight: Sight) -> int:
    first, rank, best = tables
    board = sight.board
    actions = wide(
        best[min(first[board_node(rules, board)] + rank[board.claimed, board.sticks[sight.seat]], len(best) - 1)]
    )
    places = 0
    for action in bits.each(actions):
        places |= places_of(rules, board, action)
    return places


@tosses(COINS)
@compiled
def choices(rules: Record, tables: Any, sight: Sight, rung: int, dice: int) -> int:
    board = sight.board
    dark = wide(board.dark)
    if rung == PERFECT:
        return _perfect(rules, tables, sight)
    if rung == RANDOM or (rung == DABBLER and dice & 1):
        return legal(rules, board)
    if board.turned != NONE:
        partner = marked_partner(board)
        return partner if partner else dark
    explores = (rung == READER) & (2 * bits.count(board.halves) > bits.count(dark))
    if (board.wholes == 0) | explores:
        return dark
    return _dearest_pairs(rules, board) if rung == READER else wide(board.paired)
