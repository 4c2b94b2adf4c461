"""Our `nfsp` and `escher` beside OpenSpiel's own, in PyTorch, on Leduc. All are timed in CPU seconds.

OpenSpiel's have the settings of its examples. They learn for the given time, and are graded by OpenSpiel. Ours have
their defaults. Their time to match is that of the first grading from which they stay below OpenSpiel's figure.
"""

import argparse
import tempfile
import time
from collections.abc import Callable

import numpy as np
import pyspiel
import torch
from open_spiel.python import rl_environment
from open_spiel.python.algorithms.exploitability import exploitability
from open_spiel.python.policy import tabular_policy_from_callable
from open_spiel.python.pytorch import escher, nfsp

import training
from benchmarks.output import table

GAME = pyspiel.load_game("leduc_poker")
Policy = Callable[[pyspiel.State], np.ndarray]


def their_nfsp(seconds: float, seed: int) -> Policy:
    env = rl_environment.Environment(GAME)
    env.seed(seed)
    shape = GAME.information_state_tensor_size(), GAME.num_distinct_actions(), [128]
    settings = {"reservoir_buffer_capacity": 2_000_000, "replay_buffer_capacity": 200_000, "anticipatory_param": 0.1}
    settings |= {"update_target_network_every": 19_200, "discount_factor": 1.0, "loss_str": "mse"}
    settings |= {"epsilon_start": 0.06, "epsilon_end": 0.001, "epsilon_decay_duration": 20_000_000}
    players = [nfsp.NFSP(seat, *shape, seed=2 * seed + seat, **settings) for seat in range(2)]
    end = time.process_time() + seconds
    while time.process_time() < end:
        step = env.reset()
        while not step.last():
            step = env.step([players[step.current_player()].step(step).action])
        for player in players:
            player.step(step)

    def policy(state: pyspiel.State) -> np.ndarray:
        env.set_state(state)
        player = players[state.current_player()]
        with player.temp_mode_as(nfsp.MODE.AVERAGE_POLICY):
            return player.step(env.get_time_step(), is_evaluation=True).probs

    env.reset()
    return policy


def their_escher(seconds: float, seed: int) -> Policy:
    """The average policy is fitted once, in one more iteration after the time is up."""
    agent = escher.Agent(GAME, escher.Config())
    config = escher.TrainConfig(GAME)
    config.iterations = 1  # in each call
    config.evaluation_interval = 10**9
    config.games_vs_random = 1
    end = time.process_time() + seconds
    while time.process_time() < end:
        escher.train(config, agent)
    config.evaluation_interval = 1
    escher.train(config, agent)
    return agent.action_probabilities


def ours(name: str, moves: int, seed: int) -> np.ndarray:
    """Train one of our algorithms, and return a row of CPU seconds and exploitability for each grading."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"seed": seed, "threads": 1, "moves": moves, "gradings": 40, "report": False, "progress": False}
        training.train("openspiel:leduc_poker", folder, algorithm=name, envs=2048, samples=1024, **settings)
        rows = training.runs.read_run(folder).rows
    return np.array([(row["cpu_seconds"], row["exploitability"]) for row in rows if "exploitability" in row])


def measure(name: str, seconds: float, moves: int, seed: int) -> list[str]:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002 - OpenSpiel draws on it
    policy = {"nfsp": their_nfsp, "escher": their_escher}[name](seconds, seed)
    tabular = tabular_policy_from_callable(GAME, lambda state: dict(enumerate(policy(state))))
    theirs = exploitability(GAME, tabular)
    our_seconds, our_grades = ours(name, moves, seed).T
    worst_from_then_on = np.maximum.accumulate(our_grades[::-1])[::-1]
    matched_at = our_seconds[worst_from_then_on <= theirs]
    match = f"{matched_at[0]:.1f} s, or 1/{seconds / matched_at[0]:.0f}" if len(matched_at) else "not reached"
    return [f"`{name}`", f"{theirs:.2f} in {seconds:.0f} s", f"{our_grades[-1]:.2f} in {our_seconds[-1]:.0f} s", match]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=180, help="for each of OpenSpiel's")
    parser.add_argument("--moves", type=int, default=4_000_000, help="for each of ours")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rows = [measure(name, args.seconds, args.moves, args.seed) for name in ("nfsp", "escher")]
    table("Exploitability in Leduc", ["", "OpenSpiel's", "Ours", "Ours matches it in"], rows)


if __name__ == "__main__":
    main()
