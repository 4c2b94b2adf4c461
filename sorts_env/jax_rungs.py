"""The rungs of Sorts in JAX. Each reads a board from an observation, and names a set of `letters` actions."""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array

from duel_core.adapters.jax import ops
from duel_core.adapters.jax.rules import Weights
from duel_core.game import PERFECT
from sorts_env import positions
from sorts_env.jax_rules import Board, SortsRules, marked_partner, unseen


def rung(rules: SortsRules, name: str) -> Weights:
    if name == PERFECT:
        return partial(_weights, rules, [partial(_perfect, rules.game.solve().rung_tables)])
    ways = {"random": [_random], "dabbler": [_random, _grabber], "grabber": [_grabber], "reader": [_reader]}
    return partial(_weights, rules, ways[name])


def _random(rules: SortsRules, board: Board) -> Array:
    return jnp.asarray(ops.ALL)


def _grabber(rules: SortsRules, board: Board) -> Array:
    marked = jnp.where(board.turned != 0, marked_partner(board), board.wholes)
    return jnp.where(marked != 0, marked, ops.only(rules.pairs))


def _reader(rules: SortsRules, board: Board) -> Array:
    explores = 2 * ops.count(board.halves) > ops.count(unseen(board, rules.pairs))
    dearest = ops.look_up(rules.game.rules["dearest"][0, : 2**rules.pairs].astype(np.uint32), board.wholes)
    return _grabber(rules, board._replace(wholes=jnp.where(board.turned != 0, board.wholes, dearest * ~explores)))


def _perfect(tables: tuple[np.ndarray, ...], rules: SortsRules, board: Board) -> Array:
    first, rank, best = tables
    claimed = (2**rules.pairs - 1) & ~(board.darks | board.halves | board.wholes)
    turned = (board.turned != 0) * (1 + 2 * ops.count(board.turned - 1) + board.turned_dark)
    node = positions.node_of(rules.pairs, board.halves, board.wholes, claimed, board.after_idle, turned)
    return jnp.uint32(ops.look_up(best, ops.look_up(first, node) + ops.look_up(rank, claimed, board.sticks[0])))


def _weights(rules: SortsRules, ways: list[Callable[..., Array]], observation: Array, mask: Array) -> Array:
    """It takes one of its ways, evenly, and then one of the legal places that those actions stand for."""
    board, _ = rules.recall(observation)
    if rules.by_place:
        actions = rules.action_at(board.faces)
        places = jnp.ones(len(mask), jnp.float32)
    else:
        actions = jnp.arange(rules.pairs + 1)
        seen = {name: observation[part] for name, part in rules.encoding.layout.items()}
        marked = seen["one_marked"] + 2 * seen["both_marked"] - seen["turned_letter"] * seen["turned_marked"]
        places = jnp.append(marked, jnp.float32(ops.count(unseen(board, rules.pairs))))
    fits = (jnp.float32(way(rules, board) & ops.only(actions) != 0) * mask * places for way in ways)
    return sum((each / jnp.maximum(each.sum(), 1) for each in fits), jnp.float32(0))
