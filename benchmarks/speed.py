"""Our speed beside the peers': one run, one pinned core, CPU time, medians with their spread."""

import argparse
import os
import platform
import time
import tracemalloc
import warnings
from collections.abc import Callable
from pathlib import Path

import gymnasium
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import loops, phantom
from benchmarks.loops import Loop
from benchmarks.output import bar_chart, table
from benchmarks.waits import waits

SORTS, MAINSPRING = "sorts_env:Sorts-v0", "mainspring_env:Mainspring-v0"
OURS = {
    "Mainspring": (MAINSPRING, {}),
    "Sorts letters": (SORTS, {"encoding": "letters"}),
    "Sorts case": (SORTS, {"encoding": "case"}),
}
PGX = "Pgx tic-tac-toe"
CHART = Path("docs/media/speed.png")


def rates(contestants: dict[str, Loop], repeats: int, *clock: Callable[[], float]) -> dict:
    """Return each contestant's steps a second in each repeat. They take turns, so a slow spell falls on all alike."""
    turns = np.array([[loop.rate(*clock) for loop in contestants.values()] for _ in range(repeats + 1)])
    return dict(zip(contestants, turns[1:].T, strict=True))  # the first turn is a warm-up


def rate_text(rate: float) -> str:
    return f"{rate / 1e6:.1f}M" if rate >= 1e6 else f"{rate / 1e3:.0f}k"


def compare(title: str, contestants: dict[str, Loop], peers: list[str], repeats: int) -> dict:
    """Print a table of the contestants' rates, with their ratios to each of the `peers`, and return the rates."""
    measured = rates(contestants, repeats)
    rows = []
    for name, own in measured.items():
        low, median, high = map(rate_text, np.percentile(own, [25, 50, 75]))
        ratios = [f"{np.median(own / measured[peer]):.2f}×" for peer in peers]
        rows.append([name, f"{contestants[name].observation_bytes} B", median, f"{low}–{high}", *ratios])
    table(title, ["", "observation", "steps a second", "middle half", *(f"× {peer}" for peer in peers)], rows)
    return measured


def batched(repeats: int, chart: Path) -> None:
    contestants = {PGX: loops.pgx_game("tic_tac_toe"), "Pgx connect four": loops.pgx_game("connect_four")}
    for name, (env, options) in OURS.items():
        for label, mode in (("", "SameStep"), (", next-step resets", "NextStep")):
            contestants[name + label] = loops.vector(env, copy=False, autoreset_mode=mode, **options)
        contestants[f"{name}, with copies"] = loops.vector(env, autoreset_mode="SameStep", **options)
        contestants[f"{name}: only writing its observations"] = loops.writing(contestants[name].observation_bytes // 4)
    measured = compare(f"Vector envs, {loops.GAMES:,} games, same-step resets", contestants, [PGX], repeats)
    bar_chart({name: measured[name] for name in (*OURS, PGX, "Pgx connect four")}, set(OURS), chart)


def jax_envs(repeats: int, games: int) -> None:
    import pgx

    from mainspring_env import mainspring_v0
    from sorts_env import sorts_v0

    leduc = "Pgx Leduc"
    envs = {PGX: pgx.make("tic_tac_toe"), leduc: pgx.make("leduc_holdem")}
    envs["JAX Mainspring"] = mainspring_v0.jax_env()
    envs |= {f"JAX Sorts {name}": sorts_v0.jax_env(encoding=name) for name in ("letters", "case")}
    contestants = {name: loops.jax_scan(env, games) for name, env in envs.items()}
    compare(f"JAX envs, {games:,} games, under Pgx's auto_reset", contestants, [PGX, leduc], repeats)


def networks(repeats: int) -> None:
    contestants = {PGX: loops.pgx_game("tic_tac_toe")}
    for game, name in (("mainspring", "Mainspring"), ("sorts", "Sorts letters")):
        env, options = OURS[name]
        contestants[f"{name}, against its champion"] = loops.AgainstChampion(game, env, **options)
    compare("Vector envs against a network", contestants, [PGX], repeats)


def rungs(repeats: int) -> None:
    names = ("random", "reader", "perfect")
    rows = []
    for name, (env, options) in OURS.items():
        measured = rates({rung: loops.answering(env, rung, **options) for rung in names}, repeats)
        rows.append([name, *(rate_text(np.median(measured[rung])) for rung in names)])
    table("Rungs called on observations, rows a second", ["", *names], rows)


def unbatched(repeats: int) -> None:
    from pettingzoo.classic.tictactoe import tictactoe

    from mainspring_env import mainspring_v0
    from sorts_env import sorts_v0

    peer = "PettingZoo tic-tac-toe"
    contestants = {peer: loops.aec(tictactoe.env(), 500), f"{peer}, raw": loops.aec(tictactoe.raw_env())}
    contestants["OpenSpiel tic-tac-toe, raw"] = loops.open_spiel()
    for name, module in (("Mainspring", mainspring_v0), ("Sorts", sorts_v0)):
        contestants[f"{name} AEC"] = loops.aec(module.env())
        contestants[f"{name} Parallel"] = loops.parallel(module.parallel_env())
    compare("Two-seat envs, one game", contestants, [peer], repeats)

    contestants = {"CartPole": loops.single("CartPole-v1")}
    contestants |= {name: loops.single(env, **options) for name, (env, options) in OURS.items()}
    compare("Gymnasium envs, one game", contestants, ["CartPole"], repeats)


def threaded(repeats: int, games: int) -> None:
    rows = []
    for name, (env, options) in OURS.items():
        pair = {threads: loops.vector(env, games, 12, copy=False, threads=threads, **options) for threads in (1, 2)}
        one, two = rates(pair, repeats, time.perf_counter).values()
        rows.append([name, rate_text(np.median(one)), rate_text(np.median(two)), f"{np.median(two / one):.2f}×"])
    table(f"Threads, {games:,} games, wall time on two cores", ["", "one", "two", "gain"], rows)


def scaling(repeats: int, sizes: tuple[int, ...]) -> None:
    rows = []
    for games in sizes:
        rounds = min(max(400_000 // games, 12), 2000)
        row = [f"{games:,}"]
        for env, options in OURS.values():
            loop = loops.vector(env, games, rounds, copy=False, **options)
            tracemalloc.start()
            gymnasium.make_vec(env, games, copy=False, **options).reset(seed=0)
            memory = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            loop.rate()  # a warm-up
            nanoseconds = 1e9 / np.median([loop.rate() for _ in range(min(repeats, 5))])
            row.append(f"{nanoseconds:,.0f} ns, {memory / 1e6:,.1f} MB")
        rows.append(row)
    table("The cost of one game's step, and peak memory", ["games", *OURS], rows)


def processor() -> str:
    """Name the processor. Wider vector instructions speed up Pgx and our observations by different amounts."""
    from llvmlite import binding

    return f"{platform.machine()} {binding.get_host_cpu_name()}"


def main() -> None:
    parts = ("batched", "jax", "networks", "rungs", "unbatched", "scaling", "commands", "phantom", "threads")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--quick", action="store_true", help="one repeat and small sizes, to see that it runs")
    parser.add_argument("--chart", type=Path, default=CHART)
    args = parser.parse_args()
    chosen = args.only or parts
    repeats = 1 if args.quick else 15
    warnings.filterwarnings("ignore", category=DeprecationWarning)

    print(f"{processor()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    if "commands" in chosen:  # first, since Linux counts this process's peak memory as each child's too
        waits(min(repeats, 3))
    if "phantom" in chosen:  # early, for the same reason
        phantom.grading(min(repeats, 3), phantom.GAMES[:1] if args.quick else phantom.GAMES)
    if "threads" in chosen:  # before pinning, and before JAX starts threads of its own
        threaded(min(repeats, 7), 4096 if args.quick else 262_144)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    else:
        print("This system cannot pin a process to a core.")
    threadpool_limits(1)
    if "networks" in chosen:
        networks(repeats)
    if "rungs" in chosen:
        rungs(repeats)
    if "unbatched" in chosen:
        unbatched(repeats)
    if "scaling" in chosen:
        scaling(repeats, (256,) if args.quick else (1, 16, 256, 4096, 65_536, 1_000_000))
    if "jax" in chosen:
        jax_envs(repeats, 64 if args.quick else loops.GAMES)
    if "batched" in chosen:
        batched(repeats, args.chart)


if __name__ == "__main__":
    main()
