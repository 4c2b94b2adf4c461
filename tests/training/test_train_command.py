"""What is typed after `duel` reaches the trainer, or gets a message."""

import os
import signal
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import training
from duel_cli.app import app
from duel_core import InputError


def duel(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.mark.parametrize("command", ["train", "eval", "ladder", "solve", "play", "replay"])
def test_a_missing_argument_gets_the_usage(command):
    result = duel(command)
    assert (result.exit_code, "Missing argument" in result.output) == (2, True)


def test_the_rllib_command_has_its_help_without_ray():
    done = subprocess.run([sys.executable, "-m", "training.rllib", "-h"], capture_output=True, text=True, check=True)
    assert "--env-runners" in done.stdout


@pytest.mark.torch
def test_a_configs_floor_file_is_beside_the_config(tmp_path, monkeypatch):
    asked = {}
    monkeypatch.setattr(training, "train", lambda *_, **keywords: asked.update(keywords))
    (tmp_path / "floors").mkdir()
    (tmp_path / "floors/mine.txt").write_text("I..C\n")
    (tmp_path / "c.toml").write_text('steps = 1\nseed = 4\n[Options]\nfloor = "floors/mine.txt"\nwinds = 2\n')
    duel("train", "mainspring", "--config", tmp_path / "c.toml", "--option", "winds=3", "--steps", "2")
    assert (asked["options"], asked["steps"], asked["seed"]) == ({"floor": "I..C\n", "winds": "3"}, "2", 4)


MINE = """
import dataclasses, training
class Mine(training.SelfPlay):
    @dataclasses.dataclass(frozen=True)
    class Settings(training.SelfPlay.Settings):
        K: int = 0
        k: int = 0
"""


@pytest.mark.torch
def test_flags_are_laid_over_a_config_by_the_algorithms_own_names(tmp_path, monkeypatch):
    asked = {}
    monkeypatch.setattr(training, "train", lambda *_, **keywords: asked.update(keywords))
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "c.toml").write_text(f'Algorithm = "{tmp_path}/mine.py:Mine"\nK = 1\nk = 2\nEnvs = 3\nSEED = 4')
    duel("train", "sorts", "--config", tmp_path / "c.toml", "--set", "K=5", "--set", "ENVS=6", "--seed", "7")
    assert [asked[key] for key in ("K", "k", "envs", "seed")] == ["5", 2, "6", 7] and len(asked) == 7


@pytest.mark.torch
@pytest.mark.parametrize("name", ["options", "resume", "out", "game", "progress"])
def test_an_argument_of_train_is_no_setting(name):
    with pytest.raises(InputError, match=f"unknown setting '{name}'"):
        duel("train", "sorts", "--set", f"{name}=1")


@pytest.mark.torch
def test_the_hint_to_resume_can_be_pasted(tmp_path, monkeypatch):
    from training.runs.display import Display

    monkeypatch.setattr(Display, "update", lambda *_: os.kill(os.getpid(), signal.SIGINT))
    out = tmp_path / ("my long run " * 9 + "1")
    result = duel("train", "sorts", "--option=worths=1,2", "--set=envs=8", "--set=varied_starts=0", "--out", out)
    assert result.exit_code == 130
    assert f"To go on: duel train sorts --out '{out}' --resume\n" in result.stdout
