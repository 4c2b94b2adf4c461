"""What exact grading needs of a game. A `Solution` adds perfect play.

A *decision* is one thing that an agent can be asked when it has to move: an information state. A *strategy* gives the
probabilities of the legal actions at each. By default, decisions are numbered from 0 and a strategy is a table by
[decision, action], but a grader may hold both in arrays of its own design. Callers only slice an array of decisions,
and hand both kinds back to the grader. Returns are in the game's own units, averaged over both seats.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from duel_core.io.cache import Arrays, cached
from duel_core.io.inputs import InputError
from duel_core.translation import rung_probs
from duel_core.view import Encoding, observe

if TYPE_CHECKING:
    from duel_core.game import Game

Strategy = np.ndarray

# The names of the samples of a game's variants that `Solver.splits` offers.
OWN = "own"  # of those that the game draws
TRAINING = "training"  # of those on which an agent is trained in this game
HELD_OUT = "held_out"  # of those on which no agent is trained


class Grader(ABC):
    """Exact returns and best responses in one game."""

    game: "Game"
    encoding: Encoding  # the encoding whose observations can be enumerated
    other_encodings: tuple[str, ...] = ()  # more with the same actions, whose observation a decision also fixes
    reward: str = "outcome"  # in which its returns are counted
    decisions: int  # how many there are
    blends = False  # whether the grader has `blend`
    caches_rungs = True  # whether the rungs' exploitabilities are kept on disk
    stores_actions = False  # whether `store` takes actions for a pure strategy, in place of probabilities

    @abstractmethod
    def states(self, decisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A state for each decision, and the seat that faces it there."""

    @abstractmethod
    def duel(self, strategy: Strategy, rival: Strategy) -> float:
        """The strategy's expected return against the rival."""

    @abstractmethod
    def respond(self, strategy: Strategy) -> tuple[float, np.ndarray]:
        """A best response's expected return, and its action at each decision."""

    def prepare(self, strategy: Strategy) -> Any:
        """What `duel` and `respond` may be given in place of their first strategy, to share their work on it."""
        return strategy

    def locate(self, observations: np.ndarray) -> np.ndarray:
        """For each of these movers' observations, the index of its decision in the actions that `respond` returns."""
        raise InputError(f"{self.game.why_unsolvable()}, so its best responses cannot be played")

    def blend(self, members: Iterable[tuple[Strategy, float]]) -> Strategy:
        """The one strategy that plays as a weighted draw among these does. It exists where decisions recall all."""
        raise NotImplementedError

    def rung_exploitabilities(self) -> dict[str, float]:
        """The exploitability of each rung, by name."""
        rungs = self.game.playable_rungs()

        def compute() -> Arrays:
            return {"all": np.array([self.respond(self.rung(name))[0] for name in rungs])}

        arrays = cached(self.game, f"{self.reward} rungs", compute) if self.caches_rungs else compute()
        return dict(zip(rungs, arrays["all"].tolist(), strict=True))

    # The rest suits numbered decisions, and strategies that are tables of probabilities.

    def observe(self, decisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mover's observation and mask at each decision."""
        return observe(self.game, *self.states(decisions), self.encoding)

    def rung(self, name: str) -> Strategy:
        """The strategy of the rung of this name."""
        states, seats = self.states(np.arange(self.decisions))
        return rung_probs(self.game, self.game.rung_tables, name, states, seats, self.encoding.name)

    def pure(self, actions: np.ndarray) -> Strategy:
        """The strategy that plays this action at each decision."""
        return np.eye(self.encoding.actions, dtype=np.float32)[actions]

    def mix(self, strategy: Strategy, decision: int) -> np.ndarray:
        """The probability of each action at one decision."""
        return strategy[decision]

    @property
    def working_bytes(self) -> int:
        """The most memory that the passes over a strategy take, beside the strategy itself."""
        return 8 * self.decisions * self.encoding.actions * 8  # eight tables of float64

    def strategy_bytes(self, pure: bool) -> int:
        """The size of the array that `blank` returns."""
        return self.decisions * self.encoding.actions * 4

    def blank(self, pure: bool) -> Strategy:
        """An empty strategy for `store` to fill. It is `pure` for an agent that always plays its likeliest action."""
        return np.zeros((self.decisions, self.encoding.actions), np.float32)

    def store(self, strategy: Strategy, decisions: np.ndarray, probs: np.ndarray) -> None:
        """Write an agent's answers into a strategy. Two threads may do so at once, for different decisions.

        `probs` has a row for each decision, with 0 for the illegal actions. If the grader `stores_actions` and the
        strategy is pure, it has one action for each, and an illegal one stands for a uniform pick among the legal.
        """
        strategy[decisions] = probs

    def probes(self, count: int) -> np.ndarray:
        """So many decisions from all over the game, at which to check that an agent answers alike when asked twice."""
        return np.linspace(0, self.decisions - 1, count).astype(np.int64)

    def questions(self, strategy: Strategy) -> Iterator[np.ndarray]:
        """The decisions to ask an agent about, in rounds. Its answers go into `strategy` before the next round.

        Those that it cannot meet, against any rival, may be left out.
        """
        yield np.arange(self.decisions)
