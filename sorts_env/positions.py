"""Numbering the positions of Sorts by what matters in them. Places carry no information, so they play no part.

A *node* is each letter's standing, the idle flag, and the turned sort. A *decision* is a node with the mover's stick.
Every flip leads to a node with a higher number, so one pass from the top solves the game.
"""

from typing import NamedTuple

import numpy as np

from duel_core import Record, bits, jit, wide
from sorts_env.board import NONE, claim, mark, set_opening, turn

CLAIMED = 3  # a letter's standing is this, or else how many of its sorts are marked


class Numbering(NamedTuple):
    """The tables that number decisions: `first[node] + rank[claimed letters, stick]`."""

    first: np.ndarray  # [node]: its first decision. A node that cannot occur has none
    rank: np.ndarray  # [claimed letters, stick]: the stick's place among those that the letters can make
    sticks: np.ndarray  # the inverse of `rank`
    counts: np.ndarray  # [claimed letters]: how many sticks they can make


def possible_sticks(worths: list[int]) -> list[int]:
    """Return, for each set of claimed letters, the bit set of the points that one player could hold."""
    sticks = [1]
    for worth in worths:
        sticks += [without | (without << worth) for without in sticks]
    return sticks


def count_decisions(worths: list[int]) -> int:
    """Return how many decisions `number` would number, without building its tables."""
    total = 0
    for claimed, sticks in enumerate(possible_sticks(worths)):
        unclaimed = len(worths) - claimed.bit_count()
        if unclaimed:
            first_flips = 3**unclaimed  # each letter has 0, 1 or 2 sorts marked
            second_flips = 4 * unclaimed * 3 ** (unclaimed - 1)  # over those standings, it can be turned in 4 ways
            total += 2 * (first_flips + second_flips) * sticks.bit_count()  # after an idle turn, or not
    return total


def number(worths: list[int]) -> Numbering:
    """Number every decision of a game with these worths."""
    pairs = len(worths)
    points = range(sum(worths) + 1)
    possible = [[stick for stick in points if bits.has(sticks, stick)] for sticks in possible_sticks(worths)]
    counts = np.array([len(row) for row in possible], np.int32)
    rank = np.zeros((len(possible), len(points)), np.int16)
    sticks = np.zeros((len(possible), counts.max()), np.int16)
    for claimed, row in enumerate(possible):
        rank[claimed, row] = range(len(row))
        sticks[claimed, : len(row)] = row

    # Each letter's standing has a bit in `high` and one in `low`. The axes of `decisions` are those of `node_of`.
    high, low = np.divmod(np.arange(4**pairs, dtype=np.int32), 2**pairs)
    letters = np.arange(pairs, dtype=np.int32)
    decisions = np.zeros((4**pairs, 2, 2 * pairs + 1), np.int32)
    decisions[:, :, 0] = ((high & low) != 2**pairs - 1)[:, None]  # a first flip is due, unless all are claimed
    decisions[:, :, 1::2] = ((high ^ low)[:, None] >> letters & 1)[:, None]  # the letter has a marked sort to turn
    decisions[:, :, 2::2] = (~high[:, None] >> letters & 1)[:, None]  # the letter has a dark sort to turn
    decisions *= counts[high & low, None, None]
    first = np.concatenate([np.zeros(1, np.int32), decisions.cumsum(dtype=np.int32)])
    return Numbering(first, rank, sticks, counts)


@jit
def node_of(pairs: int, halves: int, wholes: int, claimed: int, after_idle: int, turned: int) -> int:
    """Return a node's number, from its sets of letters. This also runs on arrays.

    `turned` is 0 if no sort is turned, and otherwise 1 + 2 × its letter, plus 1 if it was dark.
    """
    standings = ((wholes | claimed) << pairs) | halves | claimed
    return (standings * 2 + after_idle) * (2 * pairs + 1) + turned


@jit
def board_node(rules: Record, board: Record) -> int:
    """Return the number of a board's node."""
    turned = 0 if board.turned == NONE else 1 + 2 * board.letter + board.turned_dark
    return node_of(rules.pairs, wide(board.halves), wide(board.wholes), wide(board.claimed), board.after_idle, turned)


@jit
def pose(rules: Record, state: Record, node: int, stick: int) -> None:
    """Set up a node with player_0 to move, holding `stick`. Letter n lies at places 2n and 2n + 1."""
    board = state.board
    pairs = wide(rules.pairs)
    rest, turned = divmod(node, 2 * pairs + 1)
    standings = rest >> 1
    set_opening(board, pairs)
    board.after_idle = rest & 1
    claimed_points = 0
    for letter in range(pairs):
        standing = 2 * bits.has(standings, pairs + letter) + bits.has(standings, letter)
        state.deal[2 * letter] = state.deal[2 * letter + 1] = letter
        if standing == CLAIMED:
            claim(board, 2 * letter, 2 * letter + 1, letter)
            claimed_points += rules.worths[letter]
        else:
            for place in range(2 * letter, 2 * letter + standing):
                mark(board, place, letter)
    board.sticks[0] = stick
    board.sticks[1] = claimed_points - stick
    if turned:
        turn(board, turned - 1, (turned - 1) // 2)
