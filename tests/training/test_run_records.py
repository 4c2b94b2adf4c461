"""What a run keeps: its best agent, the report on it, its state, and which code made it."""

import errno
import json
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from source_copy import ROOT, replace_once

import agents
import training
from duel_core import InputError

pytestmark = pytest.mark.torch

RULES = {"worths": [1, 2, 3]}
QUIET = {"options": RULES, "progress": False, "report": False}


def toy(**methods):
    from toy_algorithms import Leaning

    return type("Toy", (Leaning,), methods)


def test_the_best_agent_is_judged_on_one_scale():
    from training.runs.trainer import _badness

    exact, worse = {"exploitability": 0.1, "score/random": 0.6}, {"exploitability": 0.5, "score/random": 0.9}
    tight, wide = {"low": 0.2, "high": 0.3, "score/random": 1.0}, {"low": 0.0, "high": 1.0, "score/random": 1.0}
    ungraded = {"score/random": 1.0}
    assert sorted([ungraded, wide, worse, tight, exact], key=_badness) == [exact, tight, worse, wide, ungraded]


@pytest.mark.slow
def test_a_grading_of_bounds_does_not_beat_a_better_exact_one(tmp_path):
    def with_memory(observations, masks, state):
        return masks / masks.sum(axis=1, keepdims=True), state

    with_memory.initial_state, with_memory.encoding = lambda count: np.zeros(count), "letters"
    late = toy(agent=lambda self: "perfect" if self.calls > 1 else with_memory)
    training.train("sorts", tmp_path, algorithm=late, moves=200, gradings=2, **QUIET)
    from training.runs import checkpoints

    first, last = training.runs.read_run(tmp_path).rows
    assert "high" in first and checkpoints.read_history(tmp_path / "latest.zip").best == last


def test_no_report_outlasts_the_agent_that_it_describes(tmp_path):
    training.train("sorts", tmp_path, algorithm=(kind := toy()), moves=100, options=RULES, progress=False)
    training.train("sorts", tmp_path, algorithm=kind, resume=True, **QUIET)
    assert len(list(tmp_path.glob("report.*"))) == 2
    training.train("sorts", tmp_path, algorithm=kind, resume=True, moves=300, **QUIET)
    assert not list(tmp_path.glob("report.*"))


def test_an_edited_algorithm_resumes_but_does_not_pass_for_the_old_one(tmp_path):
    file, run = Path(shutil.copy(ROOT / "tests/support/toy_algorithms.py", tmp_path / "edited.py")), tmp_path / "run"
    training.train("sorts", run, algorithm=f"{file}:Leaning", moves=100, **QUIET)
    replace_once(file, '"moves": 100', '"moves": 700')
    training.algorithms.find(f"{file}:Leaning")
    with pytest.raises(InputError, match="is not the code that trained"):
        training.runs.read_run(run).last_agent()
    assert training.runs.read_run(run).last_agent(force=True).policy
    training.train("sorts", run, resume=True, moves=101, **QUIET)
    assert training.runs.read_run(run).rows[-1]["moves"] == 800 and training.runs.read_run(run).last_agent().policy


def test_a_run_that_crashed_before_its_first_checkpoint_starts_again(tmp_path):
    with pytest.raises(ZeroDivisionError):
        training.train("sorts", tmp_path, algorithm=toy(learn=lambda *_: 1 / 0), moves=100, **QUIET)
    training.train("sorts", tmp_path, algorithm=toy(), moves=100, **QUIET)
    assert training.runs.read_run(tmp_path).finished


def restored(state, folder):
    """What `restore` gets, after a run whose `state` is this."""
    got = []
    kind = toy(state=lambda _: state, restore=lambda _, state: got.append(state), agent=lambda _: "random")
    for resume in (False, True):
        training.train("sorts", folder, algorithm=kind, moves=100, resume=resume, **QUIET)
    return got[0]


@pytest.mark.slow
def test_a_state_may_be_larger_than_any_agents_file(tmp_path):
    from agents.network import MAX_FILE_BYTES

    assert restored({"memory": np.zeros(MAX_FILE_BYTES + 1, np.uint8)}, tmp_path)["memory"].size > MAX_FILE_BYTES
    shutil.rmtree(tmp_path)


class Moments(NamedTuple):
    count: int
    means: list


def test_jax_arrays_and_keys_serve_as_state_and_as_figures(tmp_path):
    jax = pytest.importorskip("jax")
    weights = jax.numpy.arange(6, dtype="bfloat16").reshape(2, 3)
    again = restored({"key": jax.random.key(3), "adam": Moments(2, [weights])}, tmp_path / "state")
    assert again["key"] == jax.random.key(3) and type(again["adam"]) is Moments
    assert isinstance(means := again["adam"].means[0], jax.Array) and means.dtype == weights.dtype
    assert (means == weights).all()

    counting = toy(learn=lambda *_: {"moves": jax.numpy.int32(64), "loss": weights.mean()})
    training.train("sorts", tmp_path / "figures", algorithm=counting, moves=1, **QUIET)
    row = training.runs.read_run(tmp_path / "figures").rows[-1]
    assert (row["moves"], row["train/loss"]) == (64, 2.5)


@pytest.mark.parametrize(
    ("methods", "said"),
    [
        ({"learn": lambda *_: {"moves": 1, "loss": None}}, "loss, in what Toy.learn returns, must be one number"),
        ({"learn": lambda *_: {"moves": 1, "loss": np.ones(2)}}, "loss, in what Toy.learn returns, must be one number"),
        ({"state": lambda _: {"parts": [0, np.random.default_rng(0)]}}, r"state\['parts'\]\[1\] .* not a Generator"),
    ],
)
def test_what_cannot_be_kept_is_named(tmp_path, methods, said):
    with pytest.raises(InputError, match=said):
        training.train("sorts", tmp_path, algorithm=toy(**methods), moves=1, **QUIET)


def test_a_file_system_without_locks_is_named_with_the_cure(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with pytest.raises(InputError, match=f"{tmp_path} is on a file system that grants no locks; pass an --out"):
        training.train("sorts", tmp_path, moves=1, **QUIET)


def test_a_run_that_its_container_cannot_hold_is_refused(tmp_path, monkeypatch):
    (tmp_path / "none").write_text("max\n")
    (tmp_path / "tight").write_text("1000000\n")
    monkeypatch.setattr("duel_core.io.memory.CONTAINER_LIMITS", [tmp_path / name for name in ("gone", "none", "tight")])
    with pytest.raises(InputError, match="needs about 2 MB"):
        training.train("sorts", tmp_path, algorithm=toy(memory_needed=lambda *_: 2_000_000), moves=1, **QUIET)


def test_a_run_of_format_3_opens_and_resumes(tmp_path):
    folder = shutil.copytree(ROOT / "tests/data/formats/run-3", tmp_path / "run")
    assert json.loads((folder / "run.json").read_text())["format"] == 3
    run = training.runs.read_run(folder)
    again = agents.evaluate("sorts", run.last_agent(), 2, worths=[1, 2])
    assert (run.finished, again.exploitability) == (True, pytest.approx(run.rows[-1]["exploitability"]))
    training.train("sorts", folder, resume=True, steps=run.rows[-1]["steps"] * 2, progress=False, report=False)
    assert training.runs.read_run(folder).rows[:-1][: len(run.rows)] == run.rows


def test_a_runs_own_agent_is_verified(tmp_path):
    assert training.train("sorts", tmp_path, algorithm=toy(), moves=100, options=RULES, progress=False).verified
