"""Whole comparisons, on real worker processes."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from comparing import RULES, TESTS, TOY, compare, stamps
from typer.testing import CliRunner

import agents
import training
from duel_cli.app import app
from duel_core import InputError

pytestmark = [pytest.mark.torch, pytest.mark.usefixtures("here")]

FIXTURE = TESTS / "data/formats/comparison-1"


@pytest.mark.slow
def test_failures_cost_no_other_run_and_a_later_command_does_only_what_is_missing(here, no_figures):
    for fault in ("raise-1", "die-2"):
        (here / fault).touch()
    first = compare(f"{TOY} notes=.", seeds=4)
    errors = [run.error for run in first.algorithms[0].runs]
    assert first.failed and errors[0] is errors[3] is None
    assert errors[1].startswith("ArithmeticError: as asked") and errors[2].startswith("its process died (Killed")
    assert "past half way\nTraceback" in Path("out", errors[1].partition("; see ")[2]).read_text()
    assert len({(here / f"pid-{seed}").read_text() for seed in range(3)}) == 1  # one worker, until it died

    for fault in ("raise-1", "die-2"):
        (here / fault).unlink()
    kept = stamps("runs/*/seed-[03]/*")
    second = compare(f"./{TOY}", "notes=.", (TOY, {"lean": 0.5, "label": "steep"}), seeds=4)
    assert not second.failed and kept and kept.items() <= stamps("runs/*/*/*").items()

    game = agents.make_game("sorts", **RULES)
    last = [training.runs.read_run(Path("out", each.runs[2].folder)).last_agent() for each in second.algorithms]
    table = agents.ladder(game, *last, games=2, progress=False).agents[-2:]
    assert [each.runs[2].exploitability for each in second.algorithms] == pytest.approx(
        [row.exploitability for row in table]
    )
    assert [pair.duels[2].score for pair in second.head_to_head] == pytest.approx(
        [table[0].results[-1].exact, table[1].results[-2].exact]
    )
    assert [point.moves for point in second.algorithms[1].runs[0].curve] == [500, 1000]


@pytest.mark.slow
def test_a_class_from_a_notebook_runs_for_its_cpu_time_beside_a_built_in(no_figures):
    from toy_algorithms import Leaning

    class Sleepy(Leaning):
        @dataclass(frozen=True)
        class Settings(Leaning.Settings):
            K: float = 0.02

        def learn(self, progress):
            time.sleep(self.settings.K * (self.calls < 10))
            return super().learn(progress)

    result = compare(
        (Sleepy, {"k": 0.02, "label": "Sleepy"}),
        "magnet envs=32 actor=8 critic=8 varied_starts=0",
        moves=None,
        minutes=0.002,
    )
    assert not result.failed, str(result)
    assert result.algorithms[0].name == "Sleepy" and result.head_to_head[0].exact
    assert all(each.runs[0].cpu_seconds >= 0.12 for each in result.algorithms)
    assert result.algorithms[0].runs[0].moves > 1000  # by the wall's clock, it would have stopped at 600


@pytest.mark.parametrize(
    ("algorithms", "changes", "words"),
    [
        (["magnet", "mmm"], {}, "unknown algorithm 'mmm'"),
        (["magnet", "gone.py:Mine"], {}, "there is no file"),
        (["magnet", f"{TOY} lean=much"], {}, "toy.py:Leaning: lean must be"),
        (["magnet", TOY], {"settings": {"envs": 8}}, "toy.py:Leaning: unknown setting 'envs'"),
        (["magnet encoding=runes"], {}, "magnet: unknown sorts encoding"),
        (["magnet opponents=nobody"], {}, "magnet: unknown agent"),
        (["magnet threads=2"], {}, "threads cannot be set"),
        (["envs=8", "magnet"], {}, "comes before any algorithm"),
        (["magnet envs=8 envs=16"], {}, "envs is given twice"),
        (["magnet envs=1k", "MAGNET", "envs = 1000"], {}, "is given twice"),
        (["magnet", f"{TOY} label=magnet"], {}, "two algorithms are named magnet"),
        ([], {}, "name an algorithm"),
        (["magnet"], {"minutes": 1}, "one budget"),
        (["magnet"], {"moves": None}, "one budget"),
        (["magnet"], {"moves": "2.000"}, "ambiguous"),
        (["magnet"], {"seeds": 0}, "seeds must be"),
        (["magnet"], {"tune": -1}, "tune must be"),
        (["magnet"], {"tune": 4, "first_seed": 1_000_000}, "first_seed must be"),
        (["magnet"], {"tune": 4, "options": {"worths": [1] * 12}}, "cannot be graded"),
        (["magnet"], {"jobs": 0}, "jobs must be"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(algorithms, changes, words):
    with pytest.raises(InputError, match=words):
        compare(*algorithms, **changes)
    assert not Path("out").exists()


def test_a_folder_of_the_users_own_is_left_alone():
    Path("out/figures").mkdir(parents=True)
    with pytest.raises(InputError, match="holds figures, which is not a comparison's"):
        compare("magnet")


def test_a_comparison_of_format_1_opens_whole_and_keeps_its_terms(no_figures):
    from training.comparison.results import Comparison

    stored = json.loads((FIXTURE / "results.json").read_text())
    opened = Comparison.from_dict(stored).to_dict()
    assert opened["head_to_head"] == stored["head_to_head"]
    for now, then in zip(opened["algorithms"], stored["algorithms"], strict=True):
        assert (now["median"], now["confidence"]) == (then["median"], 0.5)
        for run, old in zip(now["runs"], then["runs"], strict=True):
            assert run["curve"] == [point | {"held_out": None} for point in old.pop("curve")]
            assert run.items() >= old.items()

    shutil.copytree(FIXTURE, "out")
    for other in ({"moves": 5}, {"moves": None, "minutes": 1}, {"moves": stored["moves"], "options": {}}):
        with pytest.raises(InputError, match=r"out compares sorts \(worths=\[1, 2, 3\]\) at 20,000 moves a run, not"):
            compare("magnet", **other)


@pytest.mark.slow
def test_a_worker_that_is_terminated_goes_on_from_its_checkpoint(here, no_figures):
    (here / "terminate-0").touch()
    (run,) = compare(f"{TOY} notes=.").algorithms[0].runs
    (log,) = Path("out/logs").iterdir()
    assert run.error is None and not (here / "terminate-0").exists() and not Path("out/superseded").exists()
    assert log.read_text().count("past half way") == 4  # so no step was taken twice


def test_a_full_disk_stops_the_command_and_blames_no_run(monkeypatch):
    from training.comparison import jobs, workers

    def fill_up(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(workers.Pool, "each", lambda _, due: ((job, jobs.attempt(fill_up)) for job in due))
    with pytest.raises(OSError, match="Make room, then give the same command again: 'out'"):
        compare(TOY)
    assert json.loads(Path("out/ledger.json").read_text())["runs"] == {}


def until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")


@pytest.mark.slow
@pytest.mark.posix
def test_the_command_is_killed_and_goes_on(here, no_figures):
    flags = "--seeds 2 --moves 1k --jobs 1 --gradings 2 --option worths=1,2,3 --set notes=. --out out --json"
    command = [sys.executable, "-m", "duel_cli", "compare", "sorts", TOY, *flags.split()]
    (here / "stall-1").touch()
    pid, kept = here / "pid-1", None
    for number, status in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)):
        pid.write_text("")
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                until(lambda: pid.read_text() or process.poll() is not None)
                with pytest.raises(InputError, match="another command is comparing"):
                    compare(TOY)
            finally:
                os.kill(process.pid, number)
            assert (process.wait(), process.stdout.read()) == (status, b"")
        until(lambda: not alive(pid.read_text()))
        kept = kept or stamps("runs/*/seed-0/*")

    (here / "stall-1").unlink()
    data = json.loads(CliRunner().invoke(app, command[3:], catch_exceptions=False).stdout)
    assert data == json.loads(Path("out/results.json").read_text()) and kept == stamps("runs/*/seed-0/*")
    assert (data["format"], data["game"], data["algorithms"][0]["name"]) == (3, "sorts", TOY)
    assert [(run["seed"], run["moves"]) for run in data["algorithms"][0]["runs"]] == [(0, 1000), (1, 1000)]
