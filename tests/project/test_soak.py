"""The soak command passes on the real code, and fails on each kind of fault that it looks for."""

import numpy as np
import pytest
from source_copy import ROOT, copy_source, python, replace_once

from benchmarks import soak
from duel_core.adapters.vector import CompiledVectorEnv

pytestmark = pytest.mark.posix


@pytest.mark.slow
def test_a_short_soak_passes():
    ran = python(ROOT, "-m", "benchmarks.soak", "--steps", "200000")
    assert ran.returncode == 0, ran.stderr
    assert [line.partition(" steps")[0] for line in ran.stdout.splitlines()] == [f"{n}: 200,704" for n in soak.ENVS]


@pytest.mark.slow
def test_a_planted_bad_index_fails_it_even_beside_a_warm_cache(tmp_path):
    """The index reads the next field of the same record, which only a bounds check can notice."""
    source = copy_source(tmp_path)
    line = "    state.wound[seat] = winding\n"
    replace_once(source / "mainspring_env/rules.py", line, line + "    winding += 0 * state.board.ran[seat + 1]\n")
    replace_once(source / "benchmarks/soak.py", "[*game.rungs, any_legal]", '["random"]')  # so that nothing is solved
    unchecked = python(source, "-c", "from benchmarks import soak; soak.soak('mainspring-standard', 'next_step', 5)")
    assert unchecked.returncode == 0, unchecked.stderr
    ran = python(source, "-m", "benchmarks.soak", "--steps", "10000", "--env", "mainspring-standard")
    assert ran.returncode != 0
    assert "IndexError" in ran.stderr


def soak_with(fault, monkeypatch):
    step = CompiledVectorEnv.step
    monkeypatch.setitem(soak.ENVS, "small", ("sorts_env:Sorts-v0", {"worths": [1, 2, 3, 4]}))
    monkeypatch.setattr(CompiledVectorEnv, "step", lambda envs, actions: fault(envs, step(envs, actions)))
    return soak.soak("small", "next_step", 60)


def test_a_sound_env_passes(monkeypatch):
    assert soak_with(lambda envs, step: step, monkeypatch)[0] > soak.GAMES


def test_a_broken_invariant_fails_it(monkeypatch):
    def lose_points(envs, step):
        step[0][7, envs.layout["sticks"]] = 0
        return step

    with pytest.raises(SystemExit, match="hold every point"):
        soak_with(lose_points, monkeypatch)


def test_growing_memory_fails_it(monkeypatch):
    hoard = []
    with pytest.raises(SystemExit, match="memory grew"):
        soak_with(lambda envs, step: hoard.append(np.ones(1 << 19)) or step, monkeypatch)
