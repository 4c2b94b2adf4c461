"""What `duel train` reaches from scratch: three seeds of each game, and plain self-play on `crowded` beside them.

Finished runs in the folder are kept, so the benchmark can be stopped and started again.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.output import curves_chart, table

TARGETS = {"sorts": 0.025, "mainspring": 0.02, "mainspring-crowded": 0.15}
DEFAULT, PLAIN = "duel train", "plain self-play"
FLAGS = {DEFAULT: [], PLAIN: ["--set", "pull=0", "--set", "averaging=1e-9", "--set", "varied_starts=0"]}


def train(folder: Path, game: str, recipe: str, seed: int, extra: list[str]) -> dict:
    out = folder / f"{game}-{recipe.split()[0]}-{seed}"
    timing = out / "wall_seconds"
    if not timing.exists():
        shutil.rmtree(out, ignore_errors=True)
        command = ["-m", "duel_cli", "train", game, "--out", str(out), "--seed", str(seed), *FLAGS[recipe], *extra]
        began = time.perf_counter()
        one_core = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run([sys.executable, *command], check=True, capture_output=True, env=os.environ | one_core)
        timing.write_text(f"{time.perf_counter() - began:.1f}")
    with (out / "progress.csv").open() as file:
        graded = [row for row in csv.DictReader(file) if row["exploitability"]]
    return {
        "curve": np.array([(float(row["steps"]), float(row["exploitability"])) for row in graded]),
        "best": json.loads((out / "report.json").read_text())["exploitability"],
        "seconds": float(timing.read_text()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/benchmark"))
    parser.add_argument("--chart", type=Path, default=Path("docs/media/learning.png"))
    parser.add_argument("--game", choices=TARGETS, action="append")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2, help="runs at once, each on one core")
    parser.add_argument("--steps", help="cut every run short")
    args = parser.parse_args()

    groups = {(game, DEFAULT): args.seeds for game in args.game or TARGETS}
    if ("mainspring-crowded", DEFAULT) in groups:
        groups["mainspring-crowded", PLAIN] = 1
    extra = ["--steps", args.steps] if args.steps else []
    with ThreadPoolExecutor(args.jobs) as pool:
        jobs = {
            group: [pool.submit(train, args.folder, *group, seed, extra) for seed in range(seeds)]
            for group, seeds in groups.items()
        }
    rows, panels = [], {}
    for (game, recipe), futures in jobs.items():
        runs = [future.result() for future in futures]
        best, last = [run["best"] for run in runs], median(run["curve"][-1, 1] for run in runs)
        figures = [f"{median(best):.4f}", f"{min(best):.4f}–{max(best):.4f}", f"{last:.4f}"]
        steps, seconds = runs[0]["curve"][-1, 0], median(run["seconds"] for run in runs)
        rows.append([f"`{game}`, {recipe}", str(len(runs)), f"{steps / 1e6:.1f}M", f"{seconds:.0f} s", *figures])
        panels.setdefault(game, {})[recipe] = [run["curve"] for run in runs]
    header = ["", "seeds", "steps", "whole command", "best agent, median", "range", "last agent, median"]
    table("Exploitability from scratch", header, rows)
    curves_chart(panels, TARGETS, args.chart)


if __name__ == "__main__":
    main()
