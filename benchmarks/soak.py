"""Run each vector env for a long time with bounds checks on, checking its invariants and that memory stays flat.

python -m benchmarks.soak [--steps N] [--env NAME]
"""

import argparse
import math
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

ENVS = {
    "sorts-case": ("sorts_env:Sorts-v0", {"encoding": "case"}),
    "sorts-letters": ("sorts_env:Sorts-v0", {"encoding": "letters"}),
    "mainspring-standard": ("mainspring_env:Mainspring-v0", {"floor": "standard"}),
    "mainspring-crowded": ("mainspring_env:Mainspring-v0", {"floor": "crowded"}),
}
MODES = ("next_step", "same_step")  # each gets half of the steps
GAMES = 1024
WARM_UP = 20  # batches, before memory is first measured
ALLOWED_GROWTH = 8 << 20  # bytes: over 50 million steps, a sixth of a byte for each

Checks = Iterator[tuple[str, Any]]  # what must hold, and for which games it does


def sorts_invariants(game: Any, parts: dict[str, np.ndarray], over: np.ndarray) -> Checks:
    standing = parts["both_dark"] + parts["one_marked"] + parts["both_marked"]
    worths = np.array(game.worths, np.float32) / sum(game.worths)
    turned = parts["turned_dark"][:, 0] + parts["turned_marked"][:, 0]
    yield "a letter has one standing", standing <= 1
    yield "the sticks and the case hold every point", np.abs(parts["sticks"].sum(axis=1) + standing @ worths - 1) < 1e-4
    yield "a turned sort has one letter", parts["turned_letter"].sum(axis=1) == turned
    yield "a finished game has an empty case", ~over | ~standing.any(axis=1)
    if "place_dark" in parts:
        dark = (2 * parts["both_dark"] + parts["one_marked"]).sum(axis=1) - parts["turned_dark"][:, 0]
        yield "the dark places hold the unseen sorts", parts["place_dark"].sum(axis=1) == dark
        yield "a turned sort has one place", parts["place_turned"].sum(axis=1) == turned


def mainspring_invariants(game: Any, parts: dict[str, np.ndarray], over: np.ndarray) -> Checks:
    for name, part in parts.items():
        yield f"{name} is one-hot", part.sum(axis=1) == 1
    own, rival, house = (parts[name].argmax(axis=1) for name in ("own_courier", "rival_courier", "house"))
    delivered = (game.floor.distances[house, own] == 0) | (game.floor.distances[1 - house, rival] == 0)
    yield "the couriers stand apart", own != rival
    yield "no courier is in a vise", ~np.isin([own, rival], list(game.floor.vises))
    yield "a delivery ends the match", over | ~delivered
    yield "only a delivery or the last wind ends it", ~over | delivered | (parts["wind"][:, -1] == 1)


INVARIANTS = {"sorts": sorts_invariants, "mainspring": mainspring_invariants}


def any_legal(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """An opponent that is not compiled, so that the path of learned opponents is soaked too."""
    return masks / masks.sum(axis=1, keepdims=True)


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def soak(name: str, mode: str, batches: int) -> tuple[int, int]:
    """Step one env, and exit at the first fault. Return how many games ended, and by how many bytes memory grew."""
    env_id, options = ENVS[name]
    game = gymnasium.make(env_id, **options).unwrapped.game
    opponents = dict.fromkeys([*game.rungs, any_legal], 1)
    envs: Any = gymnasium.make_vec(env_id, GAMES, opponent=opponents, autoreset_mode=mode, **options)
    space = envs.single_observation_space
    rng = np.random.default_rng(0)
    observations, info = envs.reset(seed=MODES.index(mode))
    lengths = np.zeros(GAMES, int)
    finished = 0

    def checks() -> Checks:
        over = ended & (mode == "next_step")
        yield "observations are in their space", (observations >= space.low) & (observations <= space.high)
        yield "some action is allowed", info["action_mask"].any(axis=1)
        yield "only the end is rewarded", (rewards == 0) | (ended & (np.abs(rewards) == 1))
        yield "nothing is truncated", ~truncated
        yield "only a masked action is illegal", ~info["illegal"] | masked
        yield "every game ends", lengths <= game.longest + 1
        parts = {key: observations[:, columns] for key, columns in envs.layout.items()}
        yield from INVARIANTS[game.name](game, parts, over)

    for batch in range(batches):
        actions = rng.integers(envs.single_action_space.n, size=GAMES)
        masked = info["action_mask"][np.arange(GAMES), actions] == 0
        observations, rewards, ended, truncated, info = envs.step(actions)
        lengths += 1
        for claim, holds in checks():
            if not holds.all():
                sys.exit(f"{name}, {mode}, batch {batch}: broken invariant: {claim}")
        view = envs.view(batch % GAMES)
        if view.winner is None:
            game.state_of(view)  # raises if the position is impossible
        lengths[ended] = 0
        finished += int(ended.sum())
        if batch == min(WARM_UP, batches - 1):
            baseline = resident_bytes()
    growth = resident_bytes() - baseline
    if growth > ALLOWED_GROWTH:
        sys.exit(f"{name}, {mode}: memory grew by {growth / 2**20:.1f} MiB")
    return finished, growth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=100_000_000, help="for each env (default: %(default)s)")
    parser.add_argument("--env", choices=ENVS, action="append", help="repeatable (default: all)")
    arguments = parser.parse_args()
    if arguments.steps < 1:
        parser.error("--steps must be at least 1")
    if "numba" in sys.modules:
        sys.exit("Numba is loaded already, so its bounds checks cannot be turned on")
    batches = math.ceil(arguments.steps / (GAMES * len(MODES)))
    with tempfile.TemporaryDirectory(prefix="duel-soak-") as cache:
        # Code that comes from a warm cache keeps the checks that it was compiled with.
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=cache)
        for name in arguments.env or ENVS:
            began = time.perf_counter()
            finished, growth = zip(*(soak(name, mode, batches) for mode in MODES), strict=True)
            print(
                f"{name}: {batches * GAMES * len(MODES):,} steps, {sum(finished):,} games, "
                f"memory {max(growth) / 2**20:+.1f} MiB, {time.perf_counter() - began:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
