"""Each interval's chance of holding the truth, added up over every possible sample."""

import numpy as np
import pytest
from scipy.stats import binom, multinomial

from agents.reports.intervals import mean_interval, score_interval


@pytest.mark.parametrize("games", [2, 10, 60])
@pytest.mark.parametrize("shared", [0, 0.05, 0.5])
def test_a_scores_interval_holds_95_times_in_100(games, shared):
    counts = np.array([(won, tied, games - won - tied) for won in range(games + 1) for tied in range(games + 1 - won)])
    lows, highs = np.array([score_interval(won + tied / 2, games) for won, tied, _ in counts]).T
    for wins in np.linspace(0.001, 0.999, 60) * (1 - shared):
        truth, chances = wins + shared / 2, multinomial.pmf(counts, games, [wins, shared, 1 - wins - shared])
        assert chances[(lows <= truth) & (truth <= highs)].sum() >= 0.95


@pytest.mark.parametrize("games", [2, 10, 100, 2000])
@pytest.mark.parametrize(("usual", "rare"), [(0, 2), (0, 0.1), (1, -1), (-1, 1)])
def test_the_interval_of_a_mean_loss_holds_95_times_in_100(games, usual, rare):
    counts = np.arange(games + 1)
    lows, highs = np.array([mean_interval(np.where(counts[:-1] < count, rare, usual)) for count in counts]).T
    for chance in np.geomspace(1e-5, 0.99, 300):
        if 0 <= (truth := usual + chance * (rare - usual)) <= 1:
            assert binom.pmf(counts, games, chance)[(lows <= truth) & (truth <= highs)].sum() >= 0.95
