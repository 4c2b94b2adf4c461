"""ONNX files as agents, whoever wrote them. Only the fixtures' tests run without the `onnx` package."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from graded import SORTS
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import agents
from agents import copies
from agents.loading import onnx_file
from duel_core import InputError

FORMATS = Path(__file__).parents[1] / "data" / "formats"
STORED = FORMATS / "agent-1.onnx"
LETTERS = SORTS.encoding("letters")
WEIGHTS = np.random.default_rng(0).normal(size=(LETTERS.size, LETTERS.actions)).astype(np.float32)


def test_the_first_onnx_format_opens():
    report = agents.evaluate(SORTS, STORED, games=2)
    assert (report.play, report.verified, report.illegal_moves) == ("greedy", True, 0)
    assert report.exploitability == pytest.approx(0.976984, abs=1e-5)
    assert agents.evaluate(SORTS, STORED, games=2, greedy=False).exploitability == pytest.approx(0.916566, abs=1e-5)


def test_the_third_format_of_exported_agents_opens_and_is_written_again(tmp_path):
    agents.export(SORTS, FORMATS / "agent-3.safetensors", tmp_path / "again.safetensors")
    for path in FORMATS / "agent-3.safetensors", tmp_path / "again.safetensors":
        mixture = agents.load(SORTS, path)
        assert [(each.name, weight) for each, weight in mixture.members] == [
            ("normed", 0.5),
            ("net", 0.25),
            ("reader", 0.25),
        ]
        assert agents.evaluate(SORTS, mixture, games=2).exploitability == pytest.approx(0.755035, abs=1e-5)


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "x.onnx").write_bytes(onnx_file.with_metadata(STORED.read_bytes(), "duel_envs", '{"format": 2}'))
    with pytest.raises(InputError, match="has format 2, but this release reads up to 1"):
        agents.load(SORTS, tmp_path / "x.onnx")


def test_a_runs_folder_loads_its_onnx_file_and_a_killed_one_says_to_resume(tmp_path):
    (tmp_path / "latest.zip").touch()
    with pytest.raises(InputError, match="resume it"):
        agents.load(SORTS, tmp_path)
    shutil.copy(STORED, tmp_path / "agent.onnx")
    copies.check(SORTS, agents.load(SORTS, STORED), agents.load(SORTS, tmp_path))


def test_it_is_an_opponent_and_can_be_pickled():
    from sorts_env import sorts_v0

    agent = agents.load(SORTS, STORED, greedy=False)
    copies.check(SORTS, agent, pickle.loads(pickle.dumps(agent)))
    rewards = []
    for opponent in agent, agents.Agent("unremembered", lambda *seen: agent(*seen), "letters"):
        env = sorts_v0.GymVectorEnv(64, opponent=opponent, **SORTS.options)
        masks = env.reset(seed=0)[1]["action_mask"]
        for _ in range(30):
            _, reward, _, _, info = env.step(masks.argmax(axis=1))
            masks = info["action_mask"]
            rewards.append(reward)
    assert np.any(rewards) and np.array_equal(rewards[:30], rewards[30:])


def test_onnx_runtime_is_imported_on_first_use_with_its_telemetry_off():
    script = f"""
import os, sys, agents
assert "onnxruntime" not in sys.modules
class Standin:
    def find_spec(name, *_):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"))
            sys.exit()
sys.meta_path.insert(0, Standin)
agents.load("sorts", {str(STORED)!r})
"""
    env = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True) == "1\n"


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, STORED.stat().st_size - 1), st.integers(0, 255), st.booleans())
def test_a_damaged_file_plays_or_is_refused_clearly(tmp_path_factory, place, byte, cut):
    data = bytearray(STORED.read_bytes())
    data[place] = byte
    (path := tmp_path_factory.getbasetemp() / "damaged.onnx").write_bytes(data[:place] if cut else data)
    try:
        probs = copies.probabilities(SORTS, agents.load(SORTS, path))
    except InputError as error:
        assert "damaged.onnx" in str(error) or "logits" in str(error) or "encoding" in str(error)
    else:
        assert np.allclose(probs.sum(axis=2), 1, atol=1e-3)


def model(nodes=None, inputs=None, outputs=("logits",), weights=WEIGHTS):
    """A linear model by default. A node is (operator, inputs, output), and then any attributes."""
    onnx = pytest.importorskip("onnx")
    helper = onnx.helper
    nodes = nodes or [("MatMul", ["x", "w"], outputs[0])]
    graph = helper.make_graph(
        [helper.make_node(kind, given, [made], **dict(*more)) for kind, given, made, *more in nodes],
        "graph",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
            for name, dtype, shape in inputs or [("x", weights.dtype, ["n", len(weights)])]
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [onnx.numpy_helper.from_array(weights, "w")],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def loaded(made, folder):
    (folder / "x.onnx").write_bytes(made.SerializeToString())
    return agents.load(SORTS, folder / "x.onnx")


X = ("x", "float32", ["n", LETTERS.size])
SCORES = ("MatMul", ["x", "w"], "scores")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_logits_are_masked_and_the_file_is_unverified(dtype, tmp_path):
    agent = loaded(model(weights=WEIGHTS.astype(dtype)), tmp_path)
    assert (agent.encoding, agent.verified) == ("letters", False)
    copies.check(SORTS, agents.from_logits(lambda rows: rows @ WEIGHTS, "letters"), agent)


def test_probabilities_are_played_as_they_are_beside_any_other_output(tmp_path):
    agent = loaded(model([SCORES, ("Softmax", ["scores"], "probs")], outputs=("scores", "probs")), tmp_path)
    observations, masks = copies.probe_positions(SORTS, "letters")
    assert np.allclose(agent(observations, masks), softmax(observations @ WEIGHTS, axis=1), atol=1e-5)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float32"])
def test_a_second_input_gets_the_masks(dtype, tmp_path):
    nodes = [("Cast", ["m"], "legal", {"to": 1}), ("LpNormalization", ["legal"], "probs", {"p": 1})]
    agent = loaded(model(nodes, [X, ("m", dtype, ["n", LETTERS.actions])], ("probs",)), tmp_path)
    copies.check(SORTS, agents.from_logits(lambda rows: 0 * rows @ WEIGHTS, "letters"), agent)


def test_exporting_a_strangers_file_changes_only_its_metadata(tmp_path):
    made = model()
    made.metadata_props.add(key="author", value="someone")
    agents.export(SORTS, agent := loaded(made, tmp_path), tmp_path / "y.onnx", origin={"note": 1})
    again = type(made).FromString((tmp_path / "y.onnx").read_bytes())
    assert again.graph == made.graph and again.metadata_props[0].value == "someone"
    assert json.loads(again.metadata_props[1].value)["origin"] == {"note": 1}
    copies.check(SORTS, agent, agents.load(SORTS, tmp_path / "y.onnx"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": ("linear_2",)}, r"\['linear_2'\].*name one logits or probs.*output_names"),
        ({"inputs": [("x", "float32", [1, LETTERS.size])]}, "fixed at a batch size of 1"),
        ({"inputs": [("x", "float32", ["n", 2, LETTERS.size])]}, "a batch of flat rows"),
        ({"inputs": [X, ("h", "float32", ["n", 9]), ("c", "float32", ["n", 9])]}, r"has the inputs \['x', 'h', 'c'\]"),
        ({"inputs": [X, ("h", "float32", ["n", 9])]}, "second input, which gets the masks, takes 9"),
        ({"weights": WEIGHTS.astype(np.int64)}, r"is a tensor\(int64\)"),
        ({"weights": WEIGHTS[1:]}, "has 35 inputs and 5 actions"),
        ({"weights": WEIGHTS[:, 0]}, "a row of logits for each observation"),
        ({"weights": WEIGHTS * np.nan}, "hold a NaN"),
        ({"outputs": ("probs",)}, "are these logits"),
        ({"nodes": [("Invented", ["x"], "logits")]}, "no model that ONNX Runtime can run"),
        ({"nodes": [SCORES, ("Softmax", ["scores"], "logits", {"axis": 0})]}, "plays otherwise in batches"),
        ({"nodes": [SCORES, ("RandomNormalLike", ["scores"], "logits")]}, "as in eval mode"),
    ],
)
def test_a_model_that_does_not_fit_is_told_why(options, message, tmp_path, capfd):
    with pytest.raises(InputError, match=message):
        loaded(model(**options), tmp_path)
    assert tuple(capfd.readouterr()) == ("", "")


@pytest.mark.parametrize("place", ["initializer", "constant", "subgraph", "function", "sparse"])
def test_external_data_is_refused_wherever_it_is(place, tmp_path, monkeypatch):
    made = model()
    helper = sys.modules["onnx"].helper
    monkeypatch.chdir(tmp_path)
    (tmp_path / "weights").write_bytes(WEIGHTS.tobytes())
    tensor = made.graph.initializer.pop()
    tensor.ClearField("raw_data")
    tensor.data_location = tensor.EXTERNAL
    tensor.external_data.add(key="location", value="weights")
    constant = helper.make_node("Constant", [], ["w"], value=tensor)
    if place == "initializer":
        made.graph.initializer.append(tensor)
    elif place == "constant":
        made.graph.node.insert(0, constant)
    elif place == "subgraph":
        made.graph.node.append(
            helper.make_node("If", ["x"], ["y"], then_branch=helper.make_graph([constant], "", [], []))
        )
    elif place == "function":
        made.functions.add().node.append(constant)
    else:
        made.graph.sparse_initializer.add(values=tensor)
    with pytest.raises(InputError, match="keeps weights in another file"):
        loaded(made, tmp_path)


@pytest.mark.parametrize("content", [b"", b"not a model", STORED.read_bytes()[:2000]], ids=["empty", "text", "cut"])
def test_what_is_no_model_is_called_damaged(content, tmp_path):
    (tmp_path / "x.onnx").write_bytes(content)
    with pytest.raises(InputError, match=r"x\.onnx is damaged"):
        agents.load(SORTS, tmp_path / "x.onnx")
