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
        ticket = rng.fraction(rng.bits(state.key, wide(state.draws)))
        state.draws += 1
        node, last = wide(rules.nodes[node].first), wide(rules.nodes[node].first) + rules.nodes[node].children - 1
        while node < last and ticket >= rules.nodes[node].share:
            ticket -= rules.nodes[node].share
            node += 1
    at, board = rules.nodes[node], state.board
    state.node, state.rows[0], state.rows[1], board.payoff = node, at.rows[0], at.rows[1], at.payoff
    if at.mover >= 0:
        board.movers, board.winner = 1 << at.mover, NOBODY
        board.turn = max(board.turn, rules.decisions[at.decision].turn)
    else:
        board.movers, board.winner = 0, SHARED if at.payoff == 0 else wide(at.payoff < 0)


@kernel
def place(rules: tuple[Rules], states: ndarray, nodes: ndarray) -> None:
    """Begin each state at its node."""
    for index in range(len(states)):
        state = states[index]
        _arrive(rules[0], state, wide(nodes[index]))
        state.start, state.draws = state.node, 0


@compiled
def _draw_member(rules: Rules, row: int, key: int) -> int:
    """One of the nodes that a row stands for, each as likely as chance makes it."""
    total, chosen = 0.0, 0
    for index in range(rules.first_member[row], rules.first_member[row + 1]):
        node = wide(rules.members[index])
        total += rules.nodes[node].reach
        if rng.fraction(rng.bits(key, index)) * total < rules.nodes[node].reach:
            chosen = node
    return chosen


@compiled
def deal(rules: Rules, state: Record, key: int) -> None:
    state.key, state.draws = key, 0
    _arrive(rules, state, 0 if state.posed == NO_ROW else _draw_member(rules, wide(state.posed), key))
    state.start, state.draws, state.key = state.node, 0, rng.mix(~key) & MAX_KEY


@compiled
def play(rules: Rules, state: Record, seat: int, move: int) -> None:
    lower = rules.legal[state.rows[seat]] & ~(-1 << move)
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
    """The tables are the decision of each row, and the cumulative mix of `perfect` at each decision."""
    if rung == RANDOM:
        return rules.legal[sight.secret]
    cumulative, action = tables[1][tables[0][sight.secret]], 0
    for index in range(len(cumulative)):
        action += cumulative[index] <= rng.fraction(dice)
    return 1 << action


@compiled
def _fingerprint(tensor: ndarray) -> int:
    found = 0
    for index in range(len(tensor)):
        found = rng.bits(found, wide(min(max(-1e15, float(tensor[index]) * 65536.0), 1e15)))
    return found


@kernel
def fingerprints(pieces: ndarray, tensors: ndarray, room: ndarray, out: ndarray) -> None:
    for row in range(len(tensors)):
        _join(pieces, tensors[row], room)
        out[row] = _fingerprint(room)


@compiled
def recall(rules: Rules, observation: ndarray, encoding: int, state: Record) -> int:
    wanted, low, high = _fingerprint(observation), 0, len(rules.prints) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rules.prints[middle] < wanted else (low, middle)
    row = rules.by_print[low]
    _arrive(rules, state, wide(rules.members[rules.first_member[row]]))
    state.start, state.posed = state.node, row
    return wide(rules.seats[row])


FUNCTIONS = Functions(deal, play, allowed, same_number, observe, rung, secret, recall=recall, key=key, payoff=payoff)
