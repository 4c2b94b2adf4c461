"""Tianshou's DQN with masks, on the Gymnasium env.

Tianshou reads a mask only from an observation with the keys `obs` and `mask`, so a small wrapper puts it there.
"""

import argparse

import gymnasium
import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

import agents

ENVS = {
    "sorts": {"id": "sorts_env:Sorts-v0", "opponent": "dabbler", "encoding": "letters", "reward": "margin"},
    "mainspring": {"id": "mainspring_env:Mainspring-v0", "opponent": "drifter"},
}
NUM_ENVS = 16


class MaskInObservation(gymnasium.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        mask = gymnasium.spaces.MultiBinary(int(env.action_space.n))
        self.observation_space = gymnasium.spaces.Dict({"obs": env.observation_space, "mask": mask})

    def observation(self, observation):
        return {"obs": observation, "mask": self.unwrapped.action_masks()}


def train(game, steps, seed):
    def make():  # an illegal action would be a fault in the masking, so let it raise
        return MaskInObservation(gymnasium.make(**ENVS[game], illegal="raise"))

    env = make()  # only for its spaces
    envs = DummyVectorEnv([make] * NUM_ENVS)
    envs.seed(seed)
    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002 - Tianshou explores with the global generator

    net = Net(state_shape=env.observation_space["obs"].shape, action_shape=env.action_space.n, hidden_sizes=[64, 64])
    q_policy = DiscreteQLearningPolicy(model=net, action_space=env.action_space, eps_training=0.2)
    optimiser = AdamOptimizerFactory(lr=1e-3)
    dqn = DQN(policy=q_policy, optim=optimiser, gamma=0.9, n_step_return_horizon=3, target_update_freq=100)
    dqn.run_training(
        OffPolicyTrainerParams(
            training_collector=Collector(dqn, envs, VectorReplayBuffer(50_000, NUM_ENVS), exploration_noise=True),
            max_epochs=1,
            epoch_num_steps=steps,
            collection_step_num_env_steps=16 * NUM_ENVS,
            update_step_num_gradient_steps_per_sample=1 / 16,
            batch_size=128,
            show_progress=False,
            verbose=False,
        )
    )

    @torch.no_grad()
    def policy(observations, masks):
        return q_policy(Batch(obs=Batch(obs=observations, mask=masks), info={})).act

    return agents.Agent("Tianshou DQN", policy, ENVS[game].get("encoding"), deterministic=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", choices=ENVS, default="sorts")
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    report = agents.evaluate(args.game, train(args.game, args.steps, args.seed), exact=False)
    print(report)
