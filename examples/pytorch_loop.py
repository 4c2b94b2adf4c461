"""An advantage actor-critic with masks, in plain PyTorch, on the native vector env."""

import argparse

import gymnasium
import torch
from torch import nn

import agents

ENVS = {
    "sorts": {"id": "sorts_env:Sorts-v0", "opponent": "reader", "encoding": "letters"},
    "mainspring": {"id": "mainspring_env:Mainspring-v0", "opponent": "drifter"},
}
NUM_ENVS = 256
ROLLOUT = 8
GAE_LAMBDA = 0.8
ENTROPY_COEF = 0.01


def mlp(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs))


def train(game, steps, seed):
    torch.manual_seed(seed)
    # With same-step autoreset every step is a real move: the one that ends a game returns the next game's observation.
    # An illegal action would be a fault in the masking, so let it raise.
    envs = gymnasium.make_vec(**ENVS[game], num_envs=NUM_ENVS, autoreset_mode="same_step", illegal="raise")
    size = envs.single_observation_space.shape[0]
    actor = mlp(size, envs.single_action_space.n)
    critic = mlp(size, 1)
    optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=3e-3)

    def distribution(observations, masks):
        logits = actor(torch.as_tensor(observations)).masked_fill(~torch.as_tensor(masks), -1e9)
        return torch.distributions.Categorical(logits=logits, validate_args=False)

    def value(observations):
        return critic(torch.as_tensor(observations)).squeeze(1)

    observations, _ = envs.reset(seed=seed)
    for _ in range(max(steps // (NUM_ENVS * ROLLOUT), 1)):
        rollout = []
        for _ in range(ROLLOUT):
            dist = distribution(observations, envs.action_masks())
            values = value(observations)
            actions = dist.sample()
            observations, rewards, terminated, _, _ = envs.step(actions)  # no game is ever truncated
            rewards = torch.as_tensor(rewards, dtype=torch.float32)
            rollout.append((dist.log_prob(actions), dist.entropy(), values, rewards, torch.as_tensor(terminated)))

        loss = 0
        bootstrap = value(observations).detach()
        for log_probs, entropy, values, rewards, terminated in reversed(rollout):
            returns = rewards + ~terminated * bootstrap  # the λ-return
            advantages = returns - values
            loss += (advantages**2 / 2 - advantages.detach() * log_probs - ENTROPY_COEF * entropy).mean()
            bootstrap = GAE_LAMBDA * returns + (1 - GAE_LAMBDA) * values.detach()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    @torch.no_grad()
    def policy(observations, masks):
        return distribution(observations, masks).probs

    return agents.Agent("actor-critic", policy, ENVS[game].get("encoding"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", choices=ENVS, default="sorts")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    report = agents.evaluate(args.game, train(args.game, args.steps, args.seed), exact=False)
    print(report)
