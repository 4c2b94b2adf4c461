"""Stepping a game through its `Chance`, one node at a time. Exact grading and OpenSpiel's adapter both step here."""

from typing import NamedTuple

import numpy as np

from duel_core.chance import Chance
from duel_core.compiled import loops
from duel_core.compiled.functions import bound
from duel_core.tree.walk import BOTH, CHANCE, OVER

_PLAYERS = (OVER, 0, 1, BOTH)  # by a board's `movers`


class Node(NamedTuple):
    """A point in a game at which chance or the seats choose, or at which it is over."""

    position: bytes  # the game's state record
    player: int  # a seat, CHANCE, BOTH or OVER
    outcomes: tuple[tuple[int, float], ...] = ()  # at a chance node: each outcome, with its probability
    pending: tuple[int, int] | None = None  # at a chance node: any seat and move that are played once it has chosen


class Stepper:
    """Leads from a game's nodes to their children. Where both seats move, it plays one move and then the other."""

    def __init__(self, chance: Chance) -> None:
        self.chance = chance
        self.game = chance.game
        self._play = bound(loops.play, self.game.functions)
        self.root = self._before_choice(self.game.opening())

    def states(self, position: bytes) -> np.ndarray:
        """A node's position as a new array of one state."""
        return np.frombuffer(bytearray(position), self.game.state_dtype)

    def after_move(self, node: Node, seat: int, move: int) -> Node:
        """The node to which a seat's legal move leads. Chance may have to choose before the move is played."""
        states = self.states(node.position)
        if not self.chance.simultaneous:
            outcomes = self.chance.odds(states[0]["board"], move)
            if outcomes:
                return Node(node.position, CHANCE, tuple(outcomes), (seat, move))
        self._play(self.game.rules, states, seat, move)
        return _at_choice(states) if node.player == BOTH else self._before_choice(states)

    def after_outcome(self, node: Node, outcome: int) -> Node:
        """The node to which one of a chance node's outcomes leads."""
        states = self.states(node.position)
        if node.pending is None:
            self.chance.settle(states[0], None, outcome)
            return _at_choice(states)
        seat, move = node.pending
        self.chance.settle(states[0], move, outcome)
        self._play(self.game.rules, states, seat, move)
        return self._before_choice(states)

    def _before_choice(self, states: np.ndarray) -> Node:
        """The node at a new position: chance's, if it has something to decide before the seats choose."""
        board = states[0]["board"]
        outcomes = self.chance.odds(board, None) if board["movers"] else []
        return Node(states.tobytes(), CHANCE, tuple(outcomes)) if outcomes else _at_choice(states)


def _at_choice(states: np.ndarray) -> Node:
    """The node at which this position's movers choose, or the game is over."""
    return Node(states.tobytes(), _PLAYERS[states[0]["board"]["movers"]])
