"""PPO self-play on RLlib's current API stack: one module plays both seats, and learns from both."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS, NUM_ENV_STEPS_SAMPLED_LIFETIME

import agents
from agents import copies
from duel_core import Game, InputError
from duel_core.io import inputs
from training.rllib.env import DuelEnv, seat_spaces
from training.rllib.module import DuelModule

MODULE = "both_seats"
HIDDEN = (128, 128)
LEARNING_RATE = (2e-3, 3e-4)  # at the first step, and at the last
ENTROPY = (0.03, 0.01)
MINIBATCH = 256
ENVS_PER_RUNNER = 32
MAX_SEED = 2**31 - 1  # RLlib adds to it, and hands it to NumPy's 32-bit seeding


@dataclass(frozen=True)
class Progress:
    steps: int
    seconds: float
    env_runners: int  # that are alive
    restarts: int
    algorithm: Any  # RLlib's


def make_config(
    game: str | Game,
    /,
    *,
    steps: int,
    env_runners: int = 1,
    batch: int = 2048,
    seed: int = 0,
    encoding: str | None = None,
    reward: str = "outcome",
) -> PPOConfig:
    """Return the recipe as a config, to train with or to change. `steps` is the length of its schedules.

    The default encoding is the game's smallest, which learns fastest.
    """
    game = agents.make_game(game)
    steps = inputs.whole_number(steps, "steps", 1)
    seed = inputs.whole_number(seed, "seed", 0, MAX_SEED)
    env_runners = inputs.whole_number(env_runners, "env_runners", 0)
    batch = inputs.whole_number(batch, "batch", MINIBATCH)
    if batch < ENVS_PER_RUNNER * env_runners:
        raise InputError(f"{env_runners:,} env runners need a batch of at least {ENVS_PER_RUNNER * env_runners:,}")
    smallest = min(game.encodings.values(), key=lambda known: known.size)
    encoding = smallest.name if encoding is None else inputs.one_of(encoding, game.encodings, f"{game.name} encoding")
    game.to_learn(encoding)  # refuses one in which nothing can be learned
    reward = inputs.one_of(reward, game.rewards, f"{game.name} reward")
    observations, actions = seat_spaces(game, encoding)
    module = RLModuleSpec(DuelModule, observations, actions, model_config={"hidden": HIDDEN, "masked": game.masked})
    return (
        PPOConfig()
        .environment(DuelEnv, env_config={"game": game, "encoding": encoding, "reward": reward})
        .environment(disable_env_checking=True)  # RLlib's check plays actions that ignore the mask
        .multi_agent(policies={MODULE}, policy_mapping_fn=lambda *_, **__: MODULE)
        .rl_module(rl_module_spec=module)
        # A runner's first sample waits for Numba to compile the game, on a machine that has not run it before.
        .env_runners(num_env_runners=env_runners, num_envs_per_env_runner=ENVS_PER_RUNNER, sample_timeout_s=300)
        .fault_tolerance(restart_failed_env_runners=True)
        .training(
            train_batch_size_per_learner=batch,
            minibatch_size=MINIBATCH,
            num_epochs=3,
            lr=[[0, LEARNING_RATE[0]], [steps, LEARNING_RATE[1]]],
            entropy_coeff=[[0, ENTROPY[0]], [steps, ENTROPY[1]]],
            gamma=1.0,
            lambda_=0.8,
            clip_param=0.2,
            use_kl_loss=False,
            grad_clip=1.0,
        )
        .debugging(seed=seed)
    )


def train(
    config: PPOConfig,
    out: str | Path,
    /,
    *,
    steps: int,
    address: str | None = None,
    watch: Callable[[Progress], None] | None = None,
) -> agents.Agent:
    """Train for `steps`, and write the exported agent to `out` after each iteration, before `watch` is called.

    It runs on the Ray that this process is connected to; failing that, on the cluster at `address`, or on a local one.
    """
    game = config.env_config["game"]
    encoding = config.env_config["encoding"]
    own_connection = not ray.is_initialized()
    if own_connection and address is None:  # with a CPU for each runner, or Ray would wait for more without end
        ray.init("local", num_cpus=max(config.num_env_runners, 1), include_dashboard=False)
    elif own_connection:
        ray.init(address)
    algorithm = None
    try:
        algorithm = config.build_algo()
        began = time.monotonic()
        while True:
            algorithm.train()
            done = int(algorithm.metrics.peek((ENV_RUNNER_RESULTS, NUM_ENV_STEPS_SAMPLED_LIFETIME), default=0))
            module = algorithm.get_module(MODULE)
            agent = agents.Agent(str(out), module.network(), encoding)
            copies.check(game, agents.Agent(MODULE, module.probabilities, encoding), agent, "the module's NumPy copy")
            origin = {"trainer": f"RLlib {ray.__version__}", "steps": done, "seed": config.seed}
            agents.export(game, agent, out, origin=origin)
            if watch is not None:
                runners = algorithm.env_runner_group
                alive = runners.num_healthy_remote_workers()
                restarts = runners.num_remote_worker_restarts()
                watch(Progress(done, time.monotonic() - began, alive, restarts, algorithm))
            if done >= steps:
                return agent
    finally:
        if algorithm is not None:
            algorithm.stop()
        if own_connection:
            ray.shutdown()
