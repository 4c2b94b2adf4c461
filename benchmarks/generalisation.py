"""Held-out exploitability against the number of training floors: one `duel compare` for each number.

Finished runs in the folder are kept, so the benchmark can be stopped and started again.
"""

import argparse
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

import training
from benchmarks.output import table
from mainspring_env import Mainspring
from training.comparison.figures import COLOURS, MARKERS
from training.comparison.results import Standing

SIZES = {"envs": 2048, "batch_size": 8192}  # those of a long run on drawn floors


def draw(counts: list[int], curves: dict[str, list[Standing]], path: Path) -> None:
    """Draw each algorithm's exploitability, from its standing at each of the `counts` of training floors."""
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    for (name, standings), colour, marker in zip(curves.items(), COLOURS, MARKERS, strict=False):
        held_out = [standing.held_out for standing in standings]
        trained_on = [standing.median for standing in standings]
        axes.plot(counts, held_out, color=colour, marker=marker, label=name)
        axes.plot(counts, trained_on, color=colour, marker=marker, linestyle=":", markerfacecolor="none")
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
    args = parser.parse_args()

    budget = {"moves": args.moves, "seeds": args.seeds, "jobs": args.jobs, "gradings": 1}
    counts = []
    curves = defaultdict(list)
    for floors in args.floors:
        game = Mainspring(floors=floors, winds=args.winds)
        counts.append(len(game.floors))
        comparison = training.compare(game, args.algorithms, args.folder / floors, settings=SIZES, **budget)
        for standing in comparison.algorithms:
            curves[standing.name].append(standing)
    rows = [
        [f"`{name}`", *(f"{standing.held_out:.3f} ({standing.median:.3f})" for standing in standings)]
        for name, standings in curves.items()
    ]
    table("Held-out (training) exploitability, by floors", ["Algorithm", *(f"{count:,}" for count in counts)], rows)
    draw(counts, curves, args.chart)


if __name__ == "__main__":
    main()
