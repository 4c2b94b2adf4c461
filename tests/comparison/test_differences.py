"""Tests of differences, and the ranks that follow from them."""

from itertools import combinations

import numpy as np
import pytest
from made_up import comparison, standing

from training.comparison.statistics import holm, mann_whitney, seeds_needed


def by_counting(one, rival):
    """The share of all ways to deal out the runs in which the two are at least as far apart."""

    def lead(some, others):
        return np.sign(np.subtract.outer(some, others)).sum()

    runs = np.array([*one, *rival])
    leads = np.array([lead(runs[[*at]], np.delete(runs, at)) for at in combinations(range(len(runs)), len(one))])
    return min(1, 2 * min(np.mean(leads <= lead(one, rival)), np.mean(leads >= lead(one, rival))))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("levels", [3, 10**6], ids=["ties", "no ties"])
def test_p_is_exact(seed, levels):
    rng = np.random.default_rng(seed)
    one, rival = rng.integers(levels, size=5), rng.integers(levels, size=4 + seed % 3) + levels // 2
    found = mann_whitney(*(np.stack([each, each], axis=1) / levels for each in (one, rival)))
    assert found == pytest.approx(by_counting(one, rival))


def test_holm_steps_down_and_never_reorders():
    assert holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert (holm([0.9, 0.8]), holm([])) == ([1, 1], [])


def around(name, middle, seeds=8, **kind):
    return standing(name, (middle + 0.01 * np.arange(seeds)).tolist(), **kind)


def test_algorithms_that_cannot_be_told_apart_share_a_rank():
    field = comparison(around("c", 0.5), around("a", 0.1), around("b", 0.105), around("d", 0.7))
    assert field.ranks == {"a": 1, "b": 1, "c": 3, "d": 4}
    first = field.to_dict()["pairs"][0]
    assert first == {"name": "c", "rival": "a", "p": pytest.approx(6 * 2 / 12870)}
    assert "*<0.001" in str(field) and "too few" not in str(field)


def test_a_rank_is_shared_along_a_chain_of_near_ties():
    chain = comparison(around("a", 0.1), around("b", 0.125), around("c", 0.151))
    assert [pair.p <= 0.05 for pair in chain.pairs] == [False, True, False]
    assert set(chain.ranks.values()) == {1}


def test_bounds_tell_algorithms_apart_only_if_they_all_do():
    bounded = around("bounded", 0.6, bounded=True)  # from a third of that
    assert [comparison(around("exact", middle), bounded).pairs[0].p < 0.05 for middle in (0.1, 0.3)] == [True, False]


def test_runs_that_all_tie_are_not_told_apart():
    assert comparison(standing("a", [0.1] * 12), standing("b", [0.1] * 12)).pairs[0].p == 1


@pytest.mark.parametrize(("algorithms", "needed"), [(2, 4), (3, 5), (4, 5), (5, 6), (7, 6), (8, 7), (13, 7)])
def test_the_report_says_when_no_test_could_pass(algorithms, needed):
    assert seeds_needed(algorithms * (algorithms - 1) // 2) == needed
    for seeds in (needed - 1, needed):
        field = comparison(*(around(f"{place}", 0.1 * place + 0.1, seeds) for place in range(algorithms)))
        assert len(set(field.ranks.values())) == (algorithms if seeds == needed else 1)
        assert ("too few seeds" in str(field)) == (seeds < needed)
