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
BYTES_A_NODE = 250  # that a walk takes, with the numbering of its information states
SAMPLE = 1000  # nodes at each depth, from which a tree's size is estimated
CHANCE, OVER = -1, -4  # in place of a mover, as in OpenSpiel
EMPTY = -1  # the sequence of a seat that has not moved: the last place in a table by sequence

NODE = np.dtype(
    [
        ("mover", "i1"),
        ("action", "i4"),  # that led here
        ("first", "i4"),  # its children are the nodes from here, in the order of their actions
        ("children", "i4"),
        ("parent", "i4"),
        ("depth", "i4"),  # the seats' moves so far
        ("decision", "i4"),
        ("rows", "i4", 2),  # each seat's information state
        ("sequences", "i4", 2),  # each seat's last
        ("share", "f8"),  # chance's probability of the step to here
        ("reach", "f8"),  # the product of those from the root
        ("payoff", "f8"),  # player_0's
    ],
    align=True,
)
DECISION = np.dtype(
    [
        ("legal", "i8"),  # a set of actions
        ("node", "i4"),  # one at which it is faced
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


def _too_large(found: str) -> InputError:
    return InputError(f"the limit for a game's tree is {MAX_NODES:,} nodes, and this one has {found}")


def _estimated_nodes(root: State) -> int:
    """From an even sample of each depth. A tree that is far too large is refused."""
    level, weight, total, rng = [root], 1.0, 1.0, random.Random(0)
    while branches := [(state, action) for state in level for action in state.legal_actions()]:
        if (total := total + weight * len(branches)) > 2 * MAX_NODES:
            raise _too_large("far more")
        kept = rng.sample(branches, min(len(branches), SAMPLE))
        level, weight = [state.child(action) for state, action in kept], weight * len(branches) / len(kept)
    return min(round(total), MAX_NODES)


def walk(root: State, actions: int, rows_of: Callable[[Any, int], tuple[int, int]]) -> Tree:
    """`rows_of(state, mover)` numbers both seats' information states. No number may serve both seats."""
    with memory.needed(BYTES_A_NODE * _estimated_nodes(root), "its tree", "choose a smaller game"):
        return _walk(root, actions, rows_of)


def _walk(root: State, actions: int, rows_of: Callable[[Any, int], tuple[int, int]]) -> Tree:
    nodes = np.zeros(1, NODE)
    count = 1
    decisions: list[tuple[int, ...]] = []
    known: dict[int, tuple[int, Sequence[int], int]] = {}  # by row: its decision, legal actions and last sequence
    waiting = [(root, 0, 0, 0, 0, (EMPTY, EMPTY), 1.0, 1.0)]
    while waiting:
        state, node, parent, taken, depth, sequences, share, reach = waiting.pop()
        mover, first, decision, payoff = state.current_player(), count, 0, 0.0
        rows = (0, 0) if mover == CHANCE else rows_of(state, mover)
        if mover == OVER:
            payoff = state.returns()[0]
        elif mover == CHANCE:
            for action, prob in state.chance_outcomes():
                if prob > 0:
                    waiting.append((state.child(action), count, node, action, depth, sequences, prob, reach * prob))
                    count += 1
        else:
            legal, before = sorted(state.legal_actions()), sequences[mover]
            decision, *remembered = known.setdefault(rows[mover], (len(decisions), legal, before))
            if remembered != [legal, before]:
                raise InputError("it lacks perfect recall: a seat forgets what it saw or did, or what it may do")
            if decision == len(decisions):
                turn = 0 if before == EMPTY else decisions[before // actions][3] + 1
                decisions.append((_as_bits(legal), node, before, turn, mover))
            for action in legal:
                own = decision * actions + action
                after = (sequences[0], own) if mover else (own, sequences[1])
                waiting.append((state.child(action), count, node, action, depth + 1, after, 1.0, reach))
                count += 1
        if count > MAX_NODES:
            raise _too_large("more")
        if count == first and mover != OVER:
            raise InputError("it has an unfinished position from which nothing can follow")
        if count > len(nodes):
            nodes.resize(count + count // 8, refcheck=False)
        nodes[node] = mover, taken, first, count - first, parent, depth, decision, rows, sequences, share, reach, payoff
    if not decisions:
        raise InputError("no seat ever has a move in it")
    nodes.resize(count, refcheck=False)
    return Tree(nodes, np.array(decisions, DECISION))


def _as_bits(actions: Sequence[int]) -> int:
    return sum(1 << action if action < 63 else -(1 << 63) for action in actions)
