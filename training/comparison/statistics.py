"""What a few seeds can show, whatever their distribution: the median's interval, and tests of differences."""

from collections.abc import Sequence
from itertools import count
from math import comb

import numpy as np

CONFIDENCE = 0.95
LEVEL = 0.05  # the chance of telling apart any algorithms that are alike, over all of a comparison's tests
MOST_EXACT = 100  # runs in a test, beyond which it is the normal approximation
DECIMALS = 9  # the grader's own rounding, beyond these, tells nothing apart

Interval = tuple[float, float]


def order_statistic(seeds: int) -> tuple[int, float]:
    """How many runs the median's interval leaves out at each end, and how often it then holds the true median.

    It is the narrowest that reaches `CONFIDENCE`, or else the whole range. A run is as likely below as above it.
    """
    left_out, misses = 0, 2
    while 1 - (more := misses + 2 * comb(seeds, left_out + 1)) / 2**seeds >= CONFIDENCE:
        left_out, misses = left_out + 1, more
    return left_out, 1 - misses / 2**seeds


def median_interval(lows: np.ndarray, highs: np.ndarray) -> Interval | None:
    """The exact interval of the median, over both bounds. One seed has none."""
    if len(lows) < 2:
        return None
    left_out = order_statistic(len(lows))[0]
    return float(np.sort(lows)[left_out]), float(np.sort(highs)[-1 - left_out])


def mann_whitney(one: np.ndarray, rival: np.ndarray) -> float:
    """The two-sided p of two samples, each of shape (runs, 2): a run's lower and upper bound.

    A run counts as better than another only if its upper bound is below the other's lower one.
    """
    return min(1.0, 2 * _lower(one[:, 1], rival[:, 0]), 2 * _lower(rival[:, 1], one[:, 0]))


def leads(one: np.ndarray, rival: np.ndarray) -> bool:
    """Whether a run of the first sample is more often better than a run of the second than it may be worse."""
    gaps = np.subtract.outer(one[:, 1].round(DECIMALS), rival[:, 0].round(DECIMALS))
    return bool(np.sign(gaps).sum() < 0)


def _lower(sample: np.ndarray, other: np.ndarray) -> float:
    """The share of all ways to deal out the runs in which the sample's ranks add up to no more than they do."""
    from scipy.stats import mannwhitneyu, rankdata

    runs = np.concatenate([sample, other]).round(DECIMALS)
    size = len(sample)
    if runs[:size].min() >= runs[size:].max():
        return 1.0
    if len(runs) > MOST_EXACT:
        return float(mannwhitneyu(runs[:size], runs[size:], alternative="less", method="asymptotic").pvalue)
    ranks = (2 * rankdata(runs)).astype(int)  # doubled, as runs that tie share the mean of their ranks
    ways = np.zeros((size + 1, ranks[:size].sum() + 1))  # to pick so many runs, whose ranks have such a sum
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank]
    return float(ways[size].sum() / comb(len(runs), size))


def holm(ps: Sequence[float]) -> list[float]:
    """Each p, corrected for all of these tests."""
    order = np.argsort(ps)
    corrected = np.maximum.accumulate(np.sort(ps) * np.arange(len(ps), 0, -1)).clip(max=1)
    return corrected[np.argsort(order)].tolist()


def seeds_needed(tests: int) -> int:
    """The fewest with which any of so many tests can pass: one algorithm's runs are then all below another's."""
    return next(seeds for seeds in count(1) if tests * 2 / comb(2 * seeds, seeds) <= LEVEL)
