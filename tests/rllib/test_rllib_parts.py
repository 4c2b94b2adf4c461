"""The env, the module and the command's refusals. Nothing here starts Ray."""

import numpy as np
import pytest
import ray
import torch
from ray.rllib.env.env_context import EnvContext

import agents
from training.rllib import recipe
from training.rllib.__main__ import main
from training.rllib.env import DuelEnv

SET_UPS = [("sorts", "case"), ("sorts", "letters"), ("mainspring", None)]


def play(env, rng):
    """Random legal play to the end: each step's observations, and each seat's return."""
    observations, _ = env.reset()
    shown, returns, ended = [], dict.fromkeys(env.possible_agents, 0.0), {"__all__": False}
    while not ended["__all__"]:
        shown.append(observations)
        actions = {}
        for agent, seen in observations.items():
            count = env.action_spaces[agent].n
            actions[agent] = rng.choice(np.flatnonzero(seen[:count]) if env.env.game.masked else count)
        observations, rewards, ended, _, _ = env.step(actions)
        returns = {agent: returns[agent] + rewards[agent] for agent in returns}
    assert set(observations) == set(returns)
    return shown, returns


@pytest.mark.parametrize(("name", "encoding"), SET_UPS)
def test_only_movers_observe_and_both_seats_get_the_result(name, encoding):
    env, rng = DuelEnv({"game": agents.make_game(name), "encoding": encoding}), np.random.default_rng(0)
    env.reset(seed=0)
    for _ in range(10):
        shown, returns = play(env, rng)
        assert {len(observations) for observations in shown} == {1 if name == "sorts" else 2}
        assert all(seen in env.observation_spaces[agent] for step in shown for agent, seen in step.items())
        first = {0: 1, 1: -1, "shared": 0}[env.env.view().winner]
        assert returns == {"player_0": first, "player_1": -first}


def test_runners_share_no_deals_though_their_seeds_overlap():
    def deal(runner, index):
        env = DuelEnv(EnvContext({"game": agents.make_game("sorts")}, worker_index=runner))
        env.reset(seed=runner + index)  # as RLlib seeds it
        play(env, np.random.default_rng(0))
        return env.env.replay().secrets

    deals = [deal(runner, index) for runner in (1, 2, 3) for index in range(3)]
    assert len(set(deals)) == 9
    assert deal(1, 0) == deals[0]


@pytest.mark.parametrize(("name", "encoding"), SET_UPS)
def test_the_exported_agent_plays_the_modules_probabilities(name, encoding, tmp_path):
    torch.manual_seed(0)
    config = recipe.make_config(name, steps=1, encoding=encoding)
    module, env = config.rl_module_spec.build(), DuelEnv(config.env_config)
    agents.export(name, agents.Agent("test", module.network(), encoding), tmp_path / "agent.safetensors")

    env.reset(seed=0)
    rows = np.array([seen for step in play(env, np.random.default_rng(0))[0] for seen in step.values()])
    expected = module.forward_inference({"obs": torch.as_tensor(rows)})["action_dist_inputs"].softmax(1).detach()
    count = module.action_space.n
    masks, observations = np.hsplit(rows, [count]) if name == "sorts" else (np.ones((len(rows), count)), rows)
    played = agents.load(name, tmp_path / "agent.safetensors")(observations, masks)
    np.testing.assert_allclose(played, expected, atol=1e-6)
    assert not played[masks == 0].any()


@pytest.mark.parametrize("env_runners", [0, 1, 3, 7, 64])
def test_any_number_of_env_runners_makes_a_valid_config(env_runners):
    config = recipe.make_config("sorts", steps=1, env_runners=env_runners)
    config.validate()
    lengths = [config.get_rollout_fragment_length(runner + 1) for runner in range(max(env_runners, 1))]
    assert sum(lengths) * config.num_envs_per_env_runner == config.total_train_batch_size


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("chess", "choose from: dark-hex, dark-hex-abrupt, mainspring, mainspring-crowded"),
        ("sorts --option winds=3", "unknown option 'winds'"),
        ("sorts --encoding words", "choose from: case, letters"),
        ("mainspring --reward margin", "choose from: outcome"),
        ("sorts --steps 0", "steps must be"),
        ("sorts --seed -1", "seed must be"),
        ("sorts --games -2", "games"),
        ("sorts --env-runners -1", "env_runners must be"),
        ("sorts --env-runners 100", "a batch of at least 3,200"),
        ("sorts --out kept", "pass --overwrite"),
        ("sorts --out .", "is a folder"),
        ("sorts --out kept/agent", "kept"),
    ],
)
def test_bad_input_is_refused_before_ray_starts(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray was started"))
    (tmp_path / "kept").write_text("an earlier agent")
    assert main(["--out", "new", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "an earlier agent")]


def test_a_cluster_that_cannot_be_reached_is_an_error(tmp_path, monkeypatch, capsys):
    def refuse(address):
        raise ConnectionError(f"no cluster at {address}")

    monkeypatch.setattr(ray, "init", refuse)
    assert main(["sorts", "--out", str(tmp_path / "agent"), "--address", "127.0.0.1:6379"]) == 2
    assert "error: no cluster at 127.0.0.1:6379" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_every_flag_reaches_the_recipe_and_the_file_is_claimed_first(tmp_path, monkeypatch, capsys):
    def train(config, out, *, steps, address, watch):
        assert config.env_config["game"] == agents.make_game("mainspring", floor="I..C", winds=3)
        assert (steps, address, config.num_env_runners, config.seed) == (9, "auto", 2, 5)
        assert config.train_batch_size_per_learner == 512
        assert main(["sorts", "--out", str(out)]) == 2
        out.write_text("an agent")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(recipe, "train", train)
    (tmp_path / "floor.txt").write_text("I..C\n")
    flags = "--out new --steps=9 --env-runners 2 --batch 512 --address auto --seed 5 --reward outcome --games 0"
    words = ["mainspring", *flags.split(), "--option", "floor=floor.txt", "--option", "Winds=3"]
    assert [main(words), main(words), main([*words, "--overwrite"]), main(["-h"])] == [0, 2, 0, 0]
    assert "pass --overwrite" in capsys.readouterr().err
    assert (tmp_path / "new").read_text() == "an agent"
