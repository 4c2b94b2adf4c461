"""95% intervals."""

import math

import numpy as np
from scipy.special import betaincinv, ndtri


def score_interval(points: float, games: int, risk: float = 0.05) -> tuple[float, float]:
    """Clopper and Pearson's interval for a score. A shared game is half a point, which errs on the wide side."""
    low = betaincinv(points, games - points + 1, risk / 2) if points > 0 else 0.0
    high = betaincinv(points + 1, games - points, 1 - risk / 2) if points < games else 1.0
    return float(low), float(high)


def margin_of_error(payoffs: np.ndarray, risk: float, most: float) -> float:
    """Half of the normal interval for a mean payoff, widened for a swing of `2 * most` too rare to have been seen."""
    unseen = 2 * most * 3 / len(payoffs)  # the rule of three
    return float(-ndtri(risk / 2) * payoffs.std(ddof=1)) / math.sqrt(len(payoffs)) + unseen


def mean_interval(losses: np.ndarray, risk: float = 0.05, most: float = 1.0) -> tuple[float, float]:
    """The interval for a mean loss that lies between 0 and `most`, the largest payoff."""
    mean = float(losses.mean())
    margin = margin_of_error(losses, risk, most)
    return max(mean - margin, 0.0), min(mean + margin, most)
