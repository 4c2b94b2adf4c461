"""The recipe on real Ray processes."""

import copy
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import ray
from exported_files import origin_of

import agents
from training.rllib import recipe


def census(algorithm):
    """Each live env runner's node, process, last layer of weights, and the deal that seed 0 gives it."""

    def describe(runner):
        env = copy.deepcopy(runner.env.envs[0].unwrapped)
        env.reset(seed=0)
        return {
            "node": ray.get_runtime_context().get_node_id(),
            "pid": os.getpid(),
            "weights": runner.module["both_seats"].network().layers[-1][0],
            "deal": env.env.game.secrets(env.env._engine.batch.states),
        }

    return algorithm.env_runner_group.foreach_env_runner(describe, local_env_runner=False)


def test_sorts_learns_on_two_nodes_and_goes_on_when_an_env_runner_is_killed(cluster, tmp_path):
    out, steps, history, seen = tmp_path / "agent.safetensors", 20_000, [], {}

    def watch(progress):
        history.append(progress)
        if len(history) == 1:
            seen["before"], seen["early"] = census(progress.algorithm), agents.load("sorts", out)
            os.kill(seen["before"][1]["pid"], signal.SIGKILL)
        elif progress.steps >= steps:
            seen["after"] = census(progress.algorithm)

    config = recipe.make_config("sorts", steps=steps, env_runners=2, reward="margin")
    recipe.train(config, out, steps=steps, address=cluster.address, watch=watch)

    before, after = seen["before"], seen["after"]
    assert len({runner["node"] for runner in before}) == 2
    assert before[0]["deal"] != before[1]["deal"]
    assert [old["pid"] == new["pid"] for old, new in zip(before, after, strict=True)] == [True, False]
    assert [old["deal"] == new["deal"] for old, new in zip(before, after, strict=True)] == [True, False]
    assert (history[-1].env_runners, history[-1].restarts) == (2, 1)
    assert (np.diff([progress.steps for progress in history]) > 0).all()
    for runner in after:
        np.testing.assert_array_equal(runner["weights"], agents.load("sorts", out).policy.layers[-1][0])
    assert not ray.is_initialized()

    early, late = (agents.evaluate("sorts", agent, 400, exact=False) for agent in (seen["early"], out))
    assert late.verified and late.illegal_moves == 0
    assert late.rungs[0].interval[0] > max(early.rungs[0].interval[1], 0.8)


def test_the_command_trains_mainspring_on_a_local_ray(tmp_path):
    out = tmp_path / "new folder" / "agent.safetensors"
    flags = ["--option", "winds=10", "--steps", "12000", "--seed", "3", "--games", "200", "--out", out]
    command = [sys.executable, "-m", "training.rllib", "mainspring", *flags]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=600)
    assert done.returncode == 0, done.stderr

    origin = origin_of(out)
    assert origin["seed"] == 3 and origin["steps"] >= 12000
    report = agents.evaluate("mainspring", out, 200, seed=3, exact=False, winds=10)
    assert report.rungs[0].interval[0] > 0.6
    assert str(report) in done.stdout
    with pytest.raises(ValueError, match="winds"):
        agents.load("mainspring", out)
