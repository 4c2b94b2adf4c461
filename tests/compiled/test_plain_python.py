"""The same results come out with nothing compiled, and on a processor with no special instructions."""

import pytest
from source_copy import ROOT, python

PLAY = """
import hashlib, gymnasium, numpy as np
from mainspring_env import mainspring_v0
from sorts_env import sorts_v0

seen = hashlib.sha256()
def note(*things):
    seen.update(repr([each.tolist() if isinstance(each, np.ndarray) else each for each in things]).encode())
def evenly(observations, masks):
    return masks / masks.sum(axis=1, keepdims=True)

for module, name, options in GAMES:
    game = module.env(**options).game
    rivals = dict.fromkeys([*(rung for rung in game.rungs if rung != "perfect" or len(options) > 1), evenly], 1)
    for mode in ("same_step", "next_step"):
        envs = gymnasium.make_vec(name, 12, opponent=rivals, autoreset_mode=mode, **options)
        note(*envs.reset(seed=3))
        for step in range(20):
            *arrays, info = envs.step((np.arange(12) * 7 + step * step) % envs.single_action_space.n)
            note(*arrays, *info.values(), envs.view(step % 12))
    single, both, batch = gymnasium.make(name, **options), module.env(**options), module.batch_env(3, **options)
    note(single.reset(seed=4)[0], both.reset(seed=5), batch.reset(seed=6).observations[1])
    for step in range(12):
        if not both.last()[2]:
            both.step(step % 3)
        note(*single.step(step % 4)[:3], both.view(), both.state(), *batch.step(np.full((2, 3), step % 4)).observations)
print(seen.hexdigest())
"""
GAMES = """[
    (sorts_v0, "Sorts-v0", {}),
    (sorts_v0, "Sorts-v0", {"worths": [900, 2, 2], "encoding": "letters", "reward": "margin", "idle": "ends"}),
    (mainspring_v0, "Mainspring-v0", {"floor": "crowded"}),
    (mainspring_v0, "Mainspring-v0", {"floor": ".I.C.", "winds": 2}),
]"""


def played(**variables):
    ran = python(ROOT, "-W", "error::RuntimeWarning", "-c", PLAY.replace("GAMES", GAMES), **variables)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.mark.slow
def test_plain_python_plays_the_same_games(tmp_path):
    assert played(NUMBA_DISABLE_JIT="1", DUEL_CACHE_DIR=str(tmp_path)) == played()


@pytest.mark.slow
def test_a_processor_with_no_special_instructions_gets_the_same_bit_sets():
    tests = "tests/compiled/test_numba_internals.py", "-k", "vector_write or members"
    ran = python(ROOT, "-m", "pytest", *tests, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    assert "3 passed" in ran.stdout, ran.stdout


def test_a_breakpoint_in_the_rules_works():
    script = """
import io, pdb
from sorts_env import rules, sorts_v0
env = sorts_v0.env()
env.reset(options={"deal": "ccaabbddeeffgghh"})
env.step(0)
debugger = pdb.Pdb(stdin=io.StringIO("break rules.play\\ncontinue\\np place, state.board.letter\\ncontinue\\n"))
debugger.use_rawinput = False
debugger.run("env.step(1)", globals())
print(env.view().sticks)
"""
    ran = python(ROOT, "-c", script, NUMBA_DISABLE_JIT="1")
    assert "(1, 2)" in ran.stdout and ran.stdout.endswith("(3, 0)\n"), ran.stdout + ran.stderr
