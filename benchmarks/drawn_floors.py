"""What drawn floors cost: the vector env's speed beside a fixed floor's, its start and its memory, and a grading."""

import argparse
import subprocess
import sys
import time
from itertools import pairwise
from statistics import median

import gymnasium
import numpy as np

import agents
from agents.grading import splits
from benchmarks.loops import GAMES
from benchmarks.output import table

ID = "mainspring_env:Mainspring-v0"
ROUNDS = 50
HIDDEN = (256, 256)

# A program that prints the seconds to the first step, and its peak memory in MB after many more.
START = f"""
import resource, sys, time, gymnasium, numpy
env = gymnasium.make_vec({ID!r}, {GAMES}, floor=sys.argv[1])
env.reset(seed=0)
env.step(env.action_space.sample())
print(time.process_time())
for _ in range(200):
    env.step(env.action_space.sample())
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)
"""


def steps_a_second(env: gymnasium.vector.VectorEnv, rng: np.random.Generator) -> float:
    script = rng.integers(64, size=(ROUNDS, GAMES))
    began = time.process_time()
    for actions in script:
        env.step(actions)
    return script.size / (time.process_time() - began)


def speed_row(opponent: str, repeats: int) -> list[str]:
    """The two envs take turns. No game is played twice, so nothing is gained from remembering one."""
    envs = [gymnasium.make_vec(ID, GAMES, floor=floor, opponent=opponent, copy=False) for floor in ("crowded", "drawn")]
    for env in envs:
        env.reset(seed=0)
    rng = np.random.default_rng(0)
    crowded, drawn = np.array([[steps_a_second(env, rng) for env in envs] for _ in range(repeats)]).T
    rates = [f"{median(crowded) / 1e6:.1f}M", f"{median(drawn) / 1e6:.1f}M"]
    return [f"`{opponent}`", *rates, f"{median(drawn / crowded):.2f}"]


def start_row(floor: str, repeats: int) -> list[str]:
    command = [sys.executable, "-c", START, floor]
    runs = [subprocess.run(command, check=True, capture_output=True).stdout.split() for _ in range(1 + repeats)]
    seconds, peak = np.median(np.array(runs[1:], float), axis=0)  # the first may have compiled
    return [f"`{floor}`", f"{seconds:.2f}", f"{peak:.0f}"]


def grading_row() -> list[str]:
    """Time the exact grading of a random network on all the held-out floors."""
    game = agents.make_game("mainspring-drawn")
    rng = np.random.default_rng(0)
    layers = tuple(
        (rng.normal(0, inputs**-0.5, (outputs, inputs)).astype(np.float32), np.zeros(outputs, np.float32))
        for inputs, outputs in pairwise((game.encoding().size, *HIDDEN, game.encoding().actions))
    )
    agent = agents.load(game, agents.Network(layers, "relu", masked=False))
    splits.bounds_of_each(game, agent, game.floors.drawings[:1])  # compiles
    wall_began = time.perf_counter()
    cpu_began = time.process_time()
    splits.held_out(game, agent)
    wall_seconds = time.perf_counter() - wall_began
    cpu_seconds = time.process_time() - cpu_began
    return ["×".join(map(str, HIDDEN)), f"{wall_seconds:.1f}", f"{cpu_seconds:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    rows = [start_row(floor, repeats) for floor in ("crowded", "drawn")]
    table(f"A new process with {GAMES:,} games", ["Floor", "CPU seconds to the first step", "Peak MB"], rows)
    rows = [speed_row(opponent, 10 * repeats) for opponent in ("random", "racer", "reader")]
    table("Steps a CPU second", ["Against", "`crowded`", "`drawn`", "Ratio"], rows)
    table("Grading the held-out floors", ["Network", "Seconds", "CPU seconds"], [grading_row()])


if __name__ == "__main__":
    main()
