"""PyTorch's agents as ONNX: written by `agents.export`, or by their authors with PyTorch's own exporter."""

import json
import logging
import subprocess
import sys
import warnings
from dataclasses import replace

import numpy as np
import pytest
from graded import SORTS, network
from sb3_models import Normed, assert_plays_like, dict_env, make_env, make_model, nn, torch
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import agents
from agents import copies
from duel_core import InputError

pytestmark = pytest.mark.torch
LETTERS = SORTS.encoding("letters")


class Everything(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(LETTERS.size, 32)
        self.convolve = nn.Sequential(nn.Conv1d(4, 4, 3, padding=1), nn.BatchNorm1d(4), nn.Tanh(), nn.Dropout(0.3))
        self.attend = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.recur = nn.GRU(8, 8, batch_first=True)
        self.head = nn.Linear(8, LETTERS.actions)

    def forward(self, observations):
        tokens = self.attend(self.convolve(self.embed(observations).reshape(len(observations), 4, 8)))
        return 5 * self.head(self.recur(tokens)[0][:, -1])


def small(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(LETTERS.size, 8), nn.LayerNorm(8), nn.Tanh(), nn.Linear(8, LETTERS.actions))


def exploitability(agent):
    return agents.evaluate(SORTS, agent, games=2, progress=False).exploitability


def test_every_kind_of_layer_travels_quietly_and_is_graded_without_pytorch(tmp_path, capfd, caplog):
    torch.manual_seed(0)
    module = Everything()
    module(torch.rand(64, LETTERS.size))  # which moves BatchNorm's statistics
    agent, path = agents.from_logits(module, "letters"), tmp_path / "x.onnx"
    before, random_state = copies.probabilities(SORTS, agent), torch.get_rng_state()
    with warnings.catch_warnings(action="error"), caplog.at_level(logging.WARNING):
        agents.export(SORTS, agent, path, origin={"note": "λ"})
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")
    assert [file.name for file in tmp_path.iterdir()] == ["x.onnx"]
    assert __file__.encode() not in path.read_bytes()
    assert "len" not in globals()
    assert module.training and torch.equal(torch.get_rng_state(), random_state)
    assert np.array_equal(copies.probabilities(SORTS, agent), before)

    script = "import sys; sys.modules.update(torch=None, onnx=None); import duel_cli; duel_cli.main()"
    arguments = ["eval", "sorts", path, "--option", "worths=1,2,3,4", "--games", "2", "--json"]
    report = json.loads(subprocess.check_output([sys.executable, "-c", script, *arguments]))
    assert (report["verified"], report["illegal_moves"]) == (True, 0)
    assert report["exploitability"] == pytest.approx(exploitability(agent), abs=1e-5)
    with pytest.raises(InputError, match="was made for worths"):
        agents.load("sorts", path, worths=[1, 1, 1, 9])


def test_a_mixture_with_modules_is_one_file(tmp_path):
    doubles = agents.from_logits(small().double(), "letters")
    mixture = agents.load(SORTS, {replace(doubles, greedy=True): 2, network(SORTS, "letters"): 1, "reader": 1})
    with pytest.raises(InputError, match=r"ends in \.safetensors"):
        agents.export(SORTS, mixture, tmp_path / "mix.onnx")
    with pytest.raises(InputError, match=r"ends in \.onnx"):
        agents.export(SORTS, doubles, tmp_path / "one.safetensors")
    agents.export(SORTS, mixture, tmp_path / "mix.safetensors")
    assert [file.name for file in tmp_path.iterdir()] == ["mix.safetensors"]
    loaded = agents.load(SORTS, tmp_path / "mix")
    assert [(member.name, member.greedy, weight) for member, weight in loaded.members] == [
        ("Sequential", True, 0.5),
        ("net", False, 0.25),
        ("reader", False, 0.25),
    ]
    assert loaded.verified
    copies.check(SORTS, mixture, loaded)


@pytest.mark.parametrize("masked", [True, False])
def test_a_plain_network_is_masked_in_onnx_only_if_it_was(masked, tmp_path):
    agent = network(SORTS, "letters", masked=masked)
    agents.export(SORTS, agent, tmp_path / "x.onnx")
    assert exploitability(tmp_path / "x") == pytest.approx(exploitability(agent), abs=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_model("MaskablePPO", steps=8, features_extractor_class=Normed),
        lambda: make_model("PPO", VecNormalize(DummyVecEnv([dict_env]), norm_obs_keys=["observation"]), steps=8),
        pytest.param(lambda: make_model("A2C", VecNormalize(DummyVecEnv([make_env])), steps=8), marks=pytest.mark.slow),
        pytest.param(lambda: make_model("DQN", steps=8, features_extractor_class=Normed), marks=pytest.mark.slow),
    ],
)
def test_a_stable_baselines3_model_of_any_architecture_travels(make, tmp_path):
    agents.export(SORTS, model := make(), tmp_path / "x.onnx")
    assert_plays_like(agents.load(SORTS, tmp_path / "x.onnx"), model)


class Wrapped(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.inner, self.how = small(), forward

    def forward(self, observations):
        return self.how(self.inner(observations))


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda logits: logits - logits.mean(dim=0), "plays otherwise in batches of 1"),
        (lambda logits: logits * (2 if torch.compiler.is_compiling() else 1), "does not play as the original does"),
        (lambda logits: torch.stack([logits[row] for row in range(len(logits))]), "as a loop over them does"),
        (lambda logits: logits if logits.sum() > 0 else -logits, r"^PyTorch cannot export Wrapped as ONNX: [^\n]+$"),
    ],
)
def test_an_export_that_would_play_otherwise_leaves_the_old_file(forward, message, tmp_path, capfd):
    (path := tmp_path / "x.onnx").write_bytes(b"old")
    with pytest.raises(InputError, match=message):
        agents.export(SORTS, agents.from_logits(Wrapped(forward), "letters"), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
    assert tuple(capfd.readouterr()) == ("", "")


def test_a_bare_module_and_a_function_are_told_what_to_do(tmp_path):
    with pytest.raises(InputError, match=r"pass agents\.from_logits"):
        agents.export(SORTS, small(), tmp_path / "x.onnx")
    with pytest.raises(InputError, match="a PyTorch module from"):
        agents.export(SORTS, agents.from_logits(lambda rows: rows[:, :8]), tmp_path / "x.onnx")


@pytest.mark.filterwarnings("ignore")
def test_pytorchs_defaults_are_told_what_to_change_until_the_file_plays(tmp_path):
    module, path, example = small().eval(), tmp_path / "x.onnx", (torch.zeros(2, LETTERS.size),)
    options = {"dynamo": True}
    for cure, option in [
        ("external_data=False", {"external_data": False}),
        (r'dynamic_shapes=\(\{0: "batch"\},\)', {"dynamic_shapes": ({0: "batch"},)}),
        (r'output_names=\["logits"\]', {"output_names": ["logits"]}),
    ]:
        torch.onnx.export(module, example, path, **options)
        with pytest.raises(InputError, match=cure):
            agents.load(SORTS, path)
        options |= option
    torch.onnx.export(module, example, path, **options)
    copies.check(SORTS, agents.from_logits(module, "letters"), agents.load(SORTS, path))


@pytest.mark.filterwarnings("ignore")
def test_a_torchrl_actor_reaches_the_grader(tmp_path):
    tensordict = pytest.importorskip("tensordict.nn")
    actor = tensordict.TensorDictModule(small().eval(), in_keys=["observation"], out_keys=["logits"])
    torch.onnx.export(
        actor,
        (torch.zeros(2, LETTERS.size),),
        tmp_path / "x.onnx",
        output_names=["logits"],
        dynamic_shapes=({0: "batch"},),
        external_data=False,
    )
    wanted = exploitability(agents.from_logits(actor.module, "letters"))
    agents.export(SORTS, agents.from_logits(actor, "letters"), tmp_path / "ours.onnx")
    for name in ("x.onnx", "ours.onnx"):
        assert exploitability(tmp_path / name) == pytest.approx(wanted, abs=1e-5)
