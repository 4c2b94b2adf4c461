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
NUM_ENVS, ROLLOUT, LAMBDA, ENTROPY = 256, 8, 0.8, 0.01


def mlp(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs))


def train(game, steps, seed):
    torch.manual_seed(seed)
    # With same-step autoreset every step is a real move: the one that ends a game returns the next game's observation.
    # An illegal action would be a fault in the masking, so let it raise.
    envs = gymnasium.make_vec(**ENVS[game], num_envs=NUM_ENVS, autoreset_mode="same_step", illegal="raise")
    size = envs.single_observation_space.shape[0]
    actor, critic = mlp(size, envs.single_action_space.n), mlp(size, 1)
    optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=3e-3)

    def choices(observations, masks):
        logits = actor(torch.as_tensor(observations)).masked_fill(~torch.as_tensor(masks), -1e9)
        return torch.distributions.Categorical(logits=logits, validate_args=False)

    def value(observations):
        return critic(torch.as_tensor(observations)).squeeze(1)

    observations, _ = envs.reset(seed=seed)
    for _ in range(max(steps // (NUM_ENVS * ROLLOUT), 1)):
        rollout = []
        for _ in range(ROLLOUT):
            choice, estimate = choices(observations, envs.action_masks()), value(observations)
            actions = choice.sample()
            observations, rewards, ended, _, _ = envs.step(actions)  # no game is ever truncated
            outcome = torch.as_tensor(rewards, dtype=torch.float32), torch.as_tensor(~ended)
            rollout.append((choice.log_prob(actions), choice.entropy(), estimate, *outcome))

        loss, ahead = 0, value(observations).detach()
        for log_probability, entropy, estimate, rewards, going_on in reversed(rollout):
            target = rewards + going_on * ahead  # the λ-return
            advantage = target - estimate
            loss += (advantage**2 / 2 - advantage.detach() * log_probability - ENTROPY * entropy).mean()
            ahead = LAMBDA * target + (1 - LAMBDA) * estimate.detach()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    @torch.no_grad()
    def policy(observations, masks):
        return choices(observations, masks).probs

    return agents.Agent("actor-critic", policy, ENVS[game].get("encoding"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", choices=ENVS, default="sorts")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    report = agents.evaluate(args.game, train(args.game, args.steps, args.seed), exact=False)
    print(report)
