"""Exact grading for a game that has a `Chance`, and no solver.

A responder's information state is what an agent with memory has in the envs: its observation and action at each of its
moves so far, and its observation now. The rules are asked about each position once, however many histories lead to it.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from duel_core.chance import Chance
from duel_core.io.inputs import InputError
from duel_core.solution import Solver
from duel_core.tree.grader import TreeGrader
from duel_core.tree.steps import Node, Stepper
from duel_core.tree.walk import BOTH, CHANCE, OVER, walk
from duel_core.view import observe

if TYPE_CHECKING:
    from duel_core.game import Game


class Position:
    """A node, with all that the rules say of it. Every history that leads to the node shares one."""

    def __init__(self, graph: "Graph", node: Node) -> None:
        game = graph.stepper.game
        states = graph.stepper.states(node.position)
        self.graph = graph
        self.node = node
        self.mover = 0 if node.player == BOTH else node.player
        self.children: dict[int, Position] = {}
        self.payoff = float(game.payoffs(states)[0]) if self.mover == OVER else 0.0
        self.actions = [outcome for outcome, _ in node.outcomes]
        if self.mover in (0, 1):
            names = dict.fromkeys((None, graph.stepper.chance.recalled))
            shown = [observe(game, states, np.array([self.mover]), game.encoding(name)) for name in names]
            mask = shown[0][1]
            self.actions = np.flatnonzero(mask).tolist()
            key = self.mover, *(array.tobytes() for arrays in shown for array in arrays)
            self.observation = graph.observations.setdefault(key, len(graph.observations))

    def child(self, action: int) -> "Position":
        """The position after the mover's action, or after chance's outcome."""
        if action not in self.children:
            if self.mover == CHANCE:
                node = self.graph.stepper.after_outcome(self.node, action)
            else:
                node = self.graph.stepper.after_move(self.node, self.mover, action)
            self.children[action] = self.graph.position_at(node)
        return self.children[action]


class Graph:
    """The positions of one game, and the numbers of what its movers know, as far as a walk has met them."""

    def __init__(self, chance: Chance) -> None:
        self.stepper = Stepper(chance)
        self.position_at = cache(lambda node: Position(self, node))
        self.observations: dict[tuple[object, ...], int] = {}  # a number for each thing that a mover can be shown
        self.information_states: dict[tuple[object, int], int] = {}  # a number for each, by its past and observation
        self.examples: list[bytes] = []  # a state record for each information state


class History(NamedTuple):
    """A position and the way to it, with the methods that `walk` asks of a state."""

    position: Position
    pasts: tuple[object, object]  # each seat's last information state, and its action there

    def current_player(self) -> int:
        return self.position.mover

    def legal_actions(self) -> Sequence[int]:
        return self.position.actions

    def chance_outcomes(self) -> Sequence[tuple[int, float]]:
        return self.position.node.outcomes

    def returns(self) -> Sequence[float]:
        return self.position.payoff, -self.position.payoff

    def child(self, action: int) -> "History":
        position, pasts = self
        if position.mover != CHANCE:
            own = self.information_state(), action
            pasts = (pasts[0], own) if position.mover else (own, pasts[1])
        return History(position.child(action), pasts)

    def information_state(self) -> int:
        """The number of the mover's information state. A new one gets the next number."""
        position = self.position
        graph = position.graph
        key = self.pasts[position.mover], position.observation
        number = graph.information_states.setdefault(key, len(graph.examples))
        if number == len(graph.examples):
            graph.examples.append(position.node.position)
        return number


def _information_states(history: History, mover: int) -> tuple[int, int]:
    """The walk asks for both seats' information states, but grading reads only the mover's. That stands for both."""
    number = 0 if mover == OVER else history.information_state()
    return number, number


@lru_cache(maxsize=4)
def _grader(game: "Game", chance: type[Chance]) -> TreeGrader | str:
    """The grader of the game's tree, or the reason why there is none."""
    graph = Graph(chance(game))
    root = History(graph.position_at(graph.stepper.root), (None, None))
    try:
        tree = walk(root, game.encoding().actions, _information_states)
    except InputError as error:
        return str(error)
    examples = np.frombuffer(b"".join(graph.examples), game.state_dtype)
    return TreeGrader(game, tree, examples[tree.nodes["rows"][tree.decisions["node"], 0]])


class ChanceSolver(Solver):
    """The solver of a game that has none of its own. It grades, if the game has a `Chance`, and does not solve."""

    def why_ungradable(self) -> str | None:
        grader = self._grader_or_reason()
        return grader if isinstance(grader, str) else None

    def grader(self) -> TreeGrader:
        grader = self._grader_or_reason()
        if isinstance(grader, str):
            raise InputError(grader)
        return grader

    def _grader_or_reason(self) -> TreeGrader | str:
        chance = Chance.of(self.game)
        if chance is None:
            return f"{self.game.name} has no solver, and no Chance"
        return _grader(self.game, chance)
