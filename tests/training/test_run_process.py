"""A run leaves its caller's process as it was, and works in threads."""

import random
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from source_copy import ROOT, python

import training
from duel_core import InputError

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

QUIET = {"options": {"worths": [1, 2]}, "progress": False, "report": False, "gradings": 2}
TINY = {"moves": 256, "envs": 8, "rollout": 8, "actor": 4, "critic": 4, "varied_starts": 0, **QUIET}


@pytest.fixture
def drawing():
    from toy_algorithms import Leaning

    class Drawing(Leaning):
        def learn(self, progress):
            return super().learn(progress) | {"drawn": sum(draws())}

    return Drawing


def draws():
    return random.random(), np.random.random(), torch.rand(1).item()  # noqa: NPY002


def seed_all(seed):
    random.seed(seed), np.random.seed(seed), torch.manual_seed(seed)  # noqa: NPY002


@pytest.mark.parametrize("own", [False, True], ids=["built in", "a user's"])
def test_the_callers_generators_threads_signals_and_path_are_as_they_were(tmp_path, drawing, own):
    def surroundings():
        return torch.get_num_threads(), signal.getsignal(signal.SIGTERM), list(sys.path), sys.float_info.min / 2

    seed_all(7)
    wanted, before, got = [draws() for _ in range(3)], surroundings(), []
    seed_all(7)
    settings = {"algorithm": drawing, "moves": 200, **QUIET} if own else TINY
    training.train("sorts", tmp_path, threads=6, callback=lambda _: got.append(draws()), **settings)
    assert ([*got, draws()], surroundings()) == (wanted, before)


def test_a_users_algorithm_that_draws_on_global_generators_follows_the_runs_seed(tmp_path, drawing):
    def drawn(name, seed):
        draws()
        training.train("sorts", tmp_path / name, algorithm=drawing, moves=100, seed=seed, **QUIET)
        return training.runs.read_run(tmp_path / name).rows[-1]["train/drawn"]

    assert drawn("a", 0) == drawn("b", 0) != drawn("c", 1)


def test_a_run_in_a_thread_is_charged_its_own_time_alone(tmp_path):
    from toy_algorithms import Leaning

    class Waiting(Leaning):
        def learn(self, progress):
            began = time.process_time()
            while time.process_time() < began + 0.1:  # which the main thread spends
                time.sleep(0.02)
            return super().learn(progress)

    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(training.train, "sorts", tmp_path, algorithm=Waiting, moves=200, **QUIET)
        while not run.done():
            sum(range(10_000))
        run.result()
        with pytest.raises(InputError, match="only with threads=1"):
            pool.submit(training.train, "sorts", tmp_path / "two", cpu_minutes=1, threads=2, **TINY).result()
    assert training.runs.read_run(tmp_path).rows[-1]["cpu_seconds"] < 0.1


@pytest.mark.posix
def test_runs_in_threads_give_the_agents_that_they_give_alone(tmp_path):
    def trained(name, seed):
        training.train("sorts", tmp_path / name, seed=seed, threads=1, **TINY)
        return training.runs.read_run(tmp_path / name).last_agent().policy.layers[0][0].tobytes()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(trained, "ab", (0, 1))) == list(map(trained, "cd", (0, 1)))


@pytest.mark.slow
def test_pytorchs_threads_flush_no_denormals_afterwards(tmp_path):
    script = f"""
import torch, training
torch.set_num_threads(2)
settings = dict(steps=20_000, envs=2048, batch_size=4096, varied_starts=0, progress=False, report=False)
training.train("sorts", {str(tmp_path)!r}, options={{"worths": [1, 2]}}, threads=4, **settings)
print(bool((torch.full((400_000,), 1e-39) * 1.5).view(torch.int32).all()))
"""
    ran = python(ROOT, "-c", script, OMP_NUM_THREADS="2")
    assert ran.stdout == "True\n", ran.stderr
