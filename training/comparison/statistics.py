"""What a few seeds can show, whatever their distribution: the median's interval, and tests of differences."""

from collections.abc import Sequence
from itertools import count
from math import comb

import numpy as np

CONFIDENCE = 0.95
LEVEL = 0.05  # the chance of telling apart any algorithms that are alike, over all of a comparison's tests
MOST_EXACT, MOST_ORDERS = 100, 20_000  # runs, and orders of tied runs, beyond which a test is the normal approximation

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


def _lower(sample: np.ndarray, other: np.ndarray) -> float:
    from scipy.stats import PermutationMethod, mannwhitneyu

    sample, other = sample.round(9), other.round(9)  # the grader's own rounding tells nothing apart
    runs, distinct = len(sample) + len(other), len({*sample, *other})
    if sample.min() >= other.max():
        return 1.0
    method = "exact" if distinct == runs <= MOST_EXACT else "asymptotic"
    if distinct < runs and min(len(sample), len(other)) > 1 and comb(runs, len(sample)) <= MOST_ORDERS:
        method = PermutationMethod(MOST_ORDERS)
    return float(mannwhitneyu(sample, other, alternative="less", method=method).pvalue)


def holm(ps: Sequence[float]) -> list[float]:
    """Each p, corrected for all of these tests."""
    order = np.argsort(ps)
    corrected = np.maximum.accumulate(np.sort(ps) * np.arange(len(ps), 0, -1)).clip(max=1)
    return corrected[np.argsort(order)].tolist()


def seeds_needed(tests: int) -> int:
    """The fewest with which any of so many tests can pass: one algorithm's runs are then all below another's."""
    return next(seeds for seeds in count(1) if tests * 2 / comb(2 * seeds, seeds) <= LEVEL)
