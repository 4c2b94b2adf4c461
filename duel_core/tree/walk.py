"""Walking a game's tree, once, into arrays.

A *decision* is an information state at which a seat must move. A *sequence* is a decision and an action there, numbered
`decision * actions + action`. With perfect recall, a seat's last sequence stands for all that it has seen and done.
"""

import random
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from duel_core.io import memory
from duel_core.io.inputs import InputError

MAX_NODES = 4_000_000
BYTES_A_NODE = 250  # the memory that a walk takes, with the numbering of its information states
SAMPLE = 1000  # nodes at each depth, from which a tree's size is estimated
CHANCE, BOTH, OVER = -1, -2, -4  # in place of a mover, as in OpenSpiel
EMPTY = -1  # the sequence of a seat that has not moved: the last place in a table by sequence

NODE = np.dtype(
    [
        ("mover", "i1"),
        ("action", "i4"),  # the action that led here
        ("first", "i4"),  # its children are the nodes from here, in the order of their actions
        ("children", "i4"),
        ("parent", "i4"),
        ("depth", "i4"),  # the seats' moves so far
        ("decision", "i4"),
        ("rows", "i4", 2),  # each seat's information state
        ("sequences", "i4", 2),  # each seat's last sequence
        ("share", "f8"),  # chance's probability of the step to here
        ("reach", "f8"),  # the product of those from the root
        ("payoff", "f8"),  # player_0's
    ],
    align=True,
)
DECISION = np.dtype(
    [
        ("legal", "i8"),  # a set of actions
        ("node", "i4"),  # a node at which it is faced
        ("before", "i4"),  # its seat's last sequence, which is of an earlier decision
        ("turn", "i4"),  # its seat's moves so far
        ("seat", "i4"),
    ],
    align=True,
)


class State(Protocol):
    """What the walk asks of a state. These are the methods of OpenSpiel's."""

    def current_player(self) -> int: ...
    def legal_actions(self) -> Sequence[int]: ...
    def chance_outcomes(self) -> Sequence[tuple[int, float]]: ...
    def child(self, action: int) -> "State": ...
    def returns(self) -> Sequence[float]: ...


class Tree(NamedTuple):
    nodes: np.ndarray  # the root is the first
    decisions: np.ndarray


def _too_large(excess: str) -> InputError:
    return InputError(f"the limit for a game's tree is {MAX_NODES:,} nodes, and this one has {excess}")


def _estimated_nodes(root: State) -> int:
    """The size of a tree, estimated from an even sample of each depth. One that is far too large is refused."""
    rng = random.Random(0)
    level = [root]
    weight = 1.0  # how many nodes each one in `level` stands for
    total = 1.0
    while branches := [(state, action) for state in level for action in state.legal_actions()]:
        total += weight * len(branches)
        if total > 2 * MAX_NODES:
            raise _too_large("far more")
        sample = rng.sample(branches, min(len(branches), SAMPLE))
        level = [state.child(action) for state, action in sample]
        weight = weight * len(branches) / len(sample)
    return min(round(total), MAX_NODES)


def walk(root: State, actions: int, rows_of: Callable[[Any, int], tuple[int, int]]) -> Tree:
    """The tree below `root`, in a game with so many actions. Raises `InputError` if it is too large.

    `rows_of(state, mover)` numbers both seats' information states. No number may serve both seats.
    """
    with memory.needed(BYTES_A_NODE * _estimated_nodes(root), "its tree", "choose a smaller game"):
        return _walk(root, actions, rows_of)


class _Decisions:
    """Numbers the decisions as a walk meets them, and checks that the seats have perfect recall."""

    def __init__(self, actions: int) -> None:
        self.actions = actions
        self.records: list[tuple[int, ...]] = []  # with the fields of DECISION
        self.by_row: dict[int, tuple[int, list[int], int]] = {}  # the decision, its legal actions, the last sequence

    def number(self, row: int, node: int, seat: int, legal: list[int], before: int) -> int:
        """The decision in information state `row`, to which the seat has come by the sequence `before`."""
        decision, first_legal, first_before = self.by_row.setdefault(row, (len(self.records), legal, before))
        if first_legal != legal or first_before != before:
            raise InputError("it lacks perfect recall: a seat forgets what it saw or did, or what it may do")
        if decision == len(self.records):
            last_turn = -1 if before == EMPTY else self.records[before // self.actions][3]
            self.records.append((_as_bits(legal), node, before, last_turn + 1, seat))
        return decision


def _walk(root: State, actions: int, rows_of: Callable[[Any, int], tuple[int, int]]) -> Tree:
    """Visit every node, depth first. A node's children get the next free numbers, and are written when visited."""
    nodes = np.zeros(1, NODE)
    count = 1
    decisions = _Decisions(actions)
    stack = [(root, 0, 0, 0, 0, (EMPTY, EMPTY), 1.0, 1.0)]
    while stack:
        state, node, parent, taken, depth, sequences, share, reach = stack.pop()
        mover = state.current_player()
        rows = (0, 0) if mover == CHANCE else rows_of(state, mover)
        first = count
        decision = 0
        payoff = 0.0
        if mover == OVER:
            payoff = state.returns()[0]
        elif mover == CHANCE:
            for action, prob in state.chance_outcomes():
                if prob > 0:
                    stack.append((state.child(action), count, node, action, depth, sequences, prob, reach * prob))
                    count += 1
        else:
            legal = sorted(state.legal_actions())
            decision = decisions.number(rows[mover], node, mover, legal, sequences[mover])
            for action in legal:
                own = decision * actions + action
                after = (sequences[0], own) if mover else (own, sequences[1])
                stack.append((state.child(action), count, node, action, depth + 1, after, 1.0, reach))
                count += 1
        if count > MAX_NODES:
            raise _too_large("more")
        if count == first and mover != OVER:
            raise InputError("it has an unfinished position from which nothing can follow")
        if count > len(nodes):
            nodes.resize(count + count // 8, refcheck=False)
        nodes[node] = mover, taken, first, count - first, parent, depth, decision, rows, sequences, share, reach, payoff
    if not decisions.records:
        raise InputError("no seat ever has a move in it")
    nodes.resize(count, refcheck=False)
    return Tree(nodes, np.array(decisions.records, DECISION))


def _as_bits(actions: Sequence[int]) -> int:
    """A set of actions as the bits of an int64, in which action 63 is the sign."""
    return sum(1 << action if action < 63 else -(1 << 63) for action in actions)
