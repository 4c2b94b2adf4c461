"""examples/jax_self_play.py, as a script and as an algorithm."""

import subprocess
import sys

import numpy as np
import pytest
from source_copy import ROOT

pytest.importorskip("jax")

import agents
import training

pytestmark = pytest.mark.slow
EXAMPLE = ROOT / "examples/jax_self_play.py"


def test_as_a_script_it_learns_several_seeds_with_no_pytorch(tmp_path):
    code = f"import runpy, sys; sys.modules['torch'] = None; runpy.run_path({str(EXAMPLE)!r}, run_name='__main__')"
    flags = ["sorts-small", "--steps", "300000", "--seeds", "2", "--out", tmp_path / "agent.safetensors"]
    done = subprocess.run([sys.executable, "-c", code, *flags], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    first, second = done.stdout.split("seed 1", 1)
    assert "seed 0" in first and first.splitlines()[2:8] != second.splitlines()[2:8]
    report = agents.evaluate("sorts-small", tmp_path / "agent.safetensors", games=200, rungs="random")
    assert report.play == "greedy" and report.exploitability < 0.5


@pytest.mark.torch
def test_as_an_algorithm_it_trains_exports_and_restores(tmp_path):
    name, settings = f"{EXAMPLE}:JaxMagnet", {"envs": 256, "gradings": 1, "varied": 0.01}
    training.train("mainspring", tmp_path, algorithm=name, moves=300_000, report=False, progress=False, **settings)
    exported, restored = agents.load("mainspring", tmp_path), training.runs.read_run(tmp_path).last_agent()
    assert isinstance(exported.policy, agents.Network)
    assert all(map(np.array_equal, exported.policy.weights, restored.policy.weights))
    assert agents.evaluate("mainspring", exported, games=200, rungs="random").rungs[0].interval[0] > 0.8
