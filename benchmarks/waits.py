"""Where users wait: whole commands, by wall time."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import numpy as np

from benchmarks.output import table

PEERS = "import gymnasium, pettingzoo, numba"
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024  # the unit in which the system reports peak memory


class Cost(NamedTuple):
    seconds: float  # of wall time
    megabytes: float  # of memory, at the peak


def run_python(*arguments: str, **variables: str) -> Cost:
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], env=os.environ | variables, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(arguments)} failed")
    return Cost(time.perf_counter() - began, usage.ru_maxrss * MAXRSS_BYTES / 1e6)


def waits(repeats: int) -> None:
    """Print the table of waits. They are medians, as a first run may compile and solve."""
    rows = []
    for command in ("sorts champion", "mainspring-crowded champion", "sorts reader --games 100000"):
        costs = [run_python("-m", "duel_cli", "eval", *command.split()) for _ in range(repeats)]
        seconds, megabytes = np.median(costs, axis=0)
        rows.append([f"`duel eval {command}`", f"{seconds:.1f} s, {megabytes:,.0f} MB"])
    for name in ("sorts_env:Sorts-v0", "mainspring_env:Mainspring-v0"):
        code = f"import gymnasium; env = gymnasium.make({name!r}); env.reset(); env.step(0)"
        pairs = [(run_python("-c", code).seconds, run_python("-c", PEERS).seconds) for _ in range(2 * repeats - 1)]
        ours, peers = np.array(pairs).T
        waited = f"{np.median(ours):.2f} s, {np.median(ours / peers):.2f}×"
        rows.append([f"Import to first step, {name}, beside `{PEERS}`", waited])
        with tempfile.TemporaryDirectory() as empty:
            cold = run_python("-c", code, NUMBA_CACHE_DIR=empty)
        rows.append(["The same, when it must be compiled", f"{cold.seconds:.1f} s"])
    table("Whole commands, by wall time on two cores", ["", "wait"], rows)
