"""Where users wait: whole commands, by wall time."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from benchmarks.output import table

PEERS = "import gymnasium, pettingzoo, numba"


def _run(words: list[str], **variables: str) -> tuple[float, float]:
    """A process's wall time, and its peak memory in MB."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *words], env=os.environ | variables, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(words)} failed")
    return time.perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def waits(repeats: int) -> None:
    """Medians, as a first turn may compile and solve."""
    rows = []
    for command in ("sorts champion", "mainspring-crowded champion", "sorts reader --games 100000"):
        seconds, peak = np.median([_run(["-m", "duel_cli", "eval", *command.split()]) for _ in range(repeats)], axis=0)
        rows.append([f"`duel eval {command}`", f"{seconds:.1f} s, {peak:,.0f} MB"])
    for name in ("sorts_env:Sorts-v0", "mainspring_env:Mainspring-v0"):
        code = f"import gymnasium; env = gymnasium.make({name!r}); env.reset(); env.step(0)"
        own, peers = np.array([[_run(["-c", each])[0] for each in (code, PEERS)] for _ in range(2 * repeats - 1)]).T
        waited = f"{np.median(own):.2f} s, {np.median(own / peers):.2f}×"
        rows.append([f"Import to first step, {name}, beside `{PEERS}`", waited])
        with tempfile.TemporaryDirectory() as empty:
            rows.append(["The same, when it must be compiled", f"{_run(['-c', code], NUMBA_CACHE_DIR=empty)[0]:.1f} s"])
    table("Whole commands, by wall time on two cores", ["", "wait"], rows)
