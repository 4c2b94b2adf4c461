"""OpenSpiel's policies as agents."""

import pickle
import runpy
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from graded import MODULES, assert_near

import agents
from agents.grading import match
from duel_core import InputError
from sorts_env import sorts_v0

pyspiel = pytest.importorskip("pyspiel")

from open_spiel.python import policy  # noqa: E402
from open_spiel.python.algorithms import expected_game_score, exploitability  # noqa: E402
from spiel_games import at_random, secrets_of, side_by_side, trees  # noqa: E402

FLOOR = "..../.IC./...."
EXAMPLE = Path(__file__).parents[2] / "examples" / "open_spiel_algorithms.py"


class Whimsical(policy.Policy):
    """Its mix depends on all of its information state."""

    def __init__(self, game, player_ids=(0, 1)):
        super().__init__(game, list(player_ids))
        self.asked = None

    def action_probabilities(self, state, player_id=None):
        player_id = state.current_player() if player_id is None else player_id
        self.asked = state.information_state_string(player_id), state.information_state_tensor(player_id)
        legal = state.legal_actions(player_id)
        mix = np.random.default_rng(zlib.crc32(self.asked[0].encode())).dirichlet([0.3] * len(legal))
        return dict(zip(legal, mix, strict=True))


@pytest.mark.parametrize(
    ("name", "options", "games"),
    [
        ("sorts", {"worths": [1, 2, 3, 4]}, 6),
        ("sorts", {"worths": [1, 1, 2, 2], "encoding": "letters", "bookkeeping": False}, 6),
        ("sorts", {"worths": [1, 2, 3], "encoding": "letters", "idle": "ends"}, 6),
        ("mainspring", {"encoding": "history", "winds": 4}, 2),
        pytest.param("sorts", {"idle": "never", "bookkeeping": False}, 8, marks=pytest.mark.slow),
        pytest.param("sorts", {"encoding": "letters"}, 16, marks=pytest.mark.slow),
    ],
)
def test_the_policy_is_asked_about_the_real_information_state(name, options, games):
    env, rng = MODULES[name].parallel_env(**options), np.random.default_rng(0)
    rival = agents.load(env.game, "dabbler" if name == "sorts" else "random", encoding=options.get("encoding"))
    for tree in trees(name, **options):
        agent = agents.load(env.game, whimsical := Whimsical(tree))
        for number in range(games):

            def choose(state, seat, observation, own=number % 2, agent=agent, whimsical=whimsical):
                if seat != own:
                    return rival.act(observation, rng=rng)
                action = agent.act(observation, rng=rng)
                assert whimsical.asked == (state.information_state_string(seat), state.information_state_tensor(seat))
                return action

            agent.reset()
            list(side_by_side(tree, env, secrets_of(env.game, rng), choose))


def test_a_match_scores_what_openspiel_expects():
    tree = sorts_v0.open_spiel_game(worths=[1, 2], encoding="letters")
    pair = [Whimsical(tree).to_tabular(), policy.UniformRandomPolicy(tree)]
    first, second = (expected_game_score.policy_value(tree.new_initial_state(), p)[0] for p in (pair, pair[::-1]))
    rival = agents.Agent("even", lambda _, masks: masks / masks.sum(axis=1, keepdims=True), "letters")
    played = match.play(tree.game, (agents.load(tree.game, pair[0]), rival), 1000, 0, "")
    assert played.illegal == [0, 0]
    assert_near((1 + played.results.mean()) / 2, (2 + first - second) / 4, 1000)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sorts", {"worths": [1, 2], "idle": "never", "encoding": "letters"}),
        ("mainspring", {"floor": FLOOR, "winds": 1}),
    ],
)
def test_openspiels_exploitability_lies_within_our_bounds(name, options):
    """One-wind games leave nothing to recall, and two pairs little, so the lower bound comes close."""
    game, tree = (made := trees(name, **options))[0].game, made[-1]
    theirs = exploitability.exploitability(tree, table := Whimsical(tree).to_tabular())
    ours = agents.evaluate(game, table, games=200, rungs=["perfect"]).bounds
    assert theirs - 0.25 < ours.low <= theirs <= ours.high


@pytest.mark.parametrize(("name", "options"), [("sorts", {"worths": [1, 2, 3]}), ("mainspring", {"winds": 2})])
def test_greedy_play_takes_the_likeliest_action_and_survives_a_pickle(name, options):
    tree = trees(name, **options)[0]
    whimsical = Whimsical(tree)
    agent = pickle.loads(pickle.dumps(agents.load(tree.game, whimsical, greedy=True)))
    env, other = MODULES[name].parallel_env(encoding=agent.encoding, **options), at_random(0)

    def choose(state, seat, observation):
        if seat == 0:
            return other(state, seat, observation)
        mix = whimsical.action_probabilities(state, seat)
        action = agent.act(observation)
        assert action == max(mix, key=mix.get)
        return action

    list(side_by_side(tree, env, secrets_of(env.game, np.random.default_rng(0)), choose))


def test_it_serves_as_an_opponent_and_in_a_mixture_and_repeats():
    tree = sorts_v0.open_spiel_game(worths=[1, 2, 3], encoding="letters")
    uniform = policy.UniformRandomPolicy(tree)
    env = sorts_v0.GymVectorEnv(4, opponent=agents.load(tree.game, uniform, encoding="case"), worths=[1, 2, 3])
    info, ended = env.reset(seed=0)[1], 0
    for _ in range(30):
        _, _, over, _, info = env.step(info["action_mask"].argmax(axis=1))
        ended += over.sum()
    assert ended > 8
    first, second = (agents.evaluate(tree.game, {uniform: 1, "reader": 1}, games=4, exact=False) for _ in range(2))
    assert first.rungs == second.rungs and first.illegal_moves == 0


def test_a_policy_draws_from_the_seed():
    tree = sorts_v0.open_spiel_game(worths=[1, 2, 3])
    agent = agents.load(tree.game, policy.UniformRandomPolicy(tree))
    env, traces = sorts_v0.GymEnv(opponent=agent, seat=1, worths=[1, 2, 3]), []
    for seed in (*range(4), *range(4)):
        traces.append(env.reset(seed=seed, options={"deal": "abcabc"})[0].tobytes())
    assert traces[:4] == traces[4:] and len(set(traces)) > 1

    turns, firsts = sorts_v0.env(worths=[1, 2, 3]), []
    turns.reset(seed=0)
    for seed in (*range(4), *range(4)):
        agent.reset()
        firsts.append(agent.act(turns.observe("player_0"), rng=seed))
    assert firsts[:4] == firsts[4:] and len(set(firsts)) > 1


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sorts", {"worths": [1, 2], "idle": "never", "encoding": "letters"}),
        ("mainspring", {"floor": FLOOR, "winds": 1, "encoding": "history"}),
    ],
)
def test_a_cpp_policy_plays_as_its_python_form_does(name, options):
    game, tree = (made := trees(name, **options))[0].game, made[-1]
    solver = pyspiel.OutcomeSamplingMCCFRSolver(tree, seed=0)  # its policy answers any state, if only evenly
    for _ in range(50):
        solver.run_iteration()
    learned, wrapped = solver.average_policy(), Whimsical(tree)
    wrapped.action_probabilities = lambda state, seat: dict(learned.get_state_policy(state, seat))
    for cpp, python in [
        (learned, wrapped),
        (pyspiel.UniformPolicy(), policy.UniformRandomPolicy(trees(name, **game.options)[-1])),
    ]:
        ours, theirs = (agents.evaluate(game, each, games=20, rungs=["random"], exact=False) for each in (cpp, python))
        assert ours.rungs == theirs.rungs and ours.illegal_moves == 0
    with pytest.raises(InputError, match="no entry for the first move"):
        agents.load(game, pyspiel.UniformRandomPolicy(pyspiel.load_game("kuhn_poker")))


def test_what_cannot_play_says_why():
    tree = sorts_v0.open_spiel_game(worths=[1, 2, 3])
    with pytest.raises(InputError, match=r"plays python_sorts\(.*worths=1 2 3\), not Sorts"):
        agents.load("sorts", Whimsical(tree))
    with pytest.raises(InputError, match="plays kuhn_poker"):
        agents.load("sorts", Whimsical(pyspiel.load_game("kuhn_poker")))
    with pytest.raises(InputError, match="set its attribute `game`"):
        agents.load("sorts", Whimsical(None))
    with pytest.raises(InputError, match=r"player 1, but its player_ids are \[0\]"):
        agents.evaluate(tree.game, Whimsical(tree, [0]), games=2, exact=False)
    env = sorts_v0.env(worths=[1, 2, 3])
    view = {"case": "abcabc", "turned": None, "turned_dark": False, "claimed": "", "sticks": [0, 0]}
    env.reset(options={"view": {**view, "mover": 0, "after_idle": False}})
    with pytest.raises(InputError, match="from the opening on"):
        agents.load(tree.game, Whimsical(tree)).act(env.observe("player_0"))
    idle = Whimsical(tree)
    idle.action_probabilities = lambda state, player_id: {}
    with pytest.raises(InputError, match="sum to 1, not 0"):
        agents.evaluate(tree.game, idle, games=2, exact=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        "--algorithm mccfr --steps 8000",
        "--algorithm ismcts --simulations 30",
        "--algorithm ismcts --game mainspring --simulations 70",
        pytest.param("--algorithm actor-critic --steps 600", marks=pytest.mark.torch),
    ],
)
def test_the_example_beats_random(flags, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", *flags.split()])
    games = 60 if "ismcts" in flags else 300
    evaluate = agents.evaluate
    monkeypatch.setattr(
        agents,
        "evaluate",
        lambda *given, **rules: evaluate(*given, **rules | {"games": games}, rungs=["random"], exact=False),
    )
    report = runpy.run_path(str(EXAMPLE), run_name="__main__")["report"]
    assert report.rungs[0].interval[0] > 0.5 and report.illegal_moves == 0
    assert str(report) in capsys.readouterr().out
