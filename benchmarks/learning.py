"""What `duel train` reaches from scratch: three seeds of each game.

Finished runs in the folder are kept, so the benchmark can be stopped and started again.
"""

import argparse
import csv
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
from matplotlib.figure import Figure

from benchmarks.output import OURS, table

GAMES = ("sorts", "sorts-small", "mainspring", "mainspring-crowded")


def train(folder: Path, game: str, seed: int, extra: list[str]) -> dict:
    out = folder / f"{game}-{seed}"
    timing = out / "wall_seconds"
    if not timing.exists():
        shutil.rmtree(out, ignore_errors=True)
        command = ["-m", "duel_cli", "train", game, "--out", str(out), "--seed", str(seed), *extra]
        began = time.perf_counter()
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
        timing.write_text(f"{time.perf_counter() - began:.1f}")
    with (out / "progress.csv").open() as file:
        graded = [row for row in csv.DictReader(file) if row["exploitability"]]
    return {
        "curve": np.array([(float(row["steps"]), float(row["exploitability"])) for row in graded]),
        "cpu": float(graded[-1]["cpu_seconds"]),
        "seconds": float(timing.read_text()),
    }


def draw(panels: dict[str, list[np.ndarray]], path: Path) -> None:
    """A panel for each game, with a line of (steps, exploitability) for each run."""
    figure = Figure(figsize=(2.8 * len(panels), 2.8), layout="constrained")
    figure.subplots(1, len(panels), sharey=True)
    for axes, (game, runs) in zip(figure.axes, panels.items(), strict=True):
        for points in runs:
            axes.plot(points[:, 0] / 1e6, points[:, 1], marker=".", color=OURS)
        axes.set(title=game, xlabel="million steps", yscale="log", xlim=(0, None))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("exploitability")
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/benchmark"))
    parser.add_argument("--chart", type=Path, default=Path("docs/media/learning.png"))
    parser.add_argument("--game", choices=GAMES, action="append")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, each of which uses two cores")
    parser.add_argument("--steps", help="cut every run short")
    args = parser.parse_args()

    extra = ["--steps", args.steps] if args.steps else []
    with ThreadPoolExecutor(args.jobs) as pool:
        jobs = {
            game: [pool.submit(train, args.folder, game, seed, extra) for seed in range(args.seeds)]
            for game in args.game or GAMES
        }
    rows, panels = [], {}
    for game, futures in jobs.items():
        runs = [future.result() for future in futures]
        last = [run["curve"][-1, 1] for run in runs]
        times = [f"{median(run[key] for run in runs):.0f} s" for key in ("cpu", "seconds")]
        figures = [f"{runs[0]['curve'][-1, 0] / 1e6:.0f}M", *times, f"{median(last):.4f}"]
        rows.append([f"`{game}`", str(len(runs)), *figures, f"{min(last):.4f}–{max(last):.4f}"])
        panels[game] = [run["curve"] for run in runs]
    header = ["", "seeds", "steps", "CPU time of training", "whole command", "last agent, median", "range"]
    table("Exploitability from scratch", header, rows)
    draw(panels, args.chart)


if __name__ == "__main__":
    main()
