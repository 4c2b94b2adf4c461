"""Self-play in JAX: the games, the network and its updates in one `jit`, and several seeds at once under `vmap`.

The loss is PPO's, with a pull toward a *magnet*: a running average of the actor's weights, which is the agent in the
end. As a script it needs the jax extra alone. It is also an `Algorithm`:

    python examples/jax_self_play.py mainspring-crowded --seeds 3 --out agent.safetensors
    duel compare sorts-small magnet examples/jax_self_play.py:JaxMagnet --seeds 3 --moves 2M --out runs/jax
"""

import argparse
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import agents
from duel_core import InputError
from mainspring_env import mainspring_v0
from sorts_env import sorts_v0
from training import Algorithm, Schedule

ENVS = {"sorts": sorts_v0.jax_env, "mainspring": mainspring_v0.jax_env}
GAMES = ["sorts", "sorts-small", "mainspring", "mainspring-crowded", "mainspring-drawn"]


@dataclass(frozen=True)
class Settings(Algorithm.Settings):
    """It inherits `steps`, `encoding` and `greedy`. A schedule runs in a line, from the start of a run to its end."""

    envs: int = 1024
    rollout: int = 8  # moves in each game between updates. Keep it even, so that it parts no two windings
    minibatches: int = 8
    width: int = 64  # of both hidden layers
    learning_rate: Schedule = (0.003, 0.0002)
    entropy: Schedule = (0.006, 0.0002)
    pull: float = 0.45  # the weight of KL(actor, magnet)
    follow: Schedule = (0.05, 0.008)  # how far the magnet moves toward the actor at each update
    gae_lambda: float = 0.4
    clip: float = 0.2
    varied: float = 0.5  # the share of games that begin in a random position


class Learner(NamedTuple):
    networks: Any  # the actor and the critic
    magnet: Any
    moments: Any  # Adam's two, and its count of steps


def mlp(key, sizes, last_scale):
    scales = [2**0.5] * (len(sizes) - 2) + [last_scale]
    return [
        (jax.random.normal(key, shape) * scale / shape[0] ** 0.5, jnp.zeros(shape[1]))
        for key, shape, scale in zip(jax.random.split(key, len(scales)), pairwise(sizes), scales, strict=True)
    ]


def forward(layers, values):
    for weight, bias in layers[:-1]:
        values = jax.nn.relu(values @ weight + bias)
    return values @ layers[-1][0] + layers[-1][1]


def log_policy(actor, observations, masks):
    return jax.nn.log_softmax(jnp.where(masks, forward(actor, observations), -1e9))


def taken(log_probs, actions):
    return jnp.take_along_axis(log_probs, actions[..., None], -1)[..., 0]


def at(schedule, progress):
    return schedule[0] + (schedule[1] - schedule[0]) * progress


def make_env(game, settings):
    if game.name not in ENVS:
        raise InputError(f"{game.name} has no JAX env")
    rng = np.random.default_rng(0)
    starts = [game.random_position(rng) if row < 8192 * settings.varied else None for row in range(8192)]
    return ENVS[game.name](**game.options, encoding=settings.encoding, starts=starts)


def begin(env, settings, key):
    """A new learner, and its games."""
    keys, sizes = jax.random.split(key, 3), [*env.observation_shape, settings.width, settings.width]
    networks = mlp(keys[0], [*sizes, env.num_actions], 0.01), mlp(keys[1], [*sizes, 1], 1.0)
    zeros = jax.tree.map(jnp.zeros_like, networks)
    games = jax.vmap(env.init)(jax.random.split(keys[2], settings.envs))
    return Learner(networks, networks[0], (zeros, zeros, jnp.float32(0))), games


def play(env, settings, networks, games, key):
    """A rollout from both seats, as rows of moves. Values and returns are player_0's until the last line."""
    actor, critic = networks

    def value(game):
        return forward(critic, game.observation)[0] * (1 - 2 * game.current_player)

    def move(game, keys):
        log_probs = log_policy(actor, game.observation, game.legal_action_mask)
        action = jax.random.choice(keys[0], env.num_actions, p=jnp.exp(log_probs))
        after = env.step(game, action, keys[1])
        unseen = (env.observe(after, game.current_player) == game.observation).all()  # as a first winding is
        outcome = after.rewards[0], after.terminated, unseen
        after = jax.lax.cond(after.terminated, lambda: env.init(keys[2]), lambda: after)
        row = game.observation, game.legal_action_mask, action, log_probs[action], 1 - 2 * game.current_player
        return after, (row, (value(game), *outcome))

    def look_back(later, step):
        """λ-returns. A move whose effect is yet to be seen shares the next move's."""
        (next_value, next_return), (own_value, reward, ended, unseen) = later, step
        ahead = next_value + jnp.where(unseen, 1, settings.gae_lambda) * (next_return - next_value)
        own_return = reward + jnp.where(ended, 0, ahead)
        return (own_value, own_return), own_return

    keys = jax.random.split(key, (settings.rollout, settings.envs, 3))
    games, ((*rows, signs), steps) = jax.lax.scan(jax.vmap(move), games, keys)
    returns = jax.lax.scan(look_back, (jax.vmap(value)(games),) * 2, steps, reverse=True)[1]
    return games, (*rows, returns * signs, (returns - steps[0]) * signs)


def loss(networks, magnet, settings, progress, batch):
    (actor, critic), (observations, masks, actions, old_log_probs, returns, advantages) = networks, batch
    log_probs, anchor = log_policy(actor, observations, masks), log_policy(magnet, observations, masks)
    ratio = jnp.exp(taken(log_probs, actions) - old_log_probs)
    surrogate = jnp.minimum(ratio * advantages, ratio.clip(1 - settings.clip, 1 + settings.clip) * advantages)
    entropy = -(jnp.exp(log_probs) * log_probs).sum(-1)
    kl = (jnp.exp(log_probs) * (log_probs - anchor)).sum(-1)
    value_loss = (forward(critic, observations)[..., 0] - returns) ** 2 / 2
    return (-surrogate - at(settings.entropy, progress) * entropy + settings.pull * kl + value_loss).mean()


def adam(networks, moments, gradients, rate):
    first, second, count = moments
    first = jax.tree.map(lambda mean, gradient: 0.9 * mean + 0.1 * gradient, first, gradients)
    second = jax.tree.map(lambda mean, gradient: 0.99 * mean + 0.01 * gradient**2, second, gradients)
    rate *= (1 - 0.99 ** (count + 1)) ** 0.5 / (1 - 0.9 ** (count + 1))
    networks = jax.tree.map(lambda old, m, v: old - rate * m / (v**0.5 + 1e-8), networks, first, second)
    return networks, (first, second, count + 1)


def update(env, settings, carry, given):
    """One rollout, and one pass over it."""
    (learner, games), (key, progress) = carry, given
    games, rollout = play(env, settings, learner.networks, games, key)

    def descend(carry, batch):
        gradients = jax.grad(loss)(carry[0], learner.magnet, settings, progress, batch)
        return adam(*carry, gradients, at(settings.learning_rate, progress)), None

    batches = jax.tree.map(lambda rows: rows.reshape(settings.minibatches, -1, *rows.shape[2:]), rollout)
    (networks, moments), _ = jax.lax.scan(descend, (learner.networks, learner.moments), batches)
    follow = at(settings.follow, progress)
    magnet = jax.tree.map(lambda old, new: old + follow * (new - old), learner.magnet, networks[0])
    return (Learner(networks, magnet, moments), games), None


def train(env, settings, key):
    """A whole run, as a pure function of its key. Returns the magnet."""
    updates = max(settings.steps // (settings.envs * settings.rollout), 1)
    keys = jax.random.split(key, updates + 1)
    script = keys[1:], jnp.arange(updates) / updates
    return jax.lax.scan(partial(update, env, settings), begin(env, settings, keys[0]), script)[0][0].magnet


def as_network(layers):
    return agents.Network(tuple((np.array(weight.T), np.array(bias)) for weight, bias in layers), "relu", masked=True)


class JaxMagnet(Algorithm):
    """The same, an update at a time, so that the trainer can grade, save and stop between them."""

    Settings = Settings
    defaults: ClassVar = {"sorts": {"learning_rate": (0.006, 0.0006), "entropy": (0.06, 0.01), "pull": 0.04}}

    def __init__(self, game, settings, seed):
        super().__init__(game, settings, seed)
        env, self.rng = make_env(game, settings), np.random.default_rng(seed)
        self.learner, self.games = jax.jit(partial(begin, env, settings))(self.key())
        self.update = jax.jit(partial(update, env, settings))

    def key(self):
        return self.rng.integers(2**32, size=2, dtype=np.uint32)

    def learn(self, progress):
        carry, _ = self.update((self.learner, self.games), (self.key(), float(progress)))
        self.learner, self.games = jax.block_until_ready(carry)
        return {"moves": self.settings.envs * self.settings.rollout}

    def agent(self):
        return as_network(self.learner.magnet)

    def state(self):
        return {"learner": [np.array(leaf) for leaf in jax.tree.leaves(self.learner)]}

    def restore(self, state):
        self.learner = jax.tree.unflatten(jax.tree.structure(self.learner), state["learner"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("game", nargs="?", default="mainspring-crowded", choices=GAMES)
    parser.add_argument("--steps", type=int, help="moves of both seats, for each seed")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--out", help="export the first seed's agent to this file")
    args = parser.parse_args()

    game = agents.make_game(args.game)
    chosen = {}
    for defaults in (Algorithm.defaults, JaxMagnet.defaults):
        chosen |= defaults.get(args.game, defaults.get(game.name, {}))
    settings = Settings(**chosen | {"steps": args.steps or chosen["steps"]})
    env = make_env(game, settings)
    print(f"Training {args.seeds} × {settings.steps:,} moves in one call, which prints nothing until it ends")
    magnets = jax.jit(jax.vmap(partial(train, env, settings)))(jax.vmap(jax.random.key)(jnp.arange(args.seeds)))

    for seed in range(args.seeds):
        network = as_network([(weights[seed], biases[seed]) for weights, biases in magnets])
        agent = agents.Agent(f"seed {seed}", network, env.encoding, greedy=settings.greedy)
        print(report := agents.evaluate(game, agent))
        if args.out and seed == 0:
            agents.export(game, agent, args.out)
