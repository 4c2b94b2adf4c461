"""However a model is built, changed and saved, it plays as its `predict` does, or is refused with the true cause."""

import inspect
import random

import numpy as np
import pytest
from graded import SORTS
from gymnasium import wrappers
from sb3_models import GREEDY, KINDS, assert_plays_like, contrib, dict_env, make_env, make_model, nn, saved, sb3, torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

import agents

pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("ignore")]

WRAPPERS = {
    "none": lambda make: DummyVecEnv([make] * 2),
    "monitor": lambda make: VecMonitor(DummyVecEnv([make])),
    "rewards": lambda make: VecNormalize(DummyVecEnv([make] * 2), norm_obs=False),
    "VecNormalize": lambda make: VecNormalize(DummyVecEnv([make] * 2)),
    "float64": lambda make: DummyVecEnv([lambda: wrappers.DtypeObservation(make(), np.float64)]),
    "NormalizeObservation": lambda make: DummyVecEnv([lambda: wrappers.NormalizeObservation(make())]),
}


def test_every_algorithm_with_discrete_actions_is_covered():
    offered = {name: kind for library in (sb3, contrib) for name, kind in inspect.getmembers(library, inspect.isclass)}
    for name, kind in offered.items():
        if issubclass(kind, BaseAlgorithm) and name not in KINDS:
            with pytest.raises(AssertionError, match="only supports"):
                kind("MlpPolicy", make_env())


def draw_options(kind, choose):
    shapes = [None, [], [76], (9, 5), [np.int64(6)]] + [{"pi": [7], "vf": [3, 3]}, {"vf": [2]}] * (kind not in GREEDY)
    options = {"net_arch": choose(shapes), "activation_fn": choose([None, nn.ReLU, nn.Tanh, nn.GELU, nn.Hardtanh])}
    if kind == "QRDQN":
        options["n_quantiles"] = choose([None, 1, 5])
    elif kind == "ARS":
        options = choose([options, options, {"policy": "LinearPolicy"}]) | {"with_bias": choose([None, True, False])}
    elif kind == "RecurrentPPO":
        options |= {"lstm_hidden_size": choose([5, 76]), "n_lstm_layers": choose([1, 2])}
        options |= {"lstm_kwargs": choose([None, {"bias": False}, {"dropout": 0.5}])}
        options |= choose([{}, {"enable_critic_lstm": False}, {"enable_critic_lstm": False, "shared_lstm": True}])
    elif kind != "DQN":
        options["share_features_extractor"] = choose([None, False])
    return {key: value for key, value in options.items() if value is not None}


def compile_a_part(model, choose):
    name = choose([name for name, _ in model.policy.named_modules() if "lstm" not in name and "extractors" not in name])
    parent, _, child = f"policy.{name}".rstrip(".").rpartition(".")
    owner = model.policy.get_submodule(parent.partition(".")[2]) if parent else model
    setattr(owner, child, torch.compile(getattr(owner, child), backend="eager"))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", [*range(5), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(5, 15))])
def test_a_model_plays_as_predict_does_or_is_refused_with_the_true_cause(kind, seed, tmp_path):
    choose = random.Random(f"{kind} {seed}").choice
    make = choose([make_env, lambda: make_env(encoding="letters")] + [dict_env] * (kind != "ARS"))
    wrapper = choose(list(WRAPPERS)[: 4 if make is dict_env else None])
    options = draw_options(kind, choose)
    model = make_model(kind, env := WRAPPERS[wrapper](make), steps=16, **options)
    afterwards = choose(["nothing", "reload", "set_env"])
    if afterwards == "reload":
        model = KINDS[kind].load(saved(model, tmp_path), env=env)
    elif afterwards == "set_env":
        model.set_env(env)
    if choose([False, True]):
        compile_a_part(model, choose)
    path, copy = saved(model, tmp_path), tmp_path / "copy.safetensors"

    def refused(cause, source, **how):
        with pytest.raises(ValueError, match=cause):
            agents.load(SORTS, source, **how)

    def plays(source, **how):
        agent = agents.load(SORTS, source, **how)
        assert (agent.greedy, agent.stateful) == (kind in GREEDY, kind == "RecurrentPPO")
        assert agent.verified == (wrapper != "float64" and afterwards == "nothing")
        assert_plays_like(agent, model)

    custom = options.get("activation_fn") is nn.Hardtanh
    with torch.compiler.set_stance("force_eager"):  # tracing takes seconds, and changes no answer
        if wrapper == "NormalizeObservation":
            for source in (model, path):
                refused("NormalizeObservation", source, trust=True)
            return
        plays(model)
        if wrapper == "VecNormalize":
            env.save(tmp_path / "statistics.pkl")
            plays(path, normaliser=tmp_path / "statistics.pkl", trust=True)
            if afterwards == "nothing":
                refused("--normaliser FILE", path, trust=custom)
            else:
                assert not agents.load(SORTS, path, trust=custom).verified
        else:
            if custom:
                refused("Hardtanh.*--trust", path)
            plays(path, trust=custom)

        causes = {"only a plain": kind == "RecurrentPPO", "normaliser": wrapper == "VecNormalize", "Hardtanh": custom}
        if cause := next((cause for cause, holds in causes.items() if holds), None):
            with pytest.raises(ValueError, match=cause):
                agents.export(SORTS, model, copy)
        else:
            agents.export(SORTS, model, copy)
            plays(copy)
