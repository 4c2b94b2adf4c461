"""The rungs of Mainspring in JAX. All but `reader` are read from the compiled rungs' tables."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from duel_core.adapters.jax import ops
from duel_core.adapters.jax.rules import Weights
from duel_core.compiled.functions import NOBODY
from duel_core.game import PERFECT
from duel_core.translation import even_odds
from mainspring_env.jax_rules import MainspringRules, for_house
from mainspring_env.reader import DELIVERY
from mainspring_env.rules import WINDINGS

ROUTES = ("racer", "walker")
MAX_TABLED_REPLIES = 2**12


class Seen(NamedTuple):
    floor: Array
    house: Array
    lead: Array
    own: Array
    rival: Array
    wind: Array  # from 0


def rung(rules: MainspringRules, name: str) -> Weights:
    if name not in (*ROUTES, "reader", PERFECT):
        return _blind(rules, name)
    weights, layout, floor_of = _sighted(rules, name), rules.encoding.layout, _finder(rules.floors.vises)

    def answer(observation: Array, mask: Array) -> Array:
        board, _ = rules.recall(observation)
        own, rival = for_house(board.mover, rules.couriers_at(board.position))
        floor, known = floor_of(observation[layout["vises"]] > 0.5) if "vises" in layout else (jnp.int32(0), True)
        return jnp.where(known, weights(Seen(floor, board.mover, board.lead, own, rival, board.wind - 1)), jnp.nan)

    return answer


def _blind(rules: MainspringRules, name: str) -> Weights:
    """A rung that ignores the board, and so plays on any floor."""
    game = rules.game
    anywhere = game.state_of(game.random_position(np.random.default_rng(0))).repeat(2)
    by_house = even_odds(game, game.rung_tables, name, anywhere, np.arange(2))
    return lambda observation, mask: ops.look_up(by_house, rules.recall(observation)[0].mover)


def _finder(vises: np.ndarray) -> Callable[[Array], tuple[Array, Array]]:
    """From some vises to a floor that has them, and whether there is one: a search among the floors' hashes."""
    distinct, floors = np.unique(vises, axis=0, return_index=True)
    tries = (np.random.default_rng(seed).integers(2**32, size=vises.shape[1], dtype=np.uint32) for seed in count())
    weights = next(each for each in tries if len(set(distinct @ each)) == len(distinct))
    hashes, order = np.unique(distinct @ weights, return_index=True)

    def find(seen: Array) -> tuple[Array, Array]:
        own = (seen * weights).sum(dtype=jnp.uint32)
        at = jnp.searchsorted(hashes, own)
        return ops.look_up(floors[order].astype(np.int32), at), ops.look_up(hashes, at) == own

    return find


def _sighted(rules: MainspringRules, name: str) -> Callable[[Seen], Array]:
    game, floors = rules.game, rules.floors
    if name == PERFECT:
        numbers, cumulative = game.solve().rung_tables[2:]
        mixes = np.diff(cumulative, prepend=0).astype(np.float32)

        def perfect(seen: Seen) -> Array:
            number = ops.look_up(numbers, seen.floor, *for_house(seen.house, (seen.own, seen.rival)))
            return ops.look_up(mixes, seen.wind, seen.lead, seen.house, number)

        return perfect
    if name == "reader":
        sizes = len(floors), 2, 2, floors.squares, floors.squares
        replies = ops.tabled(partial(_replies, rules), sizes, MAX_TABLED_REPLIES)
        return lambda seen: replies(seen.floor, seen.house, seen.lead, seen.own, seen.rival)
    return lambda seen: _route(rules, name, seen.floor, seen.house, seen.own)


def _route(rules: MainspringRules, name: str, floor: Array, house: Array, square: Array) -> Array:
    routes = rules.game.rung_tables[0][..., ROUTES.index(name), None].astype("<i8").view("<u4")
    halves = ops.look_up(routes, floor * rules.floors.squares + square, house)
    return jnp.concatenate([ops.flags(half, 32) for half in halves])


def _replies(rules: MainspringRules, floor: Array, house: Array, lead: Array, own: Array, rival: Array) -> Array:
    """The best replies to `racer`, for this march."""
    distances = rules.floors.distances.astype(np.int32)
    start, windings = rules.position_of(*for_house(house, (own, rival))), jnp.arange(WINDINGS, dtype=jnp.int32)

    def score(winding: Array, other: Array) -> Array:
        position = rules.march(rules.vises_of(floor), start, lead, for_house(house, (winding, other)))[0]
        (ivory, coral), winner = rules.couriers_at(position), rules.deliverer(position)
        gain = ops.look_up(distances, floor, 1, coral) - ops.look_up(distances, floor, 0, ivory)
        return (1 - 2 * house) * jnp.where(winner == NOBODY, gain, DELIVERY * (1 - 2 * winner))

    scores = jax.vmap(jax.vmap(score, (None, 0)), (0, None))(windings, windings)
    totals = (scores * _route(rules, "racer", floor, 1 - house, rival)).sum(axis=1)
    return totals == totals.max()
