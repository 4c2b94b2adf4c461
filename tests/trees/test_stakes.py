"""A game with stakes is scored in its own units everywhere, and a game with a `Chance` is graded with no solver."""

import numpy as np
import pytest
from liars_dice import Dice

import agents
from agents.displays import commentary
from agents.grading import bounds, exact, sampled, strategies
from agents.reports.scores import Scale
from duel_cli import coach

LEDUC = "openspiel:leduc_poker"
UNIFORM = 2.373611111  # the exploitability of even picks in Leduc


@pytest.fixture
def leduc():
    pytest.importorskip("pyspiel")
    return agents.make_game(LEDUC)


def raises(observations, masks):
    return np.eye(3)[np.where(masks[:, 2], 2, 1)]


def test_a_report_gives_mean_payoffs(leduc, tmp_path):
    report = agents.evaluate(leduc, raises, games=4000, progress=False)
    random, perfect = report.rungs
    assert random.exact > 1 and random.beaten and perfect.exact < 0 and report.highest_beaten == "random"
    for rung in report.rungs:
        assert rung.score == pytest.approx(rung.exact, abs=0.35) == np.mean(rung.seat_scores)
        assert rung.interval[0] < rung.score < rung.interval[1] < rung.interval[0] + 0.7
    assert report.exploitability == exact.exploitability(leduc, raises) > 1
    assert agents.Report.from_dict(report.to_dict()) == report and report.scale == Scale(13)

    agents.write_page(report, page := tmp_path / "report.html", [{"steps": 1, "score/random": 2, "exploitability": 3}])
    told = "".join([str(report), page.read_text(), *commentary.pages(report.replays["lost"])])
    assert "in payoff" in told and "percentage" not in told and "±1" not in told


def test_a_ladder_is_antisymmetric(leduc, tmp_path):
    ladder = agents.ladder(leduc, raises, games=200, progress=False)
    table = np.array([[result.exact if result else 0 for result in row.results] for row in ladder.agents])
    assert table == pytest.approx(-table.T) and table[2, 0] > 1
    assert [row.nash for row in ladder.agents] == [0, 1, 0]
    assert ladder.agents[0].exploitability == pytest.approx(UNIFORM)
    agents.write_heatmap(ladder, tmp_path / "ladder.svg")
    assert "payoff against" in (tmp_path / "ladder.svg").read_text()


def test_a_mixture_is_graded_exactly(leduc):
    mixture, grader = agents.load(leduc, {"random": 1, raises: 3}), leduc.grader()
    members = [(strategies.strategy_of(grader, member), weight) for member, weight in mixture.members]
    report = agents.evaluate(leduc, mixture, games=2000, progress=False)
    assert report.exploitability == pytest.approx(grader.respond(grader.blend(members))[0])
    response = agents.evaluate(leduc, agents.best_response(leduc, mixture, progress=False), games=2, progress=False)
    assert response.exploitability is not None


@pytest.mark.parametrize("exploiter", sampled.EXPLOITERS)
def test_bounds_may_pass_one(leduc, exploiter):
    def undeclared(observations, masks):
        return raises(observations, masks).argmax(axis=1)

    found = bounds.of(leduc, undeclared, games=500, exploiter=exploiter)
    assert 1 < found.low <= exact.exploitability(leduc, raises) < found.high == 13


def test_hidden_memory_contradicts_the_exact_payoff(leduc):
    def two_faced(observations, masks):
        graded = len(masks) in (strategies.PROBES, leduc.grader().decisions)
        return raises(observations, masks) if graded else np.eye(3)[masks.argmax(axis=1)]

    assert "contradict" in agents.evaluate(leduc, two_faced, games=1000, progress=False).not_exact


def test_a_hint_gives_the_expected_payoff(leduc):
    view = {"mover": 0, "seat": 0, "information": "2pb"}
    assert "payoff is +2.000" in coach.hint(agents.make_game("openspiel:kuhn_poker"), view, 0).text


@pytest.mark.parametrize(("payoffs", "odds"), [((-13, 1), (0.002, 0.998)), ((-1, 1, 13), (0.5, 0.45, 0.05))])
def test_intervals_cover_skewed_payoffs(payoffs, odds):
    samples = np.random.default_rng(0).choice(payoffs, (1000, 400), p=odds)
    lows, highs = np.array([Scale(13).interval(sample) for sample in samples]).T
    assert np.mean((lows <= np.dot(payoffs, odds)) & (np.dot(payoffs, odds) <= highs)) >= 0.95


def test_the_tutorial_gets_exact_figures_with_no_solver(tmp_path):
    game = Dice(faces=3)
    report = agents.evaluate(game, {"honest": 1, "random": 1}, games=2000, progress=False)
    assert report.exploitability == pytest.approx(bounds.of(game, {"honest": 1, "random": 1}).exact)
    gaps = game.grader().rung_exploitabilities()
    assert 0 < report.exploitability <= np.mean([*gaps.values()]) + 1e-9
    assert all(rung.exact == pytest.approx(rung.score, abs=0.04) for rung in report.rungs)
    agents.write_page(report, tmp_path / "report.html")
