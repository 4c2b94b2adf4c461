"""Models that were compiled, altered, wrapped or moved: never a wrong grade, and never advice that cannot work."""

import collections
import dataclasses
import importlib
import json
import sys

import numpy as np
import pytest
from graded import SORTS, duel, network
from gymnasium import spaces, wrappers
from sb3_models import KINDS, Squares, assert_plays_like, dict_env, make_env, make_model, nn, saved, sb3, torch
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from torch.nn.utils import parametrizations

import agents
import training
from agents.loading import stamps

pytestmark = pytest.mark.torch


def test_a_compiled_trunk_as_wide_as_the_observation_is_read_whole(tmp_path):
    width = SORTS.encoding("letters").size
    model = make_model("MaskablePPO", make_env(encoding="letters"), net_arch=[width, width])
    model.policy.mlp_extractor = torch.compile(model.policy.mlp_extractor, backend="eager")
    agent = agents.load(SORTS, saved(model, tmp_path))
    assert len(agent.policy.layers) == 3
    assert_plays_like(agent, model)


def test_a_whole_compiled_policy_plays():
    model = make_model()
    model.policy = torch.compile(model.policy, backend="eager")
    assert_plays_like(agents.load(SORTS, model), model)
    with pytest.raises(ValueError, match="model itself"):
        agents.load(SORTS, model.policy)


@pytest.mark.parametrize(
    ("alter", "cause"),
    [
        (lambda trunk: trunk.append(nn.LayerNorm(64)), "policy_net.4.bias|policy_net.4.weight"),
        (lambda trunk: trunk.insert(2, nn.Dropout()), "policy_net.3.weight"),
        (lambda trunk: trunk.append(nn.Linear(64, 64)), r"layers of \[64, 64, 64\], and net_arch \[64, 64\]"),
        (lambda trunk: parametrizations.weight_norm(trunk[0]), "policy_net.0"),
        (lambda trunk: trunk.register_buffer("scale", torch.ones(1)), "policy_net.scale"),
    ],
)
def test_a_zip_that_its_settings_do_not_explain_is_refused_by_name(alter, cause, tmp_path):
    model = make_model()
    alter(model.policy.mlp_extractor.policy_net)
    for trust in (False, True):
        with pytest.raises(ValueError, match=cause) as refusal:
            agents.load(SORTS, saved(model, tmp_path), trust=trust)
        assert "--trust" not in str(refusal.value)
    assert_plays_like(agents.load(SORTS, model), model)


def halved():
    env = make_env()
    return wrappers.TransformObservation(env, lambda seen: seen / 2, env.observation_space)


@pytest.mark.parametrize("kind", ["PPO", "DQN"])
@pytest.mark.parametrize(
    "env",
    [
        lambda: wrappers.NormalizeObservation(make_env()),
        lambda: wrappers.RescaleObservation(make_env(), np.float32(-1), np.float32(1)),
        halved,
    ],
)
def test_a_wrapper_that_changes_observations_is_noticed(kind, env, tmp_path):
    model = make_model(kind, env(), steps=16)
    for source in (model, saved(model, tmp_path)):
        with pytest.raises(ValueError, match="outside the game's space") as refusal:
            agents.load(SORTS, source)
        assert "--normaliser" not in str(refusal.value)


class LeakyReLU(nn.LeakyReLU):
    def __init__(self):
        super().__init__(0.2)


def reordered():
    env = dict_env()
    space = env.observation_space
    space.spaces = collections.OrderedDict(reversed(space.spaces.items()))
    return make_model(env=env)


def swapped():
    model = sb3.PPO("MlpPolicy", make_env(), seed=0)  # nearly uniform, as at the start of self-play
    model.policy.mlp_extractor.policy_net[3] = nn.ReLU()
    return model


def hooked():
    model = make_model()
    model.policy.action_net.register_forward_hook(lambda _, __, scores: scores / 2)
    return model


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (reordered, r"a dict of \['observation', 'action_mask'\]"),
        (lambda: make_model(activation_fn=LeakyReLU), "differs from its copy"),
        (swapped, "differs from its copy"),
        (hooked, "differs from its copy"),
    ],
)
def test_a_copy_that_would_play_otherwise_is_refused(make, cause, tmp_path):
    model = make()
    assert_plays_like(agents.load(SORTS, model), model)
    with pytest.raises(ValueError, match=cause):
        agents.export(SORTS, model, tmp_path / "a.safetensors")
    assert not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match=cause):
        training.self_play_env(SORTS, opponent="past").play_as(model)


def test_dropout_is_off_in_play_and_every_mode_is_put_back(tmp_path):
    model = make_model()
    model.policy.mlp_extractor.policy_net.insert(2, nn.Dropout())
    model.learn(8)
    model.policy.value_net.eval()
    modes = [part.training for part in model.policy.modules()]
    agents.export(SORTS, model, tmp_path / "a.safetensors")
    live, copy = (agents.evaluate(SORTS, source, games=20) for source in (model, tmp_path / "a"))
    assert [part.training for part in model.policy.modules()] == modes
    assert (live.rungs[0].score, live.illegal_moves) == (copy.rungs[0].score, copy.illegal_moves)
    assert_plays_like(agents.load(SORTS, model), model)


class Contrary(ActorCriticPolicy):
    def _predict(self, observation, deterministic=False):
        return self.get_distribution(observation).distribution.probs.argmin(dim=1)


def test_a_predict_of_its_own_is_noticed(tmp_path):
    model = make_model(policy=Contrary)
    for source in (model, saved(model, tmp_path)):
        with pytest.raises(ValueError, match="the `predict` of"):
            agents.load(SORTS, source, trust=True)


def test_a_live_models_env_decides_its_rules_and_a_zip_keeps_its_first(tmp_path):
    other = agents.make_game(SORTS, worths=[1, 1, 1, 9])
    model = sb3.PPO.load(saved(make_model(), tmp_path), env=make_env(other)).learn(8)
    assert agents.load(other, model).verified
    with pytest.raises(ValueError, match=r"made for worths=\[1, 1, 1, 9\]"):
        agents.load(SORTS, model)
    with pytest.raises(ValueError, match=r"made for worths=\[1, 2, 3, 4\]"):
        agents.load(other, saved(model, tmp_path))
    agents.export(other, model, tmp_path / "a.safetensors")
    assert agents.load(other, tmp_path / "a").verified
    model.observation_space = model.env.observation_space
    assert agents.load(other, saved(model, tmp_path)).verified


def test_the_stamp_chooses_between_encodings_of_one_shape(tmp_path):
    game = agents.make_game(SORTS, idle="never")
    case = game.encoding("case")
    game.encodings = {"twin": dataclasses.replace(case, name="twin"), **game.encodings}
    assert stamps.match(game, game.stamp("case"), case.size, case.actions, "it", False) == (case, True)
    with pytest.raises(ValueError, match="fits the encodings twin and case"):
        stamps.match(game, None, case.size, case.actions, "it", False)
    agents.export(game, dataclasses.replace(network(game, "case"), verified=False), tmp_path / "a.safetensors")
    assert agents.load(game, tmp_path / "a").encoding == "case"


@pytest.mark.parametrize("space", [spaces.MultiDiscrete([4, 4]), spaces.MultiBinary(8)])
def test_eight_outputs_are_not_always_eight_actions(space, tmp_path):
    env = make_env()
    env.unwrapped.action_space = space
    for source in (model := make_model(env=env), saved(model, tmp_path)):
        with pytest.raises(ValueError, match="discrete actions"):
            agents.load(SORTS, source, trust=True)


@pytest.mark.parametrize("kind", ["PPO", "DQN"])
def test_a_model_that_was_given_another_env_plays(kind, tmp_path):
    env = make_env() if kind == "DQN" else VecNormalize(DummyVecEnv([make_env]), norm_obs=False)
    model = KINDS[kind].load(saved(make_model(kind, env, steps=16), tmp_path), env=make_env())
    assert_plays_like(agent := agents.load(SORTS, model), model)
    assert not agent.verified
    model.set_env(make_env())
    assert_plays_like(agents.load(SORTS, saved(model, tmp_path)), model)


@pytest.mark.parametrize(
    ("kind", "wrapped"), [("DQN", lambda: VecNormalize(DummyVecEnv([make_env]))), ("PPO", halved)], ids=["dqn", "ppo"]
)
def test_a_model_that_has_lost_the_signs_of_its_wrapper_is_not_verified(kind, wrapped, tmp_path):
    model = KINDS[kind].load(saved(make_model(kind, wrapped(), steps=16), tmp_path), env=wrapped())
    assert not agents.load(SORTS, model).verified
    assert not agents.load(SORTS, saved(model, tmp_path)).verified
    model.set_env(make_env())
    assert agents.load(SORTS, saved(model.learn(16), tmp_path)).verified


@pytest.mark.parametrize("kind", ["QRDQN", "RecurrentPPO"])
def test_trust_loads_any_algorithm_with_its_own_extractor(kind, tmp_path):
    model = make_model(kind, features_extractor_class=Squares)
    assert_plays_like(agents.load(SORTS, saved(model, tmp_path), trust=True), model)


def test_trust_finds_a_module_in_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "my_parts.py").write_text("import sb3_models\n\nclass Mine(sb3_models.Squares): ...\n")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        model = make_model(features_extractor_class=importlib.import_module("my_parts").Mine)
        path = saved(model, tmp_path)
    del sys.modules["my_parts"]
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    with pytest.raises(ValueError, match="there is no module 'my_parts', here or"):
        agents.load(SORTS, path, trust=True)
    monkeypatch.chdir(tmp_path)
    assert_plays_like(agents.load(SORTS, path, trust=True), model)


def test_a_normaliser_is_named_trusted_and_never_dropped(tmp_path):
    model = make_model("MaskablePPO", env := VecNormalize(DummyVecEnv([make_env] * 2)), steps=16)
    path = saved(model, tmp_path)
    env.save(file := tmp_path / "statistics.pkl")
    VecNormalize(DummyVecEnv([dict_env])).save(tmp_path / "other.pkl")
    assert_plays_like(agents.load(SORTS, KINDS["MaskablePPO"].load(path), normaliser=file, trust=True), model)
    for source, how, cause in [
        (path, {"trust": False}, "runs code from the file.*--trust"),
        (path, {"normaliser": tmp_path / "absent.pkl"}, "absent.pkl is no file"),
        (path, {"normaliser": path}, "could not load"),
        (path, {"normaliser": tmp_path / "other.pkl"}, "other observations"),
        (make_model(steps=8), {}, "leave the normaliser out"),
        ("reader", {}, "reader is neither"),
    ]:
        with pytest.raises(ValueError, match=cause):
            agents.load(SORTS, source, **{"normaliser": file, "trust": True} | how)

    flags = ("--normaliser", file, "--trust", "--games", 20, "--no-exact", "--option", "worths=1,2,3,4", "--json")
    report = agents.Report.from_dict(json.loads(duel("eval", "sorts", path, *flags).stdout))
    assert report.rungs == agents.evaluate(SORTS, model, games=20, exact=False).rungs
    assert "goes with one AGENT, not with 2" in duel("ladder", "sorts", path, path, *flags).stderr
