"""The phantom games' grader, held to the tree grader on small boards and to published figures on the full ones."""

import itertools

import numpy as np
import pytest

import agents
from agents.grading.exact import exploitability
from known_games.phantom.sequences import OPENING

CLOSE = 2e-6  # the grader adds in float32
SMALL = [(2, 2), (2, 3), (3, 2)]
# Information states from arXiv 2502.08938, and the exploitability of uniform play from an independent implementation.
FIGURES = {
    "phantom-ttt": (5_990_669, 0.788732),
    "phantom-ttt-abrupt": (23_310_269, 0.619334),
    "dark-hex": (6_072_917, 0.916402),
    "dark-hex-abrupt": (27_325_277, 0.762605),
}


def random_policy(cells, seed, sparse=False):
    """It reads OpenSpiel's tensor alone, so that it plays both forms of a game. A sparse one rules moves out."""
    size = 9 * cells + cells * cells
    weights = np.random.default_rng(seed).normal(size=(size, cells))

    def policy(observations, masks):
        scores = np.sin(3 * observations[:, :size] @ weights)
        probs = masks * np.exp(2 * scores)
        if sparse:
            probs *= probs >= 0.5 * probs.max(axis=1, keepdims=True)
        return probs / probs.sum(axis=1, keepdims=True)

    return policy


def exact_figures(game, policies):
    players = [agents.load(game, policy) for policy in policies]
    players.append(agents.load(game, {players[0]: 1, players[1]: 3}))
    rows = agents.ladder(game, *players, games=2, rungs="random", progress=False).agents
    return [[row.exploitability, *(result.exact for result in row.results if result)] for row in rows]


@pytest.mark.parametrize("abrupt", [False, True])
@pytest.mark.parametrize(("rows", "columns"), SMALL)
def test_exploitabilities_scores_and_mixtures_agree_with_the_tree_grader(rows, columns, abrupt):
    pytest.importorskip("pyspiel")
    ours = agents.make_game("dark-hex", rows=rows, columns=columns, abrupt=abrupt)
    tree = agents.make_game(f"openspiel:dark_hex(num_rows={rows},num_cols={columns},gameversion={'ca'[abrupt]}dh)")
    policies = [random_policy(rows * columns, 0), random_policy(rows * columns, 1, sparse=True)]
    expected = np.array(exact_figures(tree, policies), float)
    expected[:, 1:] = (expected[:, 1:] + 1) / 2  # OpenSpiel's games are scored in payoffs, and ours in shares of games
    assert np.array(exact_figures(ours, policies), float) == pytest.approx(expected, abs=CLOSE)
    assert sum(table["decisions"][OPENING] for table in ours.grader().standings) == len(tree.tree.decisions)


@pytest.mark.parametrize("abrupt", [False, True])
@pytest.mark.parametrize(("rows", "columns"), [*SMALL, (2, 4), (4, 2)])
def test_a_best_response_earns_the_exploitability(rows, columns, abrupt):
    game = agents.make_game("dark-hex", rows=rows, columns=columns, abrupt=abrupt)
    response = agents.best_response(game, "builder", progress=False)
    result = agents.evaluate(game, response, games=2000, rungs="builder", progress=False).rungs[0]
    assert 2 * result.exact - 1 == pytest.approx(game.grader().rung_exploitabilities()["builder"], abs=CLOSE)
    assert result.score == pytest.approx(result.exact, abs=0.04)


@pytest.mark.parametrize(
    "name",
    [
        "phantom-ttt",
        "dark-hex",
        *(pytest.param(f"{name}-abrupt", marks=pytest.mark.slow) for name in ("phantom-ttt", "dark-hex")),
    ],
)
def test_the_full_games_have_the_published_figures(name):
    grader = agents.make_game(name).grader()
    states, uniform = FIGURES[name]
    assert sum(table["decisions"][OPENING] for table in grader.standings) == states
    assert grader.respond(grader.rung("random"))[0] == pytest.approx(uniform, abs=1e-6)


def test_uniform_play_in_dark_hex_is_worth_what_filling_the_board_at_random_is():
    """A full board has the winner that the game had, and the first seat's five stones are then any five."""
    game = agents.make_game("dark-hex")
    wins = [game.rules["wins"][0, 0, stones] for stones in range(512) if stones.bit_count() == 5]
    uniform = game.grader().rung("random")
    gains = game.grader().prepare(uniform).first
    assert gains.astype(float) @ uniform[: len(gains)] == pytest.approx(2 * np.mean(wins) - 1, abs=CLOSE)


def test_a_tilted_policy_has_the_exploitability_that_exp_a_spiel_finds():
    def tilted(observations, masks):
        weights = masks * (1 + 0.7 * np.arange(9, dtype=np.float32))
        return weights / weights.sum(axis=1, keepdims=True)

    report = agents.evaluate("phantom-ttt", tilted, games=20_000, rungs="builder", progress=False)
    assert report.exploitability == pytest.approx(0.910249, abs=1e-6)
    assert report.rungs[0].score == pytest.approx(report.rungs[0].exact, abs=0.012)


@pytest.mark.parametrize("abrupt", [False, True])
def test_an_agent_is_asked_once_about_each_choice_that_it_can_reach_and_about_nothing_else(abrupt):
    grader = agents.make_game("dark-hex", rows=2, columns=3, abrupt=abrupt).grader()

    def asked_of(policy):
        strategy, asked = grader.blank(False), []
        for decisions in grader.questions(strategy):
            observations, masks = grader.observe(decisions)
            assert masks.sum(axis=1).min() > 1
            grader.store(strategy, decisions, policy(masks).astype(np.float32))
            asked.append(observations)
        return np.concatenate(asked)

    everything = asked_of(lambda masks: masks)
    assert sorted(grader.locate(everything)) == list(range(sum(grader.choices)))
    lowest = asked_of(lambda masks: np.eye(6)[masks.argmax(axis=1)])
    tries = lowest[:, grader.encoding.layout["tries"]].reshape(-1, 6, 6)
    assert not any(tries[:, n, cell].any() for n, cell in itertools.permutations(range(6), 2))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "published"), [("phantom-ttt", 0.01344), ("dark-hex", 0.0000135)])
def test_a_classic_champion_has_its_published_exploitability(name, published):
    assert exploitability(name, "champion") == pytest.approx(published, rel=0.001, abs=CLOSE)


@pytest.mark.parametrize("name", FIGURES)
def test_a_champion_is_made_for_its_game_and_beats_random(name):
    report = agents.evaluate(name, "champion", rungs="random", exact=False, progress=False)
    assert (report.verified, report.play, report.illegal_moves) == (True, "sampled", 0)
    assert report.rungs[0].interval[0] > 0.7
