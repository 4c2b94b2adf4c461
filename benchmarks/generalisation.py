"""Held-out exploitability against the number of training floors: one `duel compare` for each number.

Finished runs in the folder are kept, so the benchmark can be stopped and started again.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import training
from benchmarks.output import table
from mainspring_env import Mainspring
from training.comparison.figures import COLOURS, MARKERS

SIZES = {"envs": 2048, "batch_size": 8192}  # those of a long run on drawn floors


def draw(counts: list[int], figures: dict[str, np.ndarray], path: Path) -> None:
    """`figures` are by algorithm, as [count, training or held out]."""
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    for (name, rows), colour, marker in zip(figures.items(), COLOURS, MARKERS, strict=False):
        axes.plot(counts, rows[:, 1], color=colour, marker=marker, label=name)
        axes.plot(counts, rows[:, 0], color=colour, marker=marker, linestyle=":", markerfacecolor="none")
    axes.set(xscale="log", ylim=(0, 1), xlabel="training floors", ylabel="exploitability")
    axes.set_xticks(counts, [f"{count:,}" for count in counts])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title("solid: held-out floors; dotted: training floors", loc="left", fontsize=9)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithms", nargs="*", default=["magnet", "nashpg", "ppo"], help="as duel compare takes them")
    parser.add_argument("--floors", nargs="+", default=["1", "16", "256", "all"])
    parser.add_argument("--moves", default="4M")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--winds", type=int, default=12)
    parser.add_argument("--folder", type=Path, default=Path("runs/generalisation"))
    parser.add_argument("--chart", type=Path, default=Path("docs/media/generalisation.png"))
    asked = parser.parse_args()
    usual: dict[str, Any] = {"moves": asked.moves, "seeds": asked.seeds, "jobs": asked.jobs, "gradings": 1}
    games = [Mainspring(floors=count, winds=asked.winds) for count in asked.floors]
    found = [
        training.compare(game, asked.algorithms, asked.folder / count, settings=SIZES, **usual).algorithms
        for count, game in zip(asked.floors, games, strict=True)
    ]
    figures = {
        standings[0].name: np.array([(each.median, each.held_out) for each in standings], float)
        for standings in zip(*found, strict=True)
    }
    counts = [len(game.floors) for game in games]
    rows = [[f"`{name}`", *(f"{held:.3f} ({own:.3f})" for own, held in pairs)] for name, pairs in figures.items()]
    table("Held-out (training) exploitability, by floors", ["Algorithm", *(f"{count:,}" for count in counts)], rows)
    draw(counts, figures, asked.chart)


if __name__ == "__main__":
    main()
