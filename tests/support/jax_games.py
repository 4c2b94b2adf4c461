"""JAX envs beside the compiled ones."""

import jax
import numpy as np

from duel_core.registry import lookup
from mainspring_env import mainspring_v0
from sorts_env import sorts_v0

PUBLIC = ("current_player", "observation", "legal_action_mask", "rewards", "terminated", "truncated")


def module_of(game):
    return sorts_v0 if game.startswith("sorts") else mainspring_v0


def make(game, form="jax_env", **options):
    return getattr(module_of(game), form)(**lookup(game, options)[1])


def quick(function):
    """`jit`, with less time spent on compiling."""
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})


def keys(*shape, seed=0):
    """Raw keys, which take no compiling."""
    return np.random.default_rng(seed).integers(2**32, size=(*shape, 2), dtype=np.uint32)


def to_numpy(tree):
    return jax.tree.map(np.asarray, tree)


def posed(env, states):
    """Compiled states as JAX's."""
    return to_numpy(quick(jax.vmap(env._first_state))(*env._rules.posed(states)))


def rows_of(state, rows):
    return jax.tree.map(lambda field: np.asarray(field)[rows], state)
