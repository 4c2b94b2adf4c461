"""Opponent modelling with a known ceiling: a recurrent agent against a hidden draw of rungs, on `crowded`.

Each game draws one rung, and the learner is not told which. The exact best response to the mixture, which keeps a
belief about its rival, is the most that any agent can score. The solver only grades: the learners never see it.
"""

import argparse

import gymnasium
import numpy as np
import torch
from torch import nn

import agents

GAME = "mainspring-crowded"
RIVALS = {"reader": 1, "walker": 1}
GAMES = 256  # in each update
WIDTH = 64
LEARNING_RATE = 2e-2  # it falls to 0 over the run
ENTROPY = 0.15  # the weight of the entropy bonus, which falls to 0 too
GAE_LAMBDA = 0.5
# [gear and direction, winding]: windings that share a gear share a part of their score, so they are learnt together.
GEARS = torch.cat([nn.functional.one_hot(torch.arange(64) // size % 4) for size in (16, 4, 1)], dim=1).T.float()


class Learner(nn.Module):
    """A policy with memory has `initial_state`, and its calls take the state and return the next."""

    def __init__(self, recurrent):
        super().__init__()
        self.recurrent = recurrent
        self.name = "recurrent" if recurrent else "memoryless"
        self.encoding = "history" if recurrent else "floor"
        self.first = nn.Sequential(nn.Linear(agents.make_game(GAME).encoding(self.encoding).size, WIDTH), nn.ReLU())
        self.cell = nn.GRUCell(WIDTH, WIDTH)
        self.heads = nn.Linear(2 * WIDTH, 64 + 12 + 1)

    def think(self, observations, state):
        """Return the log-probability of each winding, the position's value, and the next state."""
        features = self.first(torch.as_tensor(observations))
        state = self.cell(features, state if self.recurrent else torch.zeros_like(state))
        windings, gears, value = self.heads(torch.cat([features, state], dim=1)).split([64, 12, 1], dim=1)
        return (windings + gears @ GEARS).log_softmax(dim=1), value[:, 0], state

    def initial_state(self, games):
        return np.zeros((games, WIDTH), np.float32)

    @torch.no_grad()
    def forward(self, observations, masks, state):
        log_probs, _, state = self.think(observations, torch.as_tensor(state))
        return log_probs.exp(), state


def play(learner, envs):
    """Play one game in each env. Return the results and, for each wind, its live games and what the loss needs."""
    observations, _ = envs.reset()
    live = np.arange(GAMES)
    state = torch.zeros(GAMES, WIDTH)
    actions = np.zeros(GAMES, int)
    results = np.zeros(GAMES, np.float32)
    winds = []
    while len(live):
        log_probs, value, state = learner.think(observations[live], state)
        probs = log_probs.exp()
        sampled = (probs.cumsum(dim=1)[:, :-1] < torch.rand(len(live), 1)).sum(dim=1)
        log_prob = log_probs.gather(1, sampled[:, None])[:, 0]
        entropy = -(probs * log_probs).sum(dim=1)
        winds.append((live, log_prob, entropy, value))
        actions[live] = sampled
        observations, rewards, ended, _, _ = envs.step(actions)
        results += rewards
        state = state[~ended[live]]
        live = live[~ended[live]]
    return results, winds


def train(recurrent, steps, seed):
    """Train an advantage actor-critic on whole games, so that the gradient flows through all of a game's memory."""
    torch.manual_seed(seed)
    learner = Learner(recurrent)
    optimiser = torch.optim.Adam(learner.parameters(), betas=(0.9, 0.99))

    # From the opening, a beginner never wins, and so learns nothing. Half of the games begin in random positions.
    game = agents.make_game(GAME)
    rng = np.random.default_rng(seed)
    starts = [game.random_position(rng) if index % 2 else None for index in range(4000)]
    options = {"floor": "crowded", "opponent": RIVALS, "encoding": learner.encoding, "starts": starts}
    envs = gymnasium.make_vec("mainspring_env:Mainspring-v0", GAMES, autoreset_mode="disabled", **options)
    envs.reset(seed=seed)

    steps_done = 0
    while steps_done < steps:
        remaining = 1 - steps_done / steps
        results, winds = play(learner, envs)
        returns = torch.as_tensor(results)
        loss = 0
        for live, log_prob, entropy, value in reversed(winds):
            advantage = returns[live] - value
            loss += (advantage**2 / 2 - advantage.detach() * log_prob - ENTROPY * remaining * entropy).sum()
            returns[live] = (value + GAE_LAMBDA * advantage).detach()
            steps_done += len(live)
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * remaining
        optimiser.zero_grad()
        (loss / GAMES).backward()
        optimiser.step()
    return learner


def responses():
    """Return the solver's tables, which have no memory: each is the best response to one fixed strategy."""
    rungs = [agents.load(GAME, rung) for rung in RIVALS]

    def average(observations, masks):
        return np.average([rung(observations, masks) for rung in rungs], axis=0, weights=list(RIVALS.values()))

    targets = {f"{rung} alone": rung for rung in RIVALS} | {"the rungs' average": average}
    return {f"the best response to {name}": agents.best_response(GAME, target) for name, target in targets.items()}


def score(agent, games, exact):
    """Return an agent's score against the mixture: the weighted mean of its scores against the members."""
    report = agents.evaluate(GAME, agent, games, rungs=list(RIVALS), exact=exact, greedy=True)
    return np.average([rung.best for rung in report.rungs], weights=[RIVALS[rung.name] for rung in report.rungs])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_500_000, help="for each of the two learners")
    parser.add_argument("--games", type=int, default=10_000, help="against each rung, at the end")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    learners = [train(recurrent, args.steps, args.seed) for recurrent in (False, True)]
    sampled = {learner.name: score(learner, args.games, exact=False) for learner in learners}
    exact = {name: score(response, 2, exact=True) for name, response in responses().items()}
    exact["the optimum"] = (1 + agents.evaluate(GAME, RIVALS, games=2).exploitability) / 2
    for method, scores in (("sampled", sampled), ("exact", exact)):
        for name, earned in scores.items():
            print(f"{earned:.3f}  {name} ({method})")
