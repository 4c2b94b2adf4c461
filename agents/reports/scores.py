"""What a score is: the share of games won, with a shared one as half; or, in a game with stakes, the mean payoff."""

from dataclasses import dataclass

import numpy as np

from agents.reports.intervals import margin_of_error, score_interval
from duel_core import Game


@dataclass(frozen=True)
class Scale:
    """Converts between a game's payoffs and its scores."""

    stakes: float | None = None  # the largest payoff, in a game that has stakes

    @classmethod
    def of(cls, game: Game) -> "Scale":
        return cls(float(game.largest_payoff) if game.has_stakes else None)

    @property
    def most(self) -> float:
        """The largest payoff, and so the largest exploitability."""
        return self.stakes or 1.0

    @property
    def even(self) -> float:
        """The score of an even match."""
        return self.score(0.0)

    def score(self, payoff: float) -> float:
        return float(payoff if self.stakes else (1 + payoff) / 2)

    def payoff(self, score: float) -> float:
        return score if self.stakes else 2 * score - 1

    def flip(self, score: float) -> float:
        """The rival's score."""
        return 2 * self.even - score

    def mean(self, payoffs: np.ndarray) -> float:
        """The score of some games."""
        return float(payoffs.mean() if self.stakes else (len(payoffs) + payoffs.sum()) / 2 / len(payoffs))

    def interval(self, payoffs: np.ndarray, risk: float = 0.05) -> tuple[float, float]:
        """The interval for the score of some games, which misses it with a probability of `risk`."""
        if not self.stakes:
            return score_interval((len(payoffs) + float(payoffs.sum())) / 2, len(payoffs), risk)
        mean = self.mean(payoffs)
        margin = margin_of_error(payoffs, risk, self.most)
        return max(mean - margin, -self.most), min(mean + margin, self.most)
