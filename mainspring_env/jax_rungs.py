"""The rungs of Mainspring in JAX, all read from the compiled rungs' tables."""

import itertools
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array

from duel_core import PERFECT
from duel_core.adapters.jax import ops
from duel_core.adapters.jax.rules import Weights
from duel_core.translation import rung_probs
from mainspring_env.jax_rules import Board, MainspringRules, for_house


def rung(rules: MainspringRules, name: str) -> Weights:
    """Return the function that weighs a rung's windings. On a floor that the game lacks, the weights may be NaN."""
    if name in ("random", "drifter"):
        return _blind(rules, name)
    weigh = _from_tables(rules, name)
    vises = rules.encoding.layout.get("vises")
    find_floor = _floor_finder(rules.floors.vises)

    def answer(observation: Array, mask: Array) -> Array:
        board, _ = rules.recall(observation)
        if vises is None:
            return weigh(jnp.int32(0), board)
        floor, is_known = find_floor(observation[vises] > 0.5)
        return jnp.where(is_known, weigh(floor, board), jnp.nan)

    return answer


def _blind(rules: MainspringRules, name: str) -> Weights:
    """Return the weights of a rung that looks only at its house, and so plays on any floor."""
    game = rules.game
    anywhere = game.state_of(game.random_position(np.random.default_rng(0))).repeat(2)
    by_house = rung_probs(game, game.rung_tables, name, anywhere, np.arange(2))
    return lambda observation, mask: ops.look_up(by_house, rules.recall(observation)[0].mover)


def _floor_finder(vises: np.ndarray) -> Callable[[Array], tuple[Array, Array]]:
    """Return a function from the vises in an observation to a floor that has them, and whether there is one.

    It searches the floors' hashes. A hash sums a random code for each vise, and is drawn again until none collide.
    """
    distinct, floors = np.unique(vises, axis=0, return_index=True)
    for seed in itertools.count():
        codes = np.random.default_rng(seed).integers(2**32, size=vises.shape[1], dtype=np.uint32)
        hashes, order = np.unique(distinct @ codes, return_index=True)
        if len(hashes) == len(distinct):
            break

    def find(seen: Array) -> tuple[Array, Array]:
        wanted = (seen * codes).sum(dtype=jnp.uint32)
        at = jnp.searchsorted(hashes, wanted)
        return ops.look_up(floors[order].astype(np.int32), at), ops.look_up(hashes, at) == wanted

    return find


def _from_tables(rules: MainspringRules, name: str) -> Callable[[Array, Board], Array]:
    """Return a function from a floor's number and a board to the weights of the mover's windings, for this rung."""
    routes, replies, numbers, cumulative = (rules.game.solve() if name == PERFECT else rules.game).rung_tables
    mixes = np.diff(cumulative, prepend=0).astype(np.float32)

    def weigh(floor: Array, board: Board) -> Array:
        ivory, coral = rules.couriers_at(board.position)
        if name == PERFECT:
            position = ops.look_up(numbers, floor, ivory, coral)
            return ops.look_up(mixes, board.wind - 1, board.lead, board.mover, position)
        if name == "reader":
            return _look_up_set(replies, floor, ivory, coral, board.lead, board.mover)
        square, _ = for_house(board.mover, (ivory, coral))
        return _look_up_set(routes[..., ("racer", "walker").index(name)], floor, square, board.mover)

    return weigh


def _look_up_set(table: np.ndarray, *index: Array) -> Array:
    """Return the set of windings at `table[index]` as 64 flags. It is read in two halves, as JAX may lack int64."""
    halves = ops.look_up(np.ascontiguousarray(table, "<i8")[..., None].view("<u4"), *index)
    return jnp.concatenate([ops.flags(half, 32) for half in halves])
