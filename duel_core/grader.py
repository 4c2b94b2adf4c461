"""What exact grading needs of a game. A `Solution` adds perfect play.

A *decision* is one thing that an agent can be asked when it has to move. A grader numbers them all. A *strategy* gives
a mix of legal actions for each: an array of shape (decisions, actions), or whatever `rung`, `pure` and `blank` return.
Returns are in the game's own units, averaged over both seats.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from duel_core.translation import even_odds
from duel_core.view import Encoding, observe

if TYPE_CHECKING:
    from duel_core.game import Game

Strategy = np.ndarray


class Grader(ABC):
    game: "Game"
    encoding: Encoding  # the one whose observations can be enumerated
    alike: tuple[str, ...] = ()  # any more with the same actions, whose observation a decision also fixes
    decisions: int
    blends = False  # whether it has `blend`

    @abstractmethod
    def states(self, decisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A state for each decision, and the seat that faces it there."""

    @abstractmethod
    def duel(self, strategy: Strategy, rival: Strategy) -> float:
        """The strategy's expected return against the rival."""

    @abstractmethod
    def respond(self, strategy: Strategy) -> tuple[float, np.ndarray]:
        """A best response's expected return, and its action at each decision."""

    def blend(self, members: Iterable[tuple[Strategy, float]]) -> Strategy:
        """The one strategy that plays as a weighted draw among these does. It exists where decisions recall all."""
        raise NotImplementedError

    def rung_exploitabilities(self) -> dict[str, float]:
        return {name: self.respond(self.rung(name))[0] for name in self.game.playable_rungs()}

    # The rest suits strategies that are tables of probabilities.

    def observe(self, decisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return observe(self.game, *self.states(decisions), self.encoding)

    def rung(self, name: str) -> Strategy:
        states, seats = self.states(np.arange(self.decisions))
        return even_odds(self.game, self.game.rung_tables, name, states, seats, self.encoding.name)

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
        """The size of `blank`."""
        return self.decisions * self.encoding.actions * 4

    def blank(self, pure: bool) -> Strategy:
        """Room for an agent's answers: rows of probabilities or, if they are `pure`, perhaps one number a decision.

        Such a number comes from `pure`, and that of an illegal action stands for an even pick among the legal ones.
        """
        return np.zeros((self.decisions, self.encoding.actions), np.float32)

    def questions(self, strategy: Strategy) -> Iterator[np.ndarray]:
        """The decisions to ask an agent about, in rounds. Its answers go into `strategy` before the next round.

        Those that it cannot meet, against any rival, may be left out.
        """
        yield np.arange(self.decisions)


class Variants(NamedTuple):
    """Fixed samples of the rules that a game draws in public for each deal, by name. Each is graded by itself."""

    own: Sequence[str]  # of those that it draws
    total: int  # how many it draws from
    training: Sequence[str]  # those of `own` that are not held out, or if all are, a sample of the others
    held_out: Sequence[str]  # on which no agent is trained
    grader: Callable[[str], Grader]
