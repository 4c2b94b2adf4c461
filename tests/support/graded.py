"""Agents to grade, and ways to walk the games through their public envs, with no help from the solvers."""

import dataclasses
import itertools
import json
import math
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest

import agents
from mainspring_env import mainspring_v0
from mainspring_env.solver.limits import MainspringSolver
from sorts_env import sorts_v0

SORTS = agents.make_game("sorts", worths=[1, 2, 3, 4])
MAINSPRING = agents.make_game("mainspring-crowded", winds=3)
NAMED = ("sorts", "mainspring", "mainspring-crowded")
ENV_IDS = {"sorts": "sorts_env:Sorts-v0", "mainspring": "mainspring_env:Mainspring-v0"}
MODULES = {"sorts": sorts_v0, "mainspring": mainspring_v0}


def network(game, encoding=None, masked=True, seed=0, scale=0.6):
    """An untrained agent with opinions."""
    shape, rng = game.encoding(encoding), np.random.default_rng(seed)
    layers = tuple(
        (np.float32(scale * rng.normal(size=(rows, columns))), np.float32(rng.normal(size=rows)))
        for columns, rows in itertools.pairwise((shape.size, 8, shape.actions))
    )
    return agents.Agent("net", agents.Network(layers, "tanh", masked), shape.name)


def gradable(game, **settings):
    return network(game, game.solve().encoding.name, **settings)


def uniform(observations, masks):
    return masks / masks.sum(axis=1, keepdims=True)


class Remembering:
    """Plays as a policy does, with a memory that it never uses."""

    def __init__(self, policy, encoding, **attributes):
        vars(self).update(attributes, policy=policy, encoding=encoding)

    def initial_state(self, games):
        return np.zeros(games)

    def __call__(self, observations, masks, state):
        return self.policy(observations, masks), state


def assert_near(sampled, exact, games):
    """Within 4.5 standard errors, and two games."""
    assert abs(sampled - exact) <= 4.5 * math.sqrt(exact * (1 - exact) / games) + 2 / games, (sampled, exact)


@cache
def exact_ladder(name):
    """Each rung's exact score against each other one, and each rung's exploitability."""
    rows = agents.ladder(name, games=2).agents
    scores = {(row.name, result.name): result.exact for row in rows for result in row.results if result}
    return scores, {row.name: row.exploitability for row in rows}


def duel(*arguments, cwd=None):
    """Run the command in a process of its own."""
    command = [sys.executable, "-m", "duel_cli", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def duel_json(*arguments):
    """Run the command in this process, with --json. Returns what it printed."""
    from typer.testing import CliRunner

    from duel_cli.app import app

    return json.loads(CliRunner().invoke(app, [*map(str, arguments), "--json"]).stdout)


@contextmanager
def three_floors_a_split():
    """Drawn floors are graded on three of each sample's 128."""
    splits = MainspringSolver.splits
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MainspringSolver, "splits", lambda solver: {k: v[:3] for k, v in splits(solver).items()})
        yield


def tidied(view):
    """A Sorts view with its places in order, so that walks meet each position once."""
    order = sorted(range(len(view.case)), key=lambda place: (view.case[place], place != view.turned))
    turned = None if view.turned is None else order.index(view.turned)
    return dataclasses.replace(view, case="".join(sorted(view.case)), turned=turned)


@cache
def _env(game, encoding):
    return sorts_v0.parallel_env(encoding=encoding, illegal="raise", **game.options)


def sorts_opening(game):
    env = _env(game, "case")
    env.reset(seed=0)
    return env.view("player_0")


@cache
def sorts_seen(game, view, encoding):
    """The mover's observation and mask."""
    seen = _env(game, encoding).reset(seed=0, options={"view": view})[0][f"player_{view.mover}"]
    return seen["observation"], seen["action_mask"].astype(bool)


@cache
def sorts_flip(game, view, action, encoding):
    """The (chance, view) pairs to which an action leads."""
    env = _env(game, encoding)
    unseen = list((Counter(2 * game.letters) - Counter(view.case + 2 * view.claimed)).elements())
    found = Counter()
    for shift in range(max(len(unseen), 1)):  # each unseen sort lies once in each dark place
        fill = {"?": iter(unseen[shift:] + unseen[:shift]), ".": iter(2 * view.claimed)}
        deal = "".join(next(fill[face]) if face in fill else face for face in view.case)
        env.reset(seed=0, options={"view": view, "deal": deal})
        env.step({f"player_{view.mover}": action})
        found[tidied(env.view("player_0"))] += 1
    return [(count / found.total(), after) for after, count in found.items()]


@cache
def mainspring_marches(game, couriers, wind, lead):
    """Each house's observation, and for [Ivory's winding][Coral's] either Ivory's reward or the couriers' squares."""
    env = mainspring_v0.batch_env(64 * 64, autoreset=False, **game.options)
    before = env.reset(seed=0, options={"view": {"couriers": couriers, "wind": wind, "lead": lead}})
    after = env.step(np.indices((64, 64)).reshape(2, -1))
    parts = (after.observations[0][:, env.layouts[0][part]].argmax(axis=1) for part in ("own_courier", "rival_courier"))
    names = [game.floor.name(square) for square in range(game.floor.squares)]
    outcomes = [
        reward or (names[ivory], names[coral])
        for reward, ivory, coral in zip(after.rewards[0].tolist(), *parts, strict=True)
    ]
    return [seen[0].copy() for seen in before.observations], [outcomes[row * 64 :][:64] for row in range(64)]


def lead_chances(game, wind):
    return [((wind - 1) % 2, 1.0)] if game.alternating else [(0, 0.5), (1, 0.5)]
