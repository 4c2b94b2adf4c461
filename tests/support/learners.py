"""Tiny learners, driven without a run; and a network with a layer of every awkward kind."""

import tempfile
from pathlib import Path

import torch
from torch import nn

import agents
from agents import copies
from training.algorithms.defaults import default_recipe
from training.recipe import amend
from training.runs import checkpoints

SORTS = agents.make_game("sorts", worths=[1, 2, 3])
MAINSPRING = agents.make_game("mainspring-crowded")
TINY = {"envs": 32, "rollout": 8, "varied_starts": 0, "threads": 1, "batch_size": 128}
NARROW = {"actor": 8, "critic": 8}
BRIEF = {"rounds": 3, "match_games": 10, "samples": 32, "updates": 2, "replay": 999, "reservoir": 999}


class Everything(nn.Module):
    def __init__(self, encoding, outputs):
        super().__init__()
        self.embed = nn.Linear(encoding.size, 16, bias=False)
        self.norm = nn.BatchNorm1d(16)
        self.conv = nn.Conv2d(1, 2, 3, padding=1)
        self.attention = nn.TransformerEncoderLayer(8, 2, 8, dropout=0.1, batch_first=True)
        self.memory = nn.GRU(8, 8, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(0.1), nn.LazyLinear(outputs))
        self.unused = nn.Linear(2, 2)
        self.register_buffer("causal", nn.Transformer.generate_square_subsequent_mask(4))

    def forward(self, observations):
        grid = self.norm(self.embed(observations)).reshape(-1, 1, 4, 4)
        tokens = self.attention(self.conv(grid).reshape(-1, 4, 8), self.causal)
        return self.head(self.memory(tokens)[0].flatten(1))


def made(kind, game=SORTS, seed=0, **settings):
    brief = {name: value for name, value in BRIEF.items() if hasattr(kind.Settings, name)}
    return kind(game, amend(default_recipe(game, kind), TINY | NARROW | brief | settings), seed)


def learned(kind, game=SORTS, rollouts=3, **settings):
    learner = made(kind, game, **settings)
    for index in range(rollouts):
        learner.learn(index / rollouts)
    return learner


def stored_state(learner):
    """As it comes back from a checkpoint's file."""
    with tempfile.TemporaryDirectory() as folder:
        checkpoints.write(Path(folder, "latest.zip"), checkpoints.History(), learner, None)
        return checkpoints.read(Path(folder, "latest.zip"))[1]


def resumed(learner):
    again = type(learner)(learner.game, learner.settings, 99)
    again.restore(stored_state(learner))
    return again


def weights(network):
    return torch.cat([each.detach().ravel() for each in network.parameters()])


def agent_of(learner):
    source = learner.agent()
    if isinstance(source, agents.Network):
        source = agents.Agent("learner", source, learner.settings.encoding)
    return agents.load(learner.game, source)


def probs(learner):
    return copies.probabilities(learner.game, agent_of(learner))
