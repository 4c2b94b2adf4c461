"""The benchmarks run, cut short. What they measure is never asserted."""

import subprocess
import sys

import pytest
from source_copy import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.torch]


def table_rows(module, *flags):
    command = [sys.executable, "-m", f"benchmarks.{module}", *map(str, flags)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    print(done.stdout)
    return [line.split("|")[1].strip() for line in done.stdout.splitlines() if line.startswith("|")]


def test_the_speed_benchmark_measures_us_and_the_peers(tmp_path):
    """All but the whole commands, which take minutes however few the repeats."""
    parts = [f"--only={part}" for part in ("batched", "jax", "networks", "rungs", "unbatched", "scaling", "threads")]
    rows = table_rows("speed", "--quick", "--chart", tmp_path / "speed.png", *parts)
    assert {"Pgx tic-tac-toe", "PettingZoo tic-tac-toe", "CartPole", "Sorts case", "Mainspring AEC", "256"} <= set(rows)
    assert {"Mainspring, against its champion", "JAX Sorts letters", "Pgx Leduc"} <= set(rows)
    assert (tmp_path / "speed.png").stat().st_size > 10_000


def test_the_grading_benchmark_times_openspiel_and_us():
    assert table_rows("known_games", "--game", "kuhn_poker", "--repeats", 1)[-1] == "`kuhn_poker`"


def test_our_learners_are_timed_beside_openspiels():
    assert table_rows("open_spiel_learners", "--seconds", 0.5, "--moves", 100_000)[-2:] == ["`nfsp`", "`escher`"]


def test_the_learning_benchmark_trains_and_draws(tmp_path):
    flags = ["--game", "mainspring-crowded", "--seeds", 1, "--steps", 1, "--jobs", 1]
    rows = table_rows("learning", *flags, "--folder", tmp_path, "--chart", tmp_path / "learning.png")
    assert rows[-1] == "`mainspring-crowded`"
    assert (tmp_path / "learning.png").stat().st_size > 10_000


def test_the_benchmark_of_drawn_floors_measures_each_cost():
    assert {"`drawn`", "`reader`", "256×256"} <= set(table_rows("drawn_floors", "--repeats", 1))


def test_the_generalisation_benchmark_compares_and_draws(tmp_path):
    flags = ["--floors", 1, 2, "--moves", 1, "--seeds", 1, "--jobs", 1, "--winds", 2, "--folder", tmp_path]
    rows = table_rows("generalisation", "ppo", *flags, "--chart", tmp_path / "curve.png")
    assert rows[-1] == "`ppo`" and (tmp_path / "curve.png").stat().st_size > 10_000
