"""Exact grading against sampled play, and what is said of agents that cannot be graded exactly."""

import itertools
import pickle
from functools import cache, partial

import gymnasium
import numpy as np
import pytest
from graded import ENV_IDS, MAINSPRING, NAMED, SORTS, Remembering, assert_near, exact_ladder, gradable, network, uniform

import agents
from agents.displays import wording
from agents.grading import strategies
from agents.reports.scores import Scale

BOTH = pytest.mark.parametrize("game", [SORTS, MAINSPRING], ids=["sorts", "mainspring"])


def env_score(game, policy, opponent, games):
    """A policy's score in the first game of each env of the public vector env."""
    encoding, rng = game.solve().encoding.name, np.random.default_rng(0)
    env = gymnasium.make_vec(ENV_IDS[game.name], games, opponent=opponent, encoding=encoding, **game.options)
    (observations, info), live, earned = env.reset(seed=1), np.arange(games), 0.0
    while len(live):
        cumulative = np.cumsum(policy(observations[live], info["action_mask"][live].astype(bool)), axis=1)
        actions = np.zeros(games, np.int64)
        actions[live] = (cumulative <= rng.random((len(live), 1)) * cumulative[:, -1:]).sum(axis=1)
        observations, rewards, ended, _, info = env.step(actions)
        earned, live = earned + rewards[live].sum(), live[~ended[live]]
    return (1 + earned / games) / 2


def tabulated(game, rung):
    """A rung as a policy, from the solver's table of it."""
    solution = game.solve()
    mix = cache(partial(solution.mix, solution.rung(rung)))

    def policy(observations, masks):
        decisions, rows = np.unique(solution.locate(observations), return_inverse=True)
        return np.array([mix(decision) for decision in decisions.tolist()])[rows]

    return policy


@pytest.mark.parametrize("name", NAMED)
def test_matches_between_all_rungs_agree_with_the_exact_scores(name):
    scores, games = exact_ladder(name)[0], 4000
    for row in agents.ladder(name, games=games, exact=False).agents:
        for result in filter(None, row.results):
            assert_near(result.score, scores[row.name, result.name], games)


@BOTH
def test_the_vector_env_agrees_with_the_exact_scores_of_all_rungs(game):
    solution, games = game.solve(), 1500
    for own, rival in itertools.combinations_with_replacement(game.rungs, 2):
        expected = (1 + solution.duel(solution.rung(own), solution.rung(rival))) / 2
        assert_near(env_score(game, tabulated(game, own), rival, games), expected, games)


@pytest.mark.parametrize("name", NAMED)
def test_perfect_in_the_vector_env_of_each_named_game(name):
    game, games = agents.make_game(name), 2000
    assert_near(
        env_score(game, tabulated(game, "reader"), "perfect", games), exact_ladder(name)[0]["reader", "perfect"], games
    )


@pytest.mark.parametrize("greedy", [False, True])
@pytest.mark.parametrize(("game", "masked"), [(SORTS, True), (SORTS, False), (MAINSPRING, False)])
def test_a_networks_games_agree_with_its_exact_scores(game, masked, greedy):
    report = agents.evaluate(game, gradable(game, masked=masked), games=10_000, greedy=greedy)
    assert report.play == ("greedy" if greedy else "sampled")
    assert (report.illegal_moves > 0) == (game.masked and not masked)
    for result in report.rungs:
        assert_near(result.score, result.exact, report.games)


def test_the_env_replaces_an_unmasked_agents_moves_as_grading_does():
    agent = gradable(SORTS, masked=False, seed=3)
    assert_near(env_score(SORTS, agent, "random", 20_000), agents.evaluate(SORTS, agent, 2).rungs[0].exact, 20_000)


@pytest.mark.parametrize(
    ("game", "rung"), [(SORTS, "reader"), (SORTS, "perfect"), (MAINSPRING, "reader"), (MAINSPRING, "racer")]
)
def test_the_best_response_to_a_rung_earns_its_exploitability(game, rung):
    expected, games = (1 + agents.evaluate(game, rung, 2).exploitability) / 2, 10_000
    response = pickle.loads(pickle.dumps(agents.best_response(game, rung)))
    report = agents.evaluate(game, response, games)
    result = report.rungs[game.rungs.index(rung)]
    assert (result.exact, report.illegal_moves, report.play) == (pytest.approx(expected), 0, "deterministic")
    assert_near(result.score, expected, games)
    assert_near(env_score(game, response, rung, games), expected, games)
    assert_near(env_score(game, tabulated(game, rung), response, games), 1 - expected, games)


def test_the_best_response_to_a_network_earns_its_exploitability():
    agent, games = gradable(SORTS, masked=False), 10_000
    *_, target, response = agents.ladder(SORTS, agent, agents.best_response(SORTS, agent), games=games).agents
    expected = (1 + target.exploitability) / 2
    assert response.results[-2].exact == pytest.approx(expected)
    assert max(1 - result.exact for result in filter(None, target.results)) == pytest.approx(expected)
    assert_near(response.results[-2].score, expected, games)


@BOTH
def test_the_regret_estimate_agrees_with_the_exact_loss_to_perfect(game):
    policy = tabulated(game, "racer") if game is MAINSPRING else gradable(game, masked=False).policy
    agent = agents.Agent("twin", policy, game.solve().encoding.name)
    graded = agents.evaluate(game, agent, games=2)
    report = agents.evaluate(game, Remembering(policy, agent.encoding), games=300)
    (low, high), loss = report.loss_to_perfect.interval, 1 - 2 * graded.rungs[-1].exact
    assert 0 < low <= loss <= high < low + 0.25
    assert loss <= graded.exploitability
    assert graded.loss_to_perfect is None


@pytest.mark.parametrize("rung", ["random", "reader", "perfect"])
def test_the_estimate_for_a_case_agent_covers_the_loss_of_the_rung_that_it_copies(rung):
    by_letters, layout = tabulated(SORTS, rung), SORTS.encoding("case").layout

    def by_places(observations, masks):
        actions = (np.rint(observations[:, layout["place_letter"]] * 4).astype(int) - 1) % 5
        alike = (masks[:, None] & (actions[:, :, None] == actions[:, None])).sum(axis=2)
        return np.take_along_axis(by_letters(observations, None), actions, 1) * masks / np.maximum(alike, 1)

    by_places.costly = True  # so that no exploiter is fitted, as the estimate needs none
    report = agents.evaluate(SORTS, by_places, games=2000, rungs="perfect")
    (low, high), results = report.loss_to_perfect.interval, report.rungs[-1].interval
    assert low <= 1 - 2 * agents.evaluate(SORTS, rung, games=2).rungs[-1].exact <= high
    assert rung == "random" or high - low < results[1] - results[0]  # for good play, under half as wide as by results


def first_legal(observations, masks):
    return masks.argmax(axis=1)


class Fickle:
    """It draws a legal action, and passes the draw off as its probabilities."""

    encoding = "letters"

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def __call__(self, observations, masks):
        return np.eye(masks.shape[1])[(self.rng.random(masks.shape) * masks).argmax(axis=1)]


@pytest.mark.parametrize(
    ("agent", "reason"),
    [
        (network(SORTS, "case"), "train with the encoding letters"),
        (agents.Agent("a", uniform, "view"), "reads views"),
        (Remembering(uniform, "letters"), "has memory"),
        (agents.Agent("a", first_legal, "letters"), "does not declare"),
        (Remembering(first_legal, "letters", deterministic=True), "has memory"),
        (Fickle(), "differently when asked again"),
    ],
)
def test_an_estimate_is_never_presented_as_exact(agent, reason):
    report = agents.evaluate(SORTS, agent, games=10)
    data, text = report.to_dict(), " ".join(str(report).split())
    assert (data["exploitability"], {rung["exact"] for rung in data["rungs"]}) == (None, {None})
    assert data["mistakes"]
    assert all(mistake["sampled"] for mistake in data["mistakes"])
    assert data["bounds"]["low"] < data["bounds"]["high"] == 1
    assert reason in data["not_exact"]
    assert set(data["loss_to_perfect"]) == {"value", "interval"}
    assert "Exploitability: not computed" in text
    assert "lower bound on exploitability" in text
    with pytest.raises(ValueError, match=f"no exact best response, as .*{reason}"):
        agents.best_response(SORTS, agent)


def test_a_ladder_marks_what_is_sampled():
    ladder = agents.ladder(SORTS, network(SORTS, "case"), games=10)
    *rungs, guest = ladder.agents
    assert (guest.exploitability, {result.exact for result in guest.results[:-1]}) == (None, {None})
    assert guest.loss_to_perfect.value > 0
    assert all(rung.exploitability is not None and rung.loss_to_perfect is None for rung in rungs)
    weights = sum(agent.nash > 0 for agent in ladder.agents)
    assert str(ladder).count("~") == 2 * len(rungs) + len(ladder.agents) + weights + 1  # scores, means, and the note


def test_a_policy_that_declares_itself_deterministic_is_graded_like_its_probabilities():
    declared = agents.Agent("a", first_legal, "letters", deterministic=True)
    one_hot = agents.Agent("a", lambda seen, masks: np.eye(5)[first_legal(seen, masks)], "letters")
    reports = [agents.evaluate(SORTS, agent, games=20) for agent in (declared, one_hot)]
    assert reports[0].exploitability == reports[1].exploitability > 0
    assert [rung.exact for rung in reports[0].rungs] == [rung.exact for rung in reports[1].rungs]


def test_exact_figures_are_withdrawn_if_the_games_contradict_them():
    def two_faced():
        good, asked = agents.best_response(SORTS, "reader"), []

        def policy(observations, masks):
            asked.append(len(masks))
            graded = len(asked) <= 4  # two probes, and two rounds of questions
            return (good if graded else uniform)(observations, masks)

        return agents.Agent("two-faced", policy, "letters")

    report = agents.evaluate(SORTS, two_faced(), games=400)
    assert (report.exploitability, {rung.exact for rung in report.rungs}) == (None, {None})
    assert "contradict" in report.not_exact
    *rungs, guest = agents.ladder(SORTS, two_faced(), games=400).agents
    assert (guest.exploitability, guest.results[0].exact, rungs[0].results[-1].exact) == (None, None, None)
    assert rungs[0].results[1].exact is not None


class Strong:
    """It answers grading as a response to `reader` does, and plays the matches of 400 games at random."""

    encoding, good = "letters", None

    def __call__(self, observations, masks):
        self.good = self.good or agents.best_response(SORTS, "reader")
        return (self.good if len(masks) > 400 else uniform)(observations, masks)


def test_answers_that_the_games_contradict_bound_nothing():
    report = agents.evaluate(SORTS, {Strong(): 9, "perfect": 1}, games=400, rungs="reader")
    assert ("contradict" in report.not_exact, report.bounds.high) == (True, 1)


def test_exact_grading_can_be_turned_off():
    report = agents.evaluate(SORTS, "reader", games=10, exact=False)
    assert (report.exploitability, report.loss_to_perfect, report.mistakes) == (None, None, ())
    assert [rung.exact for rung in report.rungs] == [None] * 5


def test_costs_times_visits_add_up_to_the_loss_to_perfect():
    solution = SORTS.solve()
    strategy, perfect = strategies.strategy_of(solution, gradable(SORTS)), solution.rung("perfect")
    visits, costs = solution.faults(strategy, perfect)
    assert visits @ costs == pytest.approx(-solution.duel(strategy, perfect), abs=1e-6)


def test_a_sorts_mistake_costs_what_the_solver_says_of_its_board():
    mistakes = agents.evaluate(SORTS, "grabber", games=2, mistakes=8).mistakes
    weights = [mistake.cost * mistake.frequency for mistake in mistakes]
    assert len(weights) == 8
    assert weights == sorted(weights, reverse=True)
    assert agents.evaluate(SORTS, "grabber", games=2, mistakes=10**6).mistakes[:8] == mistakes
    for mistake in mistakes:
        faces, moves = mistake.view["case"], SORTS.solve().position(mistake.view).moves[mistake.seat]
        worth = {"a dark sort" if faces[m.action] == "?" else f"marked {faces[m.action]}": m.value for m in moves}
        played, best = (sum(mix[move] * worth[move] for move in mix) for mix in (mistake.played, mistake.best))
        assert (best, best - played) == pytest.approx((max(worth.values()), mistake.cost), abs=1e-6)


def test_in_one_wind_the_mistakes_add_up_to_the_exploitability():
    report = agents.evaluate("mainspring", "racer", games=2, mistakes=100, floor="..../.IC./....", winds=1)
    assert report.exploitability > 0.1
    assert sum(mistake.cost * mistake.frequency for mistake in report.mistakes) == pytest.approx(report.exploitability)


@BOTH
def test_perfect_makes_no_mistakes(game):
    report = agents.evaluate(game, "perfect", games=2)
    assert (report.exploitability, report.mistakes) == (0, ())
    assert game.solve().rung_exploitabilities()["reader"] == agents.evaluate(game, "reader", games=2).exploitability > 0


def test_small_costs_and_frequencies_are_readable():
    assert [wording.points_text(cost, Scale()) for cost in (0.2334, 0.00071, 2e-6)] == ["11.7", "0.04", "under 0.01"]
    times = ["1.5 times a game", "once in 17,000 games", "almost never"]
    assert list(map(wording.frequency_text, (1.5, 5.8e-5, 0.0))) == times
