"""Tests of differences, and the ranks that follow from them."""

import csv
import io
from itertools import combinations
from math import comb

import numpy as np
import pytest
from made_up import comparison, standing

from training.comparison import exports, wording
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


@pytest.mark.parametrize(("few", "many"), [(1, 8), (1, 60), (2, 30), (12, 12), (50, 50)])
def test_p_is_exact_where_each_algorithms_runs_tie(few, many):
    found = mann_whitney(np.full((few, 2), 0.9), np.full((many, 2), 1.0))
    assert found * comb(few + many, few) == pytest.approx(2)


def test_holm_steps_down_and_never_reorders():
    assert holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert (holm([0.9, 0.8]), holm([])) == ([1, 1], [])


def around(name, middle, seeds=8, **kind):
    return standing(name, (middle + 0.01 * np.arange(seeds)).tolist(), **kind)


def test_a_rank_is_one_plus_those_that_are_shown_to_be_better():
    field = comparison(around("c", 0.5), around("a", 0.1), around("b", 0.105), around("d", 0.7))
    assert field.ranks == {"a": 1, "b": 1, "c": 3, "d": 4}
    first = field.to_dict()["pairs"][0]
    assert first == {"name": "c", "rival": "a", "p": pytest.approx(6 * 2 / 12870), "better": "a"}
    assert "*<0.001" in str(field) and "too few" not in str(field)


def test_a_chain_of_near_ties_does_not_hide_a_difference():
    chain = comparison(around("a", 0.1), around("b", 0.125), around("c", 0.151))
    assert [pair.p <= 0.05 for pair in chain.pairs] == [False, True, False]
    assert chain.ranks == {"a": 1, "b": 1, "c": 2}


def test_an_erratic_algorithm_takes_no_others_rank_away():
    steady = [standing(name, (at + np.arange(6) / 1000).tolist()) for name, at in (("c", 0.9), ("a", 0.01), ("b", 0.2))]
    field = comparison(*steady, standing("erratic", [0.005, 0.1, 0.3, 0.5, 0.95, 0.96]))
    assert field.ranks == {"a": 1, "b": 2, "erratic": 1, "c": 3}
    assert [each["rank"] for each in field.to_dict()["algorithms"]] == [3, 1, 2, 1]
    latex = exports.latex(field)
    assert "{c} & 3 &" in latex and wording.RANK_NOTE in latex


def test_an_algorithm_with_only_bounds_has_no_rank_but_counts_against_others():
    assert comparison(around("bounded", 0.1, bounded=True), around("exact", 0.5)).ranks == {"exact": 2}


@pytest.mark.parametrize("failures", [1, 5])
def test_an_algorithm_whose_runs_fail_has_no_rank_or_test_and_comes_last(failures):
    lucky = standing("lucky", [0.001] * (6 - failures) + [None] * failures)
    field = comparison(lucky, around("a", 0.1, 6), around("b", 0.5, 6))
    assert field.ranks == {"a": 1, "b": 2} and len(field.pairs) == 1
    rows = csv.DictReader(io.StringIO(exports.standings_csv(field)))
    found = [(row["algorithm"], row["rank"], int(row["failed"])) for row in rows]
    assert found == [("a", "1", 0), ("b", "2", 0), ("lucky", "", failures)]
    assert "Some runs of lucky failed, so no rank" in exports.latex(field)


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
