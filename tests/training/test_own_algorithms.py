"""The protocol, through the tutorial's algorithm; the callback; and the search with Optuna."""

import runpy
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import agents
import training
from duel_cli.app import app
from duel_core import InputError

pytestmark = pytest.mark.torch

EXAMPLES = Path(__file__).parents[2] / "examples"
HEDGE = f"{EXAMPLES / 'hedge.py'}:Hedge"
QUIET = {"options": {"worths": [1, 2, 3]}, "progress": False, "report": False}
TINY = {"envs": 32, "rollout": 8, "actor": 8, "critic": 8, "varied_starts": 0, **QUIET}


def test_the_tutorial_learns_and_resumes(tmp_path):
    words = ["train", "sorts", "--option=worths=1,2,3", "--algorithm", HEDGE, "--out", str(tmp_path)]
    done = CliRunner().invoke(app, [*words, "--set=moves=100k", "--set=games=256"], catch_exceptions=False)
    assert "Exploitability" in done.stdout
    before = training.runs.read_run(tmp_path).rows[-1]
    training.train("sorts", tmp_path, algorithm=HEDGE, resume=True, moves=before["moves"] + 1, **QUIET)
    run = training.runs.read_run(tmp_path)
    graded = agents.evaluate("sorts", run.last_agent(), 2, worths=[1, 2, 3]).exploitability
    assert run.rows[-1]["moves"] > before["moves"]
    assert graded == pytest.approx(run.rows[-1]["exploitability"])
    assert graded < 0.1
    with pytest.raises(InputError, match="keeps its algorithm"):
        training.train("sorts", tmp_path, algorithm="ppo", resume=True)


def test_an_agent_of_the_users_own_kind_comes_from_the_run(tmp_path):
    training.train("sorts", tmp_path, algorithm=HEDGE, games=64, moves=3000, gradings=2, keep_checkpoints=True, **QUIET)
    run = training.runs.read_run(tmp_path)
    first = next(row for row in run.rows if "exploitability" in row)
    graded = agents.evaluate("sorts", run.agent_at(first["steps"]), 2, worths=[1, 2, 3]).exploitability
    assert graded == pytest.approx(first["exploitability"]) != run.rows[-1]["exploitability"]
    with pytest.raises(InputError, match=rf"steps \[{first['steps']}, "):
        run.agent_at(1)
    for source in (tmp_path, tmp_path / f"checkpoints/{first['steps']:012}.zip"):
        with pytest.raises(InputError, match=r"read_run\(folder\)"):
            agents.load("sorts", source, worths=[1, 2, 3])


def test_a_runs_file_never_says_what_to_import(tmp_path):
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'marker')!r}, 'w')")
    about = (EXAMPLES.parent / "tests/data/formats/run-1/run.json").read_text()
    (tmp_path / "run.json").write_text(about.replace("{", f'{{"algorithm": "{tmp_path}/mine.py:Unnamed",', 1))
    with pytest.raises(InputError, match="name that, wherever its file is now, as --algorithm"):
        training.train("sorts", tmp_path, resume=True)
    assert not (tmp_path / "marker").exists()


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("alphago", "choose from: magnet, ppo"),
        ("pathlib:Path", "subclass of training.Algorithm"),
        ("training:Algorithm", "lacks the methods: agent, learn, restore, state"),
        ("nowhere.py:Mine", "no file"),
    ],
)
def test_what_is_no_algorithm_is_refused(name, said):
    with pytest.raises(InputError, match=said):
        training.algorithms.find(name)


@pytest.mark.parametrize(
    ("methods", "said"),
    [
        ({"learn": lambda *_: 5}, "must be a dict such as"),
        ({"learn": lambda *_: {"moves": 0}}, "moves, in what Broken.learn returns"),
        ({"state": lambda _: {"rng": np.random.default_rng(0)}}, "plain data, not a Generator"),
    ],
)
def test_a_broken_algorithm_is_told_what_is_wrong(tmp_path, methods, said):
    broken = type("Broken", (training.algorithms.find(HEDGE),), methods)
    with pytest.raises(InputError, match=said):
        training.train("sorts", tmp_path, algorithm=broken, games=4, moves=1, **QUIET)


def test_a_callback_stops_a_run_and_every_graded_checkpoint_is_kept(tmp_path):
    seen = []

    def two_rows(row):
        seen.append(row)
        return len(seen) != 2

    training.train("sorts", tmp_path, moves=2048, gradings=4, keep_checkpoints=True, callback=two_rows, **TINY)
    assert (training.runs.read_run(tmp_path).finished, [row["moves"] for row in seen]) == (False, [512, 1024])
    training.train("sorts", tmp_path, resume=True, callback=two_rows, **QUIET)
    assert (training.runs.read_run(tmp_path).finished, [row["moves"] for row in seen][2:]) == (True, [1536, 2048])
    for row in seen:
        kept = agents.evaluate("sorts", tmp_path / f"checkpoints/{row['steps']:012}.safetensors", 2, worths=[1, 2, 3])
        assert kept.exploitability == pytest.approx(row["exploitability"])


def test_a_resume_under_a_limit_that_is_past_names_the_old_one(tmp_path, capsys):
    training.train("sorts", tmp_path, steps=3000, gradings=4, callback=lambda row: False, **TINY)
    training.train("sorts", tmp_path, resume=True, steps=8, report=False)
    assert "Its limit used to be steps=3000." in "".join(capsys.readouterr())


def test_cpu_minutes_count_learning_alone(tmp_path, monkeypatch):
    from training.runs import trainer

    clock = iter(range(10**6))  # a second passes at each reading
    monkeypatch.setattr(trainer.time, "process_time", lambda: next(clock))
    training.train("sorts", tmp_path, cpu_minutes=0.1, gradings=2, callback=lambda _: next(clock), **TINY)
    assert [(row["cpu_seconds"], row["moves"]) for row in training.runs.read_run(tmp_path).rows] == [
        (3, 768),
        (6, 1536),
    ]


def test_a_run_of_format_2_opens_and_resumes(tmp_path):
    folder = shutil.copytree(EXAMPLES.parent / "tests/data/formats/run-2", tmp_path / "run")
    run = training.runs.read_run(folder)
    again = agents.evaluate("sorts", run.last_agent(), 2, worths=[1, 2])
    assert (run.finished, again.exploitability) == (True, pytest.approx(run.rows[-1]["exploitability"]))
    training.train("sorts", folder, resume=True, steps=run.rows[-1]["steps"] * 2, progress=False, report=False)
    assert training.runs.read_run(folder).rows[:-1][: len(run.rows)] == run.rows


@pytest.mark.slow
def test_the_search_prunes(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["optuna_search.py", "--trials", "10", "--moves", "80k"])
    monkeypatch.setattr(training, "train", partial(training.train, start_pool=64, envs=256, batch_size=2048, threads=1))
    study = runpy.run_path(str(EXAMPLES / "optuna_search.py"), run_name="__main__")["study"]
    assert {trial.state.name for trial in study.trials} == {"COMPLETE", "PRUNED"}
