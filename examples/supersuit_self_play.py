"""Self-play with SuperSuit: each seat of a PettingZoo Parallel env becomes one env of a stable-baselines3 VecEnv.

One PPO policy plays both seats, and each seat keeps its own stream of rewards. In Sorts the waiting seat's action is
ignored. SuperSuit's VecEnv passes on neither `action_masks()` nor `seed()`: hence plain PPO, and no `seed=`.
"""

import argparse
from functools import partial

import supersuit
from stable_baselines3 import PPO
from stable_baselines3.common.utils import set_random_seed

import agents
from mainspring_env import mainspring_v0
from sorts_env import sorts_v0

ENVS = {  # Sorts' observation is a dict with the mask in it, which the network gets to see
    "sorts": (partial(sorts_v0.parallel_env, encoding="letters", reward="margin"), "MultiInputPolicy"),
    "mainspring": (mainspring_v0.parallel_env, "MlpPolicy"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", choices=ENVS, default="mainspring")
    parser.add_argument("--steps", type=int, default=60_000, help="counted over both seats")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    make, policy = ENVS[args.game]
    seats = supersuit.pettingzoo_env_to_vec_env_v1(make())
    env = supersuit.concat_vec_envs_v1(seats, 8, base_class="stable_baselines3")
    env.venv.reset(seed=args.seed)  # seeds each copy; later resets go on from there
    set_random_seed(args.seed)

    model = PPO(policy, env, n_steps=128, batch_size=256, n_epochs=4, learning_rate=3e-3, gae_lambda=0.8, device="cpu")
    model.learn(args.steps)

    report = agents.evaluate(args.game, model, exact=False)
    print(report)
