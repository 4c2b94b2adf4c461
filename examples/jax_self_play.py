"""Self-play in JAX: the games, the network and its updates in one `jit`, and several seeds at once under `vmap`.

The loss is PPO's, with a pull toward a *magnet*: a running average of the actor's weights, which is the agent in the
end. As a script it needs the jax extra alone. It is also an `Algorithm`:

    python examples/jax_self_play.py mainspring-crowded --seeds 3 --out agent.safetensors
    duel compare sorts-small magnet examples/jax_self_play.py:JaxMagnet --seeds 3 --moves 2M --out runs/jax
"""

import argparse
from dataclasses import dataclass, replace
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
from training.algorithms.defaults import default_recipe

ENVS = {"sorts": sorts_v0.jax_env, "mainspring": mainspring_v0.jax_env}
GAMES = ["sorts", "sorts-small", "mainspring", "mainspring-crowded", "mainspring-drawn"]
STARTS = 8192  # the positions, random or the opening, in which games begin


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


class AdamState(NamedTuple):
    mean: Any  # of the gradients
    square: Any  # the mean of their squares
    count: Any


class Learner(NamedTuple):
    networks: Any  # the actor and the critic
    magnet: Any
    adam_state: AdamState


class Transition(NamedTuple):
    """One move. Its value and its reward are those of player_0, whoever moved."""

    observation: Any
    mask: Any
    action: Any
    log_prob: Any
    sign: Any  # 1 if player_0 moved, and -1 if player_1 did
    value: Any
    reward: Any
    terminated: Any
    unseen: Any  # whether the move left the mover's observation as it was, as a first winding does


def mlp(key, sizes, last_scale):
    """New layers, each a weight and a bias."""
    scales = [2**0.5] * (len(sizes) - 2) + [last_scale]
    keys = jax.random.split(key, len(scales))
    return [
        (jax.random.normal(key, (inputs, outputs)) * scale / inputs**0.5, jnp.zeros(outputs))
        for key, (inputs, outputs), scale in zip(keys, pairwise(sizes), scales, strict=True)
    ]


def forward(layers, values):
    for weight, bias in layers[:-1]:
        values = jax.nn.relu(values @ weight + bias)
    weight, bias = layers[-1]
    return values @ weight + bias


def log_policy(actor, observations, masks):
    return jax.nn.log_softmax(jnp.where(masks, forward(actor, observations), -1e9))


def interpolate(schedule, progress):
    start, end = schedule
    return start + (end - start) * progress


def make_env(game, settings):
    if game.name not in ENVS:
        raise InputError(f"{game.name} has no JAX env")
    rng = np.random.default_rng(0)
    starts = [game.random_position(rng) if row < STARTS * settings.varied else None for row in range(STARTS)]
    return ENVS[game.name](**game.options, encoding=settings.encoding, starts=starts)


def init(env, settings, key):
    """Return a new learner, and the states of its games."""
    actor_key, critic_key, games_key = jax.random.split(key, 3)
    sizes = [*env.observation_shape, settings.width, settings.width]
    actor = mlp(actor_key, [*sizes, env.num_actions], last_scale=0.01)
    critic = mlp(critic_key, [*sizes, 1], last_scale=1.0)
    zeros = jax.tree.map(jnp.zeros_like, (actor, critic))
    learner = Learner((actor, critic), magnet=actor, adam_state=AdamState(zeros, zeros, jnp.float32(0)))
    return learner, jax.vmap(env.init)(jax.random.split(games_key, settings.envs))


def play(env, settings, networks, states, key):
    """Play both seats for one rollout. Return the new states, and the transitions with their returns and advantages."""
    actor, critic = networks

    def sign(state):
        return 1 - 2 * state.current_player

    def value(state):
        return forward(critic, state.observation)[0] * sign(state)

    def move(state, keys):
        action_key, step_key, reset_key = keys
        log_probs = log_policy(actor, state.observation, state.legal_action_mask)
        action = jax.random.choice(action_key, env.num_actions, p=jnp.exp(log_probs))
        after = env.step(state, action, step_key)
        transition = Transition(
            observation=state.observation,
            mask=state.legal_action_mask,
            action=action,
            log_prob=log_probs[action],
            sign=sign(state),
            value=value(state),
            reward=after.rewards[0],
            terminated=after.terminated,
            unseen=(env.observe(after, state.current_player) == state.observation).all(),
        )
        return jax.lax.cond(after.terminated, lambda: env.init(reset_key), lambda: after), transition

    def lambda_return(carry, transition):
        """A move whose effect is yet to be seen has the same return as the next move."""
        next_value, next_return = carry
        gae_lambda = jnp.where(transition.unseen, 1, settings.gae_lambda)
        bootstrap = next_value + gae_lambda * (next_return - next_value)
        own_return = transition.reward + jnp.where(transition.terminated, 0, bootstrap)
        return (transition.value, own_return), own_return

    keys = jax.random.split(key, (settings.rollout, settings.envs, 3))
    states, transitions = jax.lax.scan(jax.vmap(move), states, keys)
    last_values = jax.vmap(value)(states)
    _, returns = jax.lax.scan(lambda_return, (last_values, last_values), transitions, reverse=True)
    advantages = returns - transitions.value
    return states, (transitions, returns * transitions.sign, advantages * transitions.sign)  # as the mover sees them


def loss(networks, magnet, settings, progress, batch):
    actor, critic = networks
    transitions, returns, advantages = batch
    log_probs = log_policy(actor, transitions.observation, transitions.mask)
    magnet_log_probs = log_policy(magnet, transitions.observation, transitions.mask)
    action_log_probs = jnp.take_along_axis(log_probs, transitions.action[..., None], -1)[..., 0]
    ratio = jnp.exp(action_log_probs - transitions.log_prob)
    surrogate = jnp.minimum(ratio * advantages, ratio.clip(1 - settings.clip, 1 + settings.clip) * advantages)
    entropy = -(jnp.exp(log_probs) * log_probs).sum(-1)
    kl = (jnp.exp(log_probs) * (log_probs - magnet_log_probs)).sum(-1)
    value_loss = (forward(critic, transitions.observation)[..., 0] - returns) ** 2 / 2
    return (-surrogate - interpolate(settings.entropy, progress) * entropy + settings.pull * kl + value_loss).mean()


def adam(networks, state, gradients, learning_rate):
    """Take one step of Adam. Return the new networks, and Adam's new state."""
    count = state.count + 1
    mean = jax.tree.map(lambda old, gradient: 0.9 * old + 0.1 * gradient, state.mean, gradients)
    square = jax.tree.map(lambda old, gradient: 0.99 * old + 0.01 * gradient**2, state.square, gradients)
    learning_rate *= (1 - 0.99**count) ** 0.5 / (1 - 0.9**count)  # the bias correction
    networks = jax.tree.map(lambda old, m, v: old - learning_rate * m / (v**0.5 + 1e-8), networks, mean, square)
    return networks, AdamState(mean, square, count)


def update(env, settings, learner, states, key, progress):
    """Play one rollout, and make one pass over it. Return the new learner and states."""
    states, rollout = play(env, settings, learner.networks, states, key)

    def descend(carry, batch):
        networks, adam_state = carry
        gradients = jax.grad(loss)(networks, learner.magnet, settings, progress, batch)
        return adam(networks, adam_state, gradients, interpolate(settings.learning_rate, progress)), None

    batches = jax.tree.map(lambda rows: rows.reshape(settings.minibatches, -1, *rows.shape[2:]), rollout)
    (networks, adam_state), _ = jax.lax.scan(descend, (learner.networks, learner.adam_state), batches)
    actor, _ = networks
    follow = interpolate(settings.follow, progress)
    magnet = jax.tree.map(lambda old, new: old + follow * (new - old), learner.magnet, actor)
    return Learner(networks, magnet, adam_state), states


def train(env, settings, key):
    """Make a whole run, as a pure function of its key, and return the magnet."""
    updates = max(settings.steps // (settings.envs * settings.rollout), 1)
    keys = jax.random.split(key, updates + 1)
    progress = jnp.arange(updates) / updates

    def step(carry, key_and_progress):
        return update(env, settings, *carry, *key_and_progress), None

    (learner, _), _ = jax.lax.scan(step, init(env, settings, keys[0]), (keys[1:], progress))
    return learner.magnet


def as_network(layers):
    return agents.Network(tuple((np.array(weight.T), np.array(bias)) for weight, bias in layers), "relu", masked=True)


class JaxMagnet(Algorithm):
    """The same training, one update at a time, so that the trainer can grade, save and stop between updates."""

    Settings = Settings
    defaults: ClassVar = {"sorts": {"learning_rate": (0.006, 0.0006), "entropy": (0.06, 0.01), "pull": 0.04}}

    def __init__(self, game, settings, seed):
        super().__init__(game, settings, seed)
        env = make_env(game, settings)
        self.rng = np.random.default_rng(seed)
        self.learner, self.states = jax.jit(partial(init, env, settings))(self.key())
        self.update = jax.jit(partial(update, env, settings))

    def key(self):
        return self.rng.integers(2**32, size=2, dtype=np.uint32)

    def learn(self, progress):
        updated = self.update(self.learner, self.states, self.key(), float(progress))
        self.learner, self.states = jax.block_until_ready(updated)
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
    settings = default_recipe(game, JaxMagnet)
    if args.steps:
        settings = replace(settings, steps=args.steps)
    env = make_env(game, settings)
    print(f"Training {args.seeds} × {settings.steps:,} moves in one call, which prints nothing until it ends")
    keys = jax.vmap(jax.random.key)(jnp.arange(args.seeds))
    magnets = jax.jit(jax.vmap(partial(train, env, settings)))(keys)

    for seed in range(args.seeds):
        network = as_network([(weights[seed], biases[seed]) for weights, biases in magnets])
        agent = agents.Agent(f"seed {seed}", network, env.encoding, greedy=settings.greedy)
        print(agents.evaluate(game, agent))
        if args.out and seed == 0:
            agents.export(game, agent, args.out)
