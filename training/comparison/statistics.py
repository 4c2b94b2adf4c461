"""What a few seeds can show, whatever their distribution: the median's interval, and tests of differences."""

from collections.abc import Sequence
from functools import cache
from itertools import count
from math import comb

import numpy as np

CONFIDENCE = 0.95
SEEDS_FOR_CONFIDENCE = 6  # the fewest whose interval reaches it
LEVEL = 0.05  # the chance of telling apart any algorithms that do not differ, over all of a comparison's tests
MOST_EXACT = 100  # runs in a test, beyond which it is the normal approximation
DECIMALS = 9  # the grader's own rounding, beyond these, tells nothing apart

Interval = tuple[float, float]


@cache
def order_statistic(seeds: int) -> tuple[int, float]:
    """Return how many runs the median's interval leaves out at each end, and how often it holds the true median.

    The interval is the narrowest that reaches `CONFIDENCE`, or else the whole range.
    """

    def confidence(left_out: int) -> float:
        # Each run falls below the median as a fair coin falls. The interval misses if too few lie on either side.
        return 1 - 2 * sum(comb(seeds, below) for below in range(left_out + 1)) / 2**seeds

    left_out = 0
    while confidence(left_out + 1) >= CONFIDENCE:
        left_out += 1
    return left_out, confidence(left_out)


def median_interval(lows: np.ndarray, highs: np.ndarray) -> Interval | None:
    """Return an interval that covers the medians of the runs' lower and upper bounds. One seed has none."""
    if len(lows) < 2:
        return None
    left_out = order_statistic(len(lows))[0]
    return float(np.sort(lows)[left_out]), float(np.sort(highs)[-1 - left_out])


def mann_whitney(one: np.ndarray, rival: np.ndarray) -> float:
    """Return the two-sided p of two samples, each of shape (runs, 2): a run's lower and upper bound.

    A run counts as better than another only if its upper bound is below the other's lower one.
    """
    return min(1.0, 2 * _one_sided_p(one[:, 1], rival[:, 0]), 2 * _one_sided_p(rival[:, 1], one[:, 0]))


def leads(one: np.ndarray, rival: np.ndarray) -> bool:
    """Return whether a run of the first sample is more often better than a run of the second than it may be worse."""
    differences = np.subtract.outer(one[:, 1].round(DECIMALS), rival[:, 0].round(DECIMALS))
    return bool(np.sign(differences).sum() < 0)


def _one_sided_p(sample: np.ndarray, other: np.ndarray) -> float:
    """Return the chance that as many runs, picked at random from both samples, have a rank sum as low as `sample`."""
    from scipy.stats import mannwhitneyu, rankdata

    runs = np.concatenate([sample, other]).round(DECIMALS)
    size = len(sample)
    if runs[:size].min() >= runs[size:].max():
        return 1.0
    if len(runs) > MOST_EXACT:
        return float(mannwhitneyu(runs[:size], runs[size:], alternative="less", method="asymptotic").pvalue)
    ranks = (2 * rankdata(runs)).astype(int)  # doubled, as runs that tie share the mean of their ranks
    # ways[n, s] counts the ways to pick n runs whose ranks add up to s, for each s up to the sample's own sum.
    ways = np.zeros((size + 1, ranks[:size].sum() + 1))
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank]
    return float(ways[size].sum() / comb(len(runs), size))


def holm(ps: Sequence[float]) -> list[float]:
    """Return each p with Holm's correction for all of these tests."""
    order = np.argsort(ps)
    corrected = np.maximum.accumulate(np.sort(ps) * np.arange(len(ps), 0, -1)).clip(max=1)
    return corrected[np.argsort(order)].tolist()


def seeds_needed(tests: int) -> int:
    """Return the fewest seeds with which one of so many tests passes, if one algorithm's runs all beat another's."""
    return next(seeds for seeds in count(1) if tests * 2 / comb(2 * seeds, seeds) <= LEVEL)
