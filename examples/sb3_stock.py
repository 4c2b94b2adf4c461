"""Stock stable-baselines3 on the Gymnasium env, with no wrapper of ours: PPO, DQN or MaskablePPO.

PPO and DQN know no masks, so the env plays a random legal action in place of an illegal one. MaskablePPO finds the
env's `action_masks()` by itself. For speed, use `training.vec_env` in place of `make_vec_env`.
"""

import argparse
from functools import partial

import gymnasium
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import agents

ENVS = {
    "sorts": partial(gymnasium.make, "sorts_env:Sorts-v0", opponent="dabbler", encoding="letters", reward="margin"),
    "mainspring": partial(gymnasium.make, "mainspring_env:Mainspring-v0", opponent="drifter"),
}
ON_POLICY = {"n_steps": 128, "batch_size": 256, "n_epochs": 4, "learning_rate": 3e-3, "gae_lambda": 0.8}
ALGORITHMS = {
    "maskable-ppo": partial(MaskablePPO, **ON_POLICY),
    "ppo": partial(PPO, **ON_POLICY),
    "dqn": partial(DQN, gamma=0.9, learning_rate=1e-3, batch_size=128, train_freq=2, target_update_interval=1000),
}

if __name__ == "__main__":  # SubprocVecEnv's workers import this file
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", choices=ENVS, default="sorts")
    parser.add_argument("--algorithm", choices=ALGORITHMS, default="maskable-ppo")
    parser.add_argument("--subprocesses", action="store_true", help="step each env in a process of its own")
    parser.add_argument("--envs", type=int, default=8)
    parser.add_argument("--steps", type=int, default=40_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    vec_env_cls = SubprocVecEnv if args.subprocesses else DummyVecEnv
    env = make_vec_env(ENVS[args.game], args.envs, vec_env_cls=vec_env_cls)
    model = ALGORITHMS[args.algorithm]("MlpPolicy", env, seed=args.seed, device="cpu")
    model.learn(args.steps)
    env.close()

    report = agents.evaluate(args.game, model, exact=False)  # the model knows its encoding, and whether it is masked
    print(report)
