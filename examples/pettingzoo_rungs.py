"""Climb the ladder through the PettingZoo AEC env: a rung takes one seat, and a learner in NumPy the other.

The learner is REINFORCE with a linear policy. It moves up a rung whenever it has beaten the one that it faces.
"""

import argparse

import numpy as np

import agents
from sorts_env import sorts_v0

GAME = "sorts-small"
ENCODING = "letters"
RUNGS = ["random", "dabbler", "grabber", "reader"]
LEARNING_RATE = 0.1
WINDOW = 200  # the last games, whose mean result is the baseline, and says whether a rung is beaten


def play(env, seat, rival, weights, rng):
    """Play one game. Return the learner's result, its number of moves, and the gradient of their log-probability."""
    gradient = np.zeros_like(weights)
    moves = 0
    env.reset(seed=int(rng.integers(2**31)))
    for agent in env.agent_iter():
        observation, reward, terminated, _, _ = env.last()
        if terminated:
            if agent == seat:
                result = reward
            env.step(None)
        elif agent != seat:
            env.step(rival.act(observation, rng=rng))
        else:
            probs = np.exp(weights @ observation["observation"]) * observation["action_mask"]
            probs /= probs.sum()
            action = rng.choice(len(probs), p=probs)
            gradient += np.outer(np.eye(len(probs))[action] - probs, observation["observation"])
            moves += 1
            env.step(action)
    return result, moves, gradient


def train(steps, seed):
    rng = np.random.default_rng(seed)
    game = agents.make_game(GAME)
    env = sorts_v0.env(encoding=ENCODING, **game.options)
    ladder = [agents.load(game, rung, encoding=ENCODING) for rung in RUNGS]
    encoding = game.encoding(ENCODING)
    weights = np.zeros((encoding.actions, encoding.size))
    results = [0.0]
    step = 0
    while step < steps:
        seat = str(rng.choice(env.possible_agents))
        result, moves, gradient = play(env, seat, ladder[0], weights, rng)
        baseline = np.mean(results[-WINDOW:])
        weights += LEARNING_RATE * (result - baseline) * gradient
        results.append(result)
        step += moves
        if len(ladder) > 1 and len(results) > WINDOW and np.mean(results[-WINDOW:]) > 0.1:
            beaten = ladder.pop(0)
            print(f"{step:>7,} steps: it has beaten {beaten.name}")
            results = [0.0]
    layer = weights.astype(np.float32), np.zeros(encoding.actions, np.float32)
    return agents.Agent("linear REINFORCE", agents.Network((layer,), "relu", masked=True), ENCODING, greedy=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    report = agents.evaluate(GAME, train(args.steps, args.seed))
    print(report)
