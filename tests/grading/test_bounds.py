"""Bounds on the exploitability of agents that cannot be enumerated, the choice of rungs, and Nash weights."""

import json
from pathlib import Path

import numpy as np
import pytest
from graded import MAINSPRING, SORTS, gradable, network, uniform

import agents
from agents.grading import bounds, nash
from agents.grading.exploiters import trained
from agents.grading.exploiters.trial import Trial

BOTH = pytest.mark.parametrize("game", [SORTS, MAINSPRING], ids=["sorts", "mainspring"])


class Disguised:
    """Plays as another agent, but samples its own actions and declares nothing. It counts the questions."""

    def __init__(self, game, agent, seed=0, **attributes):
        self.agent = agents.load(game, agent, encoding=attributes.get("encoding"))
        self.rng, self.asked = np.random.default_rng(seed), 0
        vars(self).update(attributes)

    def __call__(self, observations, masks):
        self.asked += len(masks)
        probs = self.agent(observations, masks)
        return (probs / self.rng.exponential(size=probs.shape)).argmax(axis=1)


@pytest.mark.slow
@BOTH
def test_a_fitted_exploiter_finds_what_perfect_does_not(game):
    graded, report = agents.evaluate(game, "reader", 2), agents.evaluate(game, Disguised(game, "reader"), 600)
    truth, loss = graded.exploitability, 1 - 2 * graded.rungs[-1].exact
    assert max(loss, 0.85 * truth) < report.bounds.low < truth
    assert (report.exploitability, report.bounds.high, report.bounds.confidence) == (None, 1, 0.95)
    assert len(report.mistakes) == 3
    assert f"{int(1000 * report.bounds.low) / 1000:.3f}-1.000, with 95% confidence" in str(report)


@BOTH
def test_the_best_responses_low_passes_the_truth_no_more_often_than_it_claims(game):
    """The hardest case: no exploiter earns more. Its mean, which is no bound, passes the truth half the time."""
    truth, response = bounds.of(game, "reader").exact, agents.best_response(game, "reader")
    trials = [Trial(game, response, agents.load(game, "reader"), 300, seed, "") for seed in range(120)]
    means = np.array([trial.mean for trial in trials])
    assert abs(means.mean() - truth) < 3.5 * means.std() / len(means) ** 0.5
    assert np.mean([trial.low > truth for trial in trials]) <= 0.05 < 0.3 < np.mean(means > truth)


@pytest.mark.slow
@BOTH
def test_bounds_hold_over_many_seeds(game):
    truth = bounds.of(game, "reader").exact
    lows = np.array([bounds.of(game, Disguised(game, "reader", seed), seed=seed, games=100).low for seed in range(20)])
    assert (lows > truth).mean() <= 0.05
    assert np.median(lows) > truth / 2


@BOTH
def test_perfect_in_disguise_has_no_low_and_no_mistakes(game):
    report = agents.evaluate(game, Disguised(game, "perfect"), 200)
    assert (report.bounds.low, report.mistakes) == (0, ())


def test_a_sampled_mistake_costs_what_the_solver_says_of_its_moves():
    mistakes = agents.evaluate(SORTS, Disguised(SORTS, "grabber"), 100).mistakes
    assert len(mistakes) == 3
    for mistake in mistakes:
        values = {move.name: move.value for move in SORTS.solve().position(mistake.view, "letters").moves[0]}
        earned = sum(chance * values[move] for move, chance in mistake.played.items())
        assert mistake.cost == pytest.approx(max(values.values()) - earned)
        assert mistake.sampled
        assert 0.01 < mistake.frequency < 1


def test_a_seed_repeats_its_report():
    first, again, other = (agents.evaluate(SORTS, network(SORTS, "case"), 100, seed) for seed in (1, 1, 2))
    assert first == again
    assert first.bounds != other.bounds


@pytest.mark.parametrize(
    ("attributes", "games", "most"),
    [({"costly": True}, 400, 1), ({"encoding": "view"}, 10, 1), ({"encoding": "view"}, 100, 1.6), ({}, 100, 6)],
)
def test_grading_asks_few_questions_beyond_the_games(attributes, games, most):
    plain, graded = (Disguised(SORTS, "grabber", **attributes) for _ in range(2))
    agents.evaluate(SORTS, plain, games, exact=False)
    report = agents.evaluate(SORTS, graded, games)
    assert plain.asked <= graded.asked <= most * plain.asked
    assert report.mistakes
    assert report.bounds.low >= report.loss_to_perfect.interval[0]


def test_a_costly_agent_is_never_enumerated_nor_trained_against():
    policy = Disguised(SORTS, "grabber", encoding="letters", deterministic=True, costly=True)
    for agent in (policy, agents.load(SORTS, policy, encoding="case"), {policy: 1, "reader": 1}):
        report = agents.evaluate(SORTS, agent, 10, rungs=["random"])
        assert (report.bounds.low, report.bounds.confidence, report.not_exact) == (0, 1, "its answers are costly")
        with pytest.raises(ValueError, match="is costly"):
            agents.evaluate(SORTS, agent, exploiter="trained")
    agents.ladder(SORTS, policy, games=10, rungs="perfect")
    assert policy.asked < 40 * 12


@pytest.mark.parametrize("grade", [agents.evaluate, agents.ladder])
def test_a_costly_agent_is_asked_about_its_games_alone(grade):
    plain, graded = (Disguised(SORTS, "grabber", encoding="letters", costly=True) for _ in range(2))
    grade(SORTS, plain, games=120, rungs="perfect", exact=False)
    grade(SORTS, graded, games=120, rungs="perfect")
    assert graded.asked == plain.asked


@pytest.mark.slow
@BOTH
def test_a_trained_exploiter_earns_more_than_perfect(game):
    reader, graded = agents.load(game, "reader"), agents.evaluate(game, "reader", 2)
    low = Trial(game, trained.train(game, reader, 20_000, 0, False), reader, 20_000, 0, "").low
    assert 1 - 2 * graded.rungs[-1].exact < low < graded.exploitability


def test_only_a_trained_exploiter_bounds_an_agent_under_rules_too_large_to_solve():
    game = agents.make_game("sorts", worths=range(1, 11))
    assert agents.evaluate(game, "random", 2).bounds is None
    with pytest.raises(ValueError, match="exploiter='trained'"):
        bounds.of(game, "random")
    report = agents.evaluate(game, "random", 60, exploiter="trained")
    assert report.bounds.low > 0.5
    assert "a trained exploiter" in str(report)


def test_chosen_rungs_play_the_same_games():
    whole, some = (agents.evaluate(SORTS, gradable(SORTS), 20, rungs=r) for r in (None, ["reader", "RANDOM", "reader"]))
    assert some.rungs == (whole.rungs[0], whole.rungs[3])
    assert some.bounds == whole.bounds
    assert [row.name for row in agents.ladder(SORTS, "random", games=2, rungs="reader").agents] == ["random", "reader"]


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [({"rungs": []}, "at least one"), ({"rungs": ["raeder"]}, "choose from"), ({"exploiter": "ppo"}, "fitted")],
)
def test_bad_choices_are_refused(keywords, cause):
    with pytest.raises(ValueError, match=cause):
        agents.evaluate(SORTS, uniform, **keywords)


def test_a_report_of_the_first_release_gets_its_bounds():
    data = json.loads((Path(__file__).parents[1] / "data" / "formats" / "report-1.json").read_text())
    assert agents.Report.from_dict(data).bounds.exact == data["exploitability"]
    data |= {"exploitability": None, "loss_to_perfect": {"value": 0.3, "interval": [0.2, 0.4]}}
    assert agents.Report.from_dict(data).bounds.low == 0.2


def test_nash_weights_solve_a_cycle_keep_both_of_two_equals_and_leave_out_the_beaten():
    returns = np.array([[0, -1, 2, 2, 1], [1, 0, -1, -1, 1], [-2, 1, 0, 0, 1], [-2, 1, 0, 0, 1], [-1, -1, -1, -1, 0]])
    weights = nash.weights(returns)
    assert [*weights[:2], weights[2] + weights[3], weights[4]] == pytest.approx([0.25, 0.5, 0.25, 0])
    assert min(weights[2:4]) > 0
    assert [row["nash"] for row in agents.ladder(SORTS, games=2).to_dict()["agents"]] == [0, 0, 0, 0, 1]
