"""Many RL projects have folders called `agents` and `training`, as this package does."""

import pytest
from source_copy import ROOT, python

pytestmark = pytest.mark.torch


def project(folder, *modules):
    for name in modules:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("MINE = True\n")
    return folder


BESIDE_AGENTS = """
import pytest, agents, training

assert agents.MINE
for game in ("sorts", "mainspring-crowded"):
    assert len(training.vec_env(game, 2, opponent="ladder").reset()) == 2
for use in ("training.self_play_env('sorts')", "training.train", "training.LadderCallback", "training.SelfPlay"):
    with pytest.raises(ImportError, match="hides the package `agents`") as refusal:
        eval(use)
    assert agents.__file__ in str(refusal.value)
"""


@pytest.mark.parametrize("module", ["agents/__init__.py", pytest.param("agents.py", marks=pytest.mark.slow)])
def test_beside_your_agents_vec_env_works_and_the_rest_names_the_cause(module, tmp_path):
    ran = python(project(tmp_path, module), "-c", BESIDE_AGENTS, PYTHONPATH=str(ROOT))
    assert ran.returncode == 0, ran.stderr


BESIDE_TRAINING = """
import gymnasium, agents, training

assert training.MINE
gymnasium.make("sorts_env:Sorts-v0", opponent="ladder").reset()
assert agents.evaluate("sorts-small", "reader", games=10).exploitability > 0
"""


def test_beside_your_training_the_envs_and_grading_work(tmp_path):
    ran = python(project(tmp_path, "training/__init__.py"), "-c", BESIDE_TRAINING, PYTHONPATH=str(ROOT))
    assert ran.returncode == 0, ran.stderr


@pytest.mark.slow
def test_the_command_trains_your_algorithm_beside_both(tmp_path):
    project(tmp_path, "agents/__init__.py", "training/__init__.py")
    (tmp_path / "mine.py").write_text("import training\n\n\nclass Mine(training.SelfPlay):\n    pass\n")
    duel = "-P", "-m", "duel_cli"  # as for the installed script, the current folder is not on the path
    flags = ["--seeds=1", "--moves=1", "--gradings=1", "--set=envs=256", "--set=start_pool=64", "--out=field"]
    ran = python(tmp_path, *duel, "compare", "sorts-small", "mine.py:Mine", *flags, PYTHONPATH=str(ROOT))
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert list(tmp_path.glob("field/**/agent.safetensors"))
