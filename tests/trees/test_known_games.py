"""OpenSpiel's games in our envs, against OpenSpiel itself."""

import json
import pickle
from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test

import agents
from duel_core import InputError, check_game, openspiel_v0
from duel_core.engine.game_batch import GameBatch
from duel_core.registry import make_game, name_of, stored_game
from duel_core.tree import walk

pyspiel = pytest.importorskip("pyspiel")

ID = "duel_core.openspiel_v0:Openspiel-v0"
GOOFSPIEL = "goofspiel(imp_info=True,num_cards=3)"


def spiel_state(game, state):
    """The OpenSpiel state that one of ours stands for."""
    state = state.copy()
    state["start"] = state["node"]
    spiel = pyspiel.load_game_as_turn_based(game.options["game_string"]).new_initial_state()
    for action in game.secrets(state)["history"]:
        spiel.apply_action(action)
    return spiel


@pytest.mark.parametrize("name", ["kuhn_poker", "leduc_poker", GOOFSPIEL, "matrix_brps"])
def test_both_seats_get_openspiels_tensors_actions_and_returns(name):
    envs, rng = openspiel_v0.batch_env(40, name, autoreset=False), np.random.default_rng(0)
    seen, states, returns = envs.reset(seed=0), envs._engine.batch.states, np.zeros((2, 40))
    for _ in range(envs.game.longest + 1):
        returns += seen.rewards
        for row in range(40):
            spiel = spiel_state(envs.game, states[row : row + 1])
            assert returns[:, row].tolist() == spiel.returns()
            for seat in range(2):
                assert seen.observations[seat][row].tolist() == spiel.information_state_tensor(seat)
                assert np.flatnonzero(seen.masks[seat][row]).tolist() == (spiel.legal_actions(seat) or [0])
                assert envs.view(row, seat).information == spiel.information_state_string(seat)
        seen = envs.step([(rng.random(mask.shape) * mask).argmax(axis=1) for mask in seen.masks])
    assert not states["board"]["movers"].any()


@pytest.mark.parametrize("seat", [0, 1])
def test_twins_that_differ_in_the_rivals_card_look_alike(seat):
    def shown(rival_card):
        env = openspiel_v0.env("leduc_poker", render_mode="ansi")
        env.reset(options={"chance": {"history": [rival_card, 0] if seat else [0, rival_card]}})
        agent, perfect, found = f"player_{seat}", agents.load(env.game, "perfect"), []
        for action in (1, 2, 2):
            observed = env.observe(agent)
            odds = perfect(observed["observation"][None], observed["action_mask"][None])
            arrays = [each.tolist() for each in (*observed.values(), odds)]
            found.append((arrays, env.view(agent), env.view(), env.infos[agent], env.render()))
            env.step(action)
        return found

    assert shown(1) == shown(3) == shown(5)


def test_a_view_is_posed_over_every_card_that_the_rival_may_hold(tmp_path):
    env = openspiel_v0.env("kuhn_poker")
    env.reset(options={"chance": {"history": [0, 1, 1]}})
    view, deals = env.view("player_1"), Counter()
    for seed in range(200):
        env.reset(seed=seed, options={"view": view.to_dict()})
        assert env.view("player_1") == view
        env.step(1)
        deals[env.rewards["player_1"]] += 1
    assert deals.keys() == {2, -2} and 70 < deals[2] < 130
    env.replay().save(path := tmp_path / "game.json")
    assert agents.load_replay(path).views()[-1] == env.view()
    with pytest.raises(InputError, match="contradicts the view"):
        env.reset(options={"view": view, "chance": {"history": [1, 0, 1]}})
    with pytest.raises(InputError, match="no information state"):
        env.reset(options={"view": view.to_dict() | {"information": "7b"}})


def test_chance_has_its_odds():
    batch = GameBatch(game := make_game("openspiel:leduc_poker"), 24_000)
    batch.seed(0)
    batch.begin()
    rows = np.arange(batch.size)
    for seat in range(2):
        batch.act(rows, np.full(batch.size, seat), game.encoding(), np.ones(batch.size, np.int64))
    counts = np.unique(batch.states["node"], return_counts=True)[1]
    assert len(counts) == 6 * 5 * 4 and counts.min() > 145 and counts.max() < 255


@pytest.mark.filterwarnings("ignore")
def test_the_libraries_checks_pass():
    api_test(openspiel_v0.env("leduc_poker"), num_cycles=50)
    parallel_api_test(openspiel_v0.parallel_env("leduc_poker"), num_cycles=50)
    check_env(gymnasium.make(ID, game_string="leduc_poker"), skip_render_check=True)


@pytest.mark.parametrize("name", ["leduc_poker", GOOFSPIEL])
def test_our_own_check_passes(name):
    check_game(make_game(f"openspiel:{name}"), positions=100)


@pytest.mark.torch
def test_the_sb3_env_pays_the_stakes():
    import training

    envs, paid = training.vec_env("openspiel:kuhn_poker", 200, seed=0, opponent="random"), set()
    envs.reset()
    for _ in range(2):
        paid |= set(envs.step(np.ones(200, np.int64))[1].tolist())
    assert paid == {-2, 1, 2}


def test_perfect_earns_its_exact_score_in_the_vector_env():
    envs = gymnasium.make_vec(ID, 20_000, game_string="leduc_poker", opponent="perfect", autoreset_mode="disabled")
    solution, rng, total = envs.game.solve(), np.random.default_rng(0), 0
    masks = envs.reset(seed=0)[1]["action_mask"]
    for _ in range(4):
        _, rewards, _, _, info = envs.step((rng.random(masks.shape) * masks).argmax(axis=1))
        masks, total = info["action_mask"], total + rewards.mean()
    assert total == pytest.approx(solution.duel(solution.rung("random"), solution.rung("perfect")), abs=0.1)


def test_a_game_has_one_name_by_which_it_is_stored():
    game = make_game(" OpenSpiel:goofspiel( num_cards = 3, players=2, imp_info=True )")
    assert name_of(game) == f"openspiel:{GOOFSPIEL}"
    options = json.loads(json.dumps(game.options))
    assert stored_game(name_of(game), 0, options) == stored_game(game.name, 0, options) == game
    assert pickle.loads(pickle.dumps(game)) == game != make_game("openspiel:kuhn_poker")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("kuhn", "no game 'kuhn'"),
        ("", "no game"),
        ("kuhn_poker(cards=4)", "no parameter 'cards'; choose from: players"),
        ("kuhn_poker(players=3)", "not for two players"),
        ("kuhn_poker(players=x)", "OpenSpiel says"),
        ("kuhn_poker(", "OpenSpiel says"),
        ("matrix_pd", "not zero-sum"),
        ("tic_tac_toe", "no information-state tensor"),
        ("blotto", "64 actions"),
        ("phantom_ttt", "4,000,000 nodes"),
        ("goofspiel(num_cards=1000000000)", "limit for a parameter"),
        ("efg_game(filename=game.efg)", "names a file"),
        ("turn_based_simultaneous_game(game=nfg_game(filename=game.nfg))", "names a file"),
    ],
)
def test_any_other_game_is_refused_with_the_reason(name, cause):
    with pytest.raises(InputError, match=cause):
        make_game(f"openspiel:{name}")
    with pytest.raises(InputError, match=cause):
        stored_game("openspiel", 0, {"game_string": name})


def test_a_seat_that_forgets_is_refused():
    root = pyspiel.load_game("kuhn_poker").new_initial_state()
    with pytest.raises(InputError, match="perfect recall"):
        walk.walk(root, 2, lambda state, mover: (state.history()[0], 3 + state.history()[1]))


def test_the_limit_holds_where_the_estimate_lets_a_tree_pass(monkeypatch):
    monkeypatch.setattr(walk, "MAX_NODES", 57)
    with pytest.raises(InputError, match="57 nodes, and this one has more"):
        make_game("openspiel:misere(game=kuhn_poker())")


@pytest.mark.parametrize("name", ["kuhn_poker", GOOFSPIEL])
def test_openspiels_own_policies_get_openspiels_grade(name):
    from open_spiel.python.policy import pyspiel_policy_to_python_policy

    spiel = pyspiel.load_game_as_turn_based(name)
    solver = pyspiel.CFRSolver(spiel)
    for _ in range(3):
        solver.evaluate_and_update_policy()
    policy = solver.tabular_average_policy()
    for each in (policy, pyspiel_policy_to_python_policy(spiel, policy)):
        report = agents.evaluate(f"openspiel:{name}", each, games=20, progress=False)
        assert report.exploitability == pytest.approx(pyspiel.exploitability(spiel, policy), abs=1e-6)
        with pytest.raises(InputError, match=r"plays .*, not leduc_poker|has no entry for|sum to 1"):
            agents.evaluate("openspiel:leduc_poker", each, games=20, progress=False)


def test_there_is_no_state_for_a_spectator():
    env = openspiel_v0.env("openspiel:kuhn_poker")
    env.reset(seed=0)
    assert not hasattr(env, "state_space")
    with pytest.raises(NotImplementedError, match="no tensor for a spectator"):
        env.state()
