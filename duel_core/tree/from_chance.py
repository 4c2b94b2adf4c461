"""Exact grading for a game that has a `Chance`, and no solver.

A responder's information state is what an agent with memory has in the envs: its observation and action at each of its
moves so far, and its observation now. The rules are asked about each position once, however many histories lead to it.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from duel_core.chance import Chance
from duel_core.compiled import loops
from duel_core.compiled.kernels import bound
from duel_core.io.inputs import InputError
from duel_core.solution import Solver
from duel_core.tree.grader import TreeGrader
from duel_core.tree.walk import CHANCE, OVER, walk
from duel_core.view import observe

if TYPE_CHECKING:
    from duel_core.game import Game


class Position:
    """A state, with any `move` that waits for chance. It is `settled` if chance has had its say before the movers'."""

    def __init__(self, positions: "Positions", record: bytes, settled: bool, move: int | None) -> None:
        game, chance = positions.game, positions.chance
        self.positions, self.record, self.move = positions, record, move
        self.after: dict[int, Position] = {}
        states = self.states()
        self.movers = movers = int(states[0]["board"]["movers"])
        self.seat = int(movers == 0b10)  # where both are due, seat 0 goes first
        self.odds = chance.odds(states[0]["board"], move) if movers and not settled else []
        self.mover = CHANCE if self.odds else self.seat if movers else OVER
        self.payoff = 0.0 if movers else float(game.payoffs(states)[0])
        self.actions, self.seen = [outcome for outcome, _ in self.odds], 0
        if self.mover == self.seat:
            names = dict.fromkeys((None, chance.recalled))
            shown = [observe(game, states, np.array([self.seat]), game.encoding(name)) for name in names]
            self.actions = np.flatnonzero(shown[0][1]).tolist()
            seen = self.seat, *(part.tobytes() for parts in shown for part in parts)
            self.seen = positions.sights.setdefault(seen, len(positions.sights))

    def states(self) -> np.ndarray:
        return np.frombuffer(bytearray(self.record), self.positions.game.state_dtype)

    def child(self, action: int) -> "Position":
        if action not in self.after:
            self.after[action] = self.positions.at(*self._step(action))
        return self.after[action]

    def _step(self, action: int) -> tuple[bytes, bool, int | None]:
        game, chance, states, move = self.positions.game, self.positions.chance, self.states(), self.move
        if self.mover == CHANCE:
            chance.settle(states[0], move, action)
        elif not chance.simultaneous and chance.odds(states[0]["board"], action):
            return self.record, False, action
        else:
            move = action
        if move is not None:
            bound(loops.play, game.functions)(game.rules, states, self.seat, move)
        return states.tobytes(), move is None or self.movers == 0b11, None


class Positions:
    def __init__(self, game: "Game", chance: Chance) -> None:
        self.game, self.chance = game, chance
        self.sights: dict[tuple[object, ...], int] = {}  # a number for each thing that a mover can be shown
        self.rows: dict[tuple[object, int], int] = {}  # and for each information state
        self.examples: list[bytes] = []  # a state for each of those
        self.at = cache(lambda *key: Position(self, *key))


class History(NamedTuple):
    """A `walk.State`."""

    position: Position
    pasts: tuple[object, object]  # each seat's last information state, and its action there

    def current_player(self) -> int:
        return self.position.mover

    def legal_actions(self) -> Sequence[int]:
        return self.position.actions

    def chance_outcomes(self) -> Sequence[tuple[int, float]]:
        return self.position.odds

    def returns(self) -> Sequence[float]:
        return self.position.payoff, -self.position.payoff

    def child(self, action: int) -> "History":
        position, pasts = self
        if position.mover != CHANCE:
            own = self.row(), action
            pasts = (pasts[0], own) if position.mover else (own, pasts[1])
        return History(position.child(action), pasts)

    def row(self) -> int:
        """The number of the mover's information state."""
        position, positions = self.position, self.position.positions
        row = positions.rows.setdefault((self.pasts[position.mover], position.seen), len(positions.rows))
        if row == len(positions.examples):
            positions.examples.append(position.record)
        return row


@lru_cache(maxsize=4)
def _grader(game: "Game", chance: type[Chance]) -> TreeGrader | str:
    """Or why there is none."""
    positions = Positions(game, chance(game))
    root = History(positions.at(game.opening().tobytes(), False, None), (None, None))
    try:
        tree = walk(root, game.encoding().actions, lambda state, mover: (0, 0) if mover == OVER else (state.row(),) * 2)
    except InputError as error:
        return str(error)
    examples = np.frombuffer(b"".join(positions.examples), game.state_dtype)
    return TreeGrader(game, tree, examples[tree.nodes["rows"][tree.decisions["node"], 0]])


class ChanceSolver(Solver):
    """The solver of a game that has none of its own. It grades, if the game has a `Chance`, and does not solve."""

    def _grader(self) -> TreeGrader | str:
        chance = Chance.of(self.game)
        return f"{self.game.name} has no solver, and no Chance" if chance is None else _grader(self.game, chance)

    def why_ungradable(self) -> str | None:
        return found if isinstance(found := self._grader(), str) else None

    def grader(self) -> TreeGrader:
        if isinstance(found := self._grader(), str):
            raise InputError(found)
        return found
