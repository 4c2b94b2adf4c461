"""The rules of any tabulated game. They are compiled once, for all such games.

A seat's secret is its *row*: the number of its information state, by which all that it sees and may do is looked up.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from duel_core.compiled import bits, rng
from duel_core.compiled.functions import BOARD_FIELDS, NOBODY, SHARED, Functions, Sight, same_number, tosses
from duel_core.compiled.jit import Record, compiled, kernel, wide
from duel_core.tree.walk import CHANCE

RUNGS = ("random", "perfect")
RANDOM = 0
NO_ROW = -1
PIECE = 32  # numbers in a piece of a tensor
MAX_KEY = 2**53 - 1  # which JSON holds exactly

BOARD = np.dtype([*BOARD_FIELDS, ("turn", "i4"), ("payoff", "f8")], align=True)  # `turn`: a mover's most moves yet
STATE = np.dtype(
    [
        ("board", BOARD),
        ("node", "i4"),
        ("start", "i4"),  # the node at which play began
        ("rows", "i4", 2),
        ("posed", "i4"),  # the row that a deal must keep to, if any
        ("draws", "i4"),  # chance's, since the start
        ("key", "i8"),  # from which those are made
    ],
    align=True,
)


class Rules(NamedTuple):
    """A game's tables. Each tensor is cut into pieces, and each distinct piece is kept once."""

    nodes: ndarray
    decisions: ndarray
    pieces: ndarray  # [piece, place]: the distinct pieces of the tensors
    tensors: ndarray  # [row, part]: the piece there
    legal: ndarray  # [row]: no action, unless its seat is to move
    seats: ndarray  # [row]
    members: ndarray  # the nodes of each row in turn
    first_member: ndarray  # [row], and one more
    prints: ndarray  # the tensors' fingerprints, in order. Among equals, a mover's is first
    by_print: ndarray  # the row of each


@compiled
def _arrive(rules: Rules, state: Record, node: int) -> None:
    """Go to a node, and on from there for as long as chance decides."""
    while rules.nodes[node].mover == CHANCE:
        sample = rng.fraction(rng.bits(state.key, wide(state.draws)))
        state.draws += 1
        last = wide(rules.nodes[node].first) + rules.nodes[node].children - 1
        node = wide(rules.nodes[node].first)
        while node < last and sample >= rules.nodes[node].share:
            sample -= rules.nodes[node].share
            node += 1
    here = rules.nodes[node]
    board = state.board
    state.node = node
    state.rows[0] = here.rows[0]
    state.rows[1] = here.rows[1]
    board.payoff = here.payoff
    if here.mover >= 0:
        board.movers = 1 << here.mover
        board.winner = NOBODY
        board.turn = max(board.turn, rules.decisions[here.decision].turn)
    else:
        board.movers = 0
        board.winner = SHARED if here.payoff == 0 else wide(here.payoff < 0)


@kernel
def place(rules: tuple[Rules], states: ndarray, nodes: ndarray) -> None:
    """Begin each state at its node."""
    for index in range(len(states)):
        state = states[index]
        _arrive(rules[0], state, wide(nodes[index]))
        state.start = state.node
        state.draws = 0


@compiled
def _draw_member(rules: Rules, row: int, key: int) -> int:
    """Draw one of the nodes that a row stands for, each as likely as chance makes it, by reservoir sampling."""
    total = 0.0
    chosen = 0
    for index in range(rules.first_member[row], rules.first_member[row + 1]):
        node = wide(rules.members[index])
        total += rules.nodes[node].reach
        if rng.fraction(rng.bits(key, index)) * total < rules.nodes[node].reach:
            chosen = node
    return chosen


@compiled
def deal(rules: Rules, state: Record, key: int) -> None:
    """Begin at the root, or at a node of the posed row. Chance's later draws get a key of their own."""
    state.key = key
    state.draws = 0
    _arrive(rules, state, 0 if state.posed == NO_ROW else _draw_member(rules, wide(state.posed), key))
    state.start = state.node
    state.draws = 0
    state.key = rng.mix(~key) & MAX_KEY


@compiled
def play(rules: Rules, state: Record, seat: int, move: int) -> None:
    """Go to the move's child. A node's children are in the order of its legal actions."""
    lower = rules.legal[state.rows[seat]] & ~(-1 << move)  # the legal actions below this one
    _arrive(rules, state, rules.nodes[state.node].first + wide(bits.count(lower)))


@compiled
def secret(state: Record, seat: int) -> int:
    return wide(state.rows[seat])


@compiled
def payoff(rules: Rules, board: Record) -> float:
    return board.payoff


@compiled
def allowed(rules: Rules, sight: Sight, encoding: int) -> int:
    return rules.legal[sight.secret]


@compiled
def _join(pieces: ndarray, tensor: ndarray, out: ndarray) -> None:
    """Write a tensor, given as the numbers of its pieces, to `out`."""
    for part in range(len(tensor)):
        piece = pieces[tensor[part]]
        rest = out[part * PIECE :]
        for place in range(min(PIECE, len(rest))):
            rest[place] = piece[place]


@compiled
def observe(rules: Rules, sight: Sight, encoding: int, out: ndarray) -> None:
    _join(rules.pieces, rules.tensors[sight.secret], out)


@compiled
def key(rules: Rules, sight: Sight, encoding: int) -> int:
    return sight.secret


@tosses(0)
@compiled
def rung(rules: Rules, tables: Any, sight: Sight, rung: int, dice: int) -> int:
    """The moves of `random`, or one drawn for `perfect`, from its cumulative probabilities at the row's decision."""
    if rung == RANDOM:
        return rules.legal[sight.secret]
    decision_of_row, cumulative_probs = tables
    cumulative = cumulative_probs[decision_of_row[sight.secret]]
    action = 0
    for index in range(len(cumulative)):
        action += cumulative[index] <= rng.fraction(dice)
    return 1 << action


@compiled
def _fingerprint(tensor: ndarray) -> int:
    """A 64-bit hash of a tensor, whose numbers count in fixed point."""
    digest = 0
    for index in range(len(tensor)):
        digest = rng.bits(digest, wide(min(max(-1e15, float(tensor[index]) * 65536.0), 1e15)))
    return digest


@kernel
def fingerprints(pieces: ndarray, tensors: ndarray, scratch: ndarray, out: ndarray) -> None:
    """Write the fingerprint of each row's tensor to `out`. `scratch` has the size of a tensor."""
    for row in range(len(tensors)):
        _join(pieces, tensors[row], scratch)
        out[row] = _fingerprint(scratch)


@compiled
def recall(rules: Rules, observation: ndarray, encoding: int, state: Record) -> int:
    """Find the observation's row, by a binary search of the fingerprints, and put the state at its first node."""
    wanted = _fingerprint(observation)
    low, high = 0, len(rules.prints) - 1
    while low < high:
        middle = (low + high) // 2
        if rules.prints[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    row = rules.by_print[low]
    _arrive(rules, state, wide(rules.members[rules.first_member[row]]))
    state.start = state.node
    state.posed = row
    return wide(rules.seats[row])


FUNCTIONS = Functions(deal, play, allowed, same_number, observe, rung, secret, recall=recall, key=key, payoff=payoff)
