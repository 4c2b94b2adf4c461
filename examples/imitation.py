"""IMITATION, not reinforcement learning: clone `perfect` from a dataset of its games, then grade the clone.

The clone ties with `perfect`, so by win rate it looks perfect too. Its exploitability says otherwise: a best response
steers into positions that the dataset never showed.
"""

import argparse

import numpy as np
import torch
from torch import nn

import agents
from mainspring_env import mainspring_v0

GAME = "mainspring-crowded"


def dataset(games, seed):
    """Return the observations and moves of both seats, in games of `perfect` against itself."""
    perfect = agents.load(GAME, "perfect")
    rng = np.random.default_rng(seed)
    batch = mainspring_v0.batch_env(games, floor="crowded", autoreset=False)
    step = batch.reset(seed=seed)
    observations, moves = [], []
    while step.to_move.any():
        probs = np.stack([perfect(step.observations[seat], step.masks[seat]) for seat in range(2)])
        actions = (probs / rng.exponential(size=probs.shape)).argmax(axis=2)  # a draw from each row
        observations.append(np.stack(step.observations)[step.to_move])
        moves.append(actions[step.to_move])
        step = batch.step(actions)
    return torch.as_tensor(np.concatenate(observations)), torch.as_tensor(np.concatenate(moves))


def clone(observations, moves, steps):
    layers = nn.Linear(observations.shape[1], 128), nn.Linear(128, 128), nn.Linear(128, 64)
    network = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    optimiser = torch.optim.Adam(network.parameters(), lr=3e-3)
    for rows in torch.randint(len(moves), (steps,)).split(512):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(observations[rows]), moves[rows]).backward()
        optimiser.step()
    weights = tuple((layer.weight.detach().numpy(), layer.bias.detach().numpy()) for layer in layers)
    return agents.Agent("a clone of perfect, by imitation", agents.Network(weights, "relu", masked=False))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=20_000, help="in the dataset")
    parser.add_argument("--steps", type=int, default=1_500_000, help="moves drawn from it, to learn from")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.manual_seed(args.seed)

    report = agents.evaluate(GAME, clone(*dataset(args.games, args.seed), args.steps))
    print(report)
