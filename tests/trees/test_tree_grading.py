"""Grades from a tree, against OpenSpiel's own algorithms and the duels' solvers."""

import numpy as np
import pytest
from liars_dice import Dice, DiceChance
from scipy.special import softmax

import agents
from agents.grading import exact, strategies
from duel_core.registry import make_game
from duel_core.tree.from_chance import ChanceSolver
from mainspring_env.chance import MainspringChance
from sorts_env.chance import SortsChance

GAMES = [
    "kuhn_poker",
    "leduc_poker",
    pytest.param("goofspiel(num_cards=4,imp_info=True)", marks=pytest.mark.slow),
    pytest.param("liars_dice", marks=pytest.mark.slow),
]


@pytest.fixture
def pyspiel():
    return pytest.importorskip("pyspiel")


def linear(game, seed):
    """Some policy that depends on all that it observes."""
    weights = np.random.default_rng(seed).normal(size=(game.encoding().size, game.encoding().actions))
    return lambda observations, masks: softmax(np.where(masks, observations @ weights, -np.inf), axis=1)


def as_table(spiel, policy, tensor="information_state_tensor"):
    from open_spiel.python.policy import TabularPolicy

    table = TabularPolicy(spiel)
    observations = np.array([getattr(state, tensor)() for state in table.states])
    table.action_probability_array = policy(observations, table.legal_actions_mask == 1)
    return table


def exploitability(pyspiel, spiel, table):
    return pyspiel.exploitability(spiel, table.to_dict())


def strategy(game, policy):
    return strategies.strategy_of(game.grader(), agents.load(game, policy))


@pytest.mark.parametrize("name", GAMES)
def test_exploitability_is_openspiels(pyspiel, name):
    game, spiel = make_game(f"openspiel:{name}"), pyspiel.load_game_as_turn_based(name)
    theirs = exploitability(pyspiel, spiel, as_table(spiel, policy := linear(game, 0)))
    assert exact.exploitability(game, policy) == pytest.approx(theirs, abs=1e-6)
    assert exact.exploitability(game, "perfect") == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("name", GAMES[:2])
def test_a_mixture_and_a_duel_are_openspiels(pyspiel, name):
    from open_spiel.python.algorithms import expected_game_score, policy_aggregator
    from open_spiel.python.algorithms.exploitability import exploitability

    game, spiel, weights = make_game(f"openspiel:{name}"), pyspiel.load_game(name), [0.3, 0.7]
    policies = [linear(game, seed) for seed in range(2)]
    tables, played = [as_table(spiel, each) for each in policies], [strategy(game, each) for each in policies]
    mixed = policy_aggregator.PolicyAggregator(spiel, 0).aggregate([0, 1], [tables] * 2, [weights] * 2)
    blend = game.grader().blend(zip(played, weights, strict=True))
    assert game.grader().respond(blend)[0] == pytest.approx(exploitability(spiel, mixed), abs=1e-6)

    first, second = (expected_game_score.policy_value(spiel.new_initial_state(), tables[::way])[0] for way in (1, -1))
    assert game.grader().duel(*played) == pytest.approx((first - second) / 2, abs=1e-6)


@pytest.mark.parametrize(("name", "value"), [("kuhn_poker", -1 / 18), ("leduc_poker", -0.085606424)])
def test_the_values_of_a_game_and_its_moves(pyspiel, name, value):
    solution = agents.solve(f"openspiel:{name}")
    assert solution.value == pytest.approx(value, abs=1e-8)
    random, perfect = solution.rung("random"), solution.rung("perfect")
    visits, costs = solution.faults(random, perfect)
    assert visits @ costs == pytest.approx(solution.duel(perfect, random), abs=1e-6)


def test_a_best_response_earns_the_exploitability(pyspiel):
    game = make_game("openspiel:leduc_poker")
    response = agents.best_response(game, policy := linear(game, 1), progress=False)
    earned = game.grader().duel(strategy(game, response), strategy(game, policy))
    assert earned == pytest.approx(exact.exploitability(game, policy), abs=1e-9)


def test_the_tutorial_is_graded_as_openspiel_grades_it(pyspiel):
    from duel_core.adapters import open_spiel

    game, spiel = Dice(faces=2), open_spiel.load(DiceChance, {"faces": 2})
    theirs = exploitability(pyspiel, spiel, as_table(spiel, policy := linear(game, 0), "observation_tensor"))
    assert game.grader().respond(strategy(game, policy))[0] == pytest.approx(theirs, abs=1e-6)


@pytest.mark.parametrize(
    ("chance", "options"),
    [(SortsChance, {"worths": [1, 2], "idle": "never"}), (MainspringChance, {"floor": ".I.C.", "winds": 1})],
)
def test_a_duel_is_graded_from_its_chance_as_by_its_solver(chance, options):
    game = chance.kind(**options)
    grader, solution = ChanceSolver(game).grader(), game.solve()
    for rung in game.rungs[:-1]:
        assert grader.respond(grader.rung(rung))[0] == pytest.approx(solution.rung_exploitabilities()[rung], abs=1e-6)


def test_a_large_game_of_ones_own_is_not_graded():
    assert "4,000,000 nodes" in Dice(faces=12).why_ungradable()
