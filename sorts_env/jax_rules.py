"""The rules of Sorts and its encodings, stated again for JAX. The tests hold them equal to the compiled ones.

A dark sort is given its letter when it is turned, so there is no secret. Sets of letters are the bits of a uint32.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from duel_core.adapters.jax import ops
from duel_core.adapters.jax.rules import Rules
from duel_core.compiled.functions import NOBODY, SHARED
from duel_core.view import Encoding
from sorts_env.board import NONE
from sorts_env.game import Sorts

DARK, GONE = 0, -1  # as faces. That of a marked or turned sort is its letter, from 1


class Board(NamedTuple):
    mover: Any
    winner: Any
    darks: Any  # the letters with both sorts dark
    halves: Any  # with one marked
    wholes: Any  # with both marked
    turned: Any  # the letter of this turn's first sort, as a set
    turned_dark: Any
    after_idle: Any
    sticks: tuple[Any, Any]
    faces: Any = None  # of each place. Only `case` has these two, since no rule depends on them
    place: Any = None  # of the turned sort, or NONE


def unseen(board: Board, pairs: int) -> Array:
    """The sorts that lie dark, as a set: one of each such letter, and above those the second of any that has two."""
    seen = board.turned * board.turned_dark
    return board.darks | board.halves & ~seen | (board.darks & ~seen) << pairs


def marked_partner(board: Board) -> Array:
    """The turned letter, if its other sort is marked."""
    return board.turned & jnp.where(board.turned_dark, board.halves, board.wholes)


class SortsRules(Rules):
    """An action is a letter, to turn a marked sort of it, or `pairs`, to turn a dark sort. In `case` it is a place."""

    kind = Sorts
    game: Sorts

    def __init__(self, game: Sorts, encoding: Encoding) -> None:
        super().__init__(game, encoding)
        self.pairs, self.total, self.by_place = game.pairs, sum(game.worths), encoding.name == "case"
        self.idle, self.bookkeeping = game.options["idle"], game.options["bookkeeping"]

    def allowed(self, board: Board) -> Array:
        no_idling = board.after_idle if self.idle == "once" else self.idle == "never"
        must_progress = no_idling & (board.turned != 0) & ~board.turned_dark
        others = jnp.where(must_progress, 0, (board.halves | board.wholes) & ~board.turned)
        actions = others | marked_partner(board) | ops.only(self.pairs) * (unseen(board, self.pairs) != 0)
        if not self.by_place:
            return actions
        return ops.as_set(actions & ops.only(self.action_at(board.faces)) != 0) & ~ops.only(board.place)

    def action_at(self, faces: Array) -> Array:
        """The `letters` action that turns a sort with this face. It is negative for a claimed one."""
        return jnp.where(faces == DARK, self.pairs, faces - 1)

    def play(self, board: Board, secret: None, action: Array, dice: Array) -> tuple[Board, None]:
        place, action = action, self.action_at(board.faces[action]) if self.by_place else action
        dark, drawn = action == self.pairs, ops.pick(unseen(board, self.pairs), 2 * self.pairs, dice)
        letter = ops.kept(jnp.where(dark, drawn - self.pairs * (drawn >= self.pairs), action))
        first_flip = board._replace(turned=ops.only(letter), turned_dark=dark)
        after = ops.either(board.turned == 0, first_flip, self._second_flip(board, letter, dark))
        if self.by_place:
            faces = jnp.where(np.arange(2 * self.pairs) == place, letter + 1, board.faces)
            faces = jnp.where((board.turned == ops.only(letter)) & (faces == letter + 1), GONE, faces)
            after = after._replace(faces=faces, place=jnp.where(board.turned == 0, place, NONE))
        return after, None

    def _second_flip(self, board: Board, letter: Array, dark: Array) -> Board:
        match, both_marked = board.turned == ops.only(letter), ~dark & ~board.turned_dark
        claimed = board.turned * match
        marked = (board.turned * board.turned_dark | ops.only(letter) * dark) * ~match
        darks = board.darks & ~marked & ~claimed
        halves = (board.halves & ~marked | board.darks & marked) & ~claimed
        wholes = (board.wholes | board.halves & marked) & ~claimed

        worth = match * ops.look_up(np.array(self.game.worths, np.int32), letter)
        sticks = board.sticks[0] + worth * (board.mover == 0), board.sticks[1] + worth * (board.mover == 1)
        keeps_turn, idle = match & ~(both_marked & self.bookkeeping), ~match & both_marked
        over = (darks | halves | wholes == 0) | idle & board.after_idle  # only the rule "ends" allows the latter
        mover, winner = jnp.where(keeps_turn, board.mover, 1 - board.mover), _winner(over, sticks)
        return Board(mover, winner, darks, halves, wholes, jnp.uint32(0), False, idle, sticks, board.faces, board.place)

    def margin(self, board: Board) -> Array:
        return jnp.float32(board.sticks[0] - board.sticks[1]) / self.total

    def observe(self, board: Board, seat: Array) -> Array:
        own, rival = ops.either(seat == 0, board.sticks, board.sticks[::-1])
        left = self.total - own - rival + 1
        sets = {"both_dark": board.darks, "one_marked": board.halves, "both_marked": board.wholes}
        by_letter = ops.write(
            self.encoding.layout,
            **sets,
            **{f"count_{name}": ops.only(ops.count(letters)) >> 1 for name, letters in sets.items()},
            turned_letter=board.turned,
            turned_dark=board.turned_dark,
            turned_marked=(board.turned != 0) & ~board.turned_dark,
            partner_marked=marked_partner(board) != 0,
            after_idle=board.after_idle,
            my_move=(board.mover == seat) & (board.winner == NOBODY),
            sticks=[_share(own, self.total), _share(rival, self.total)],
            lead=[jnp.float32(jnp.clip(own - rival, -left, left)) / jnp.float32(left)],
        )
        if not self.by_place:
            return by_letter
        letters, turned = ops.only(board.faces - 1), np.arange(2 * self.pairs) == board.place
        matches = letters & marked_partner(board) != 0
        paired = (letters & board.wholes != 0) | matches & turned
        shares = _share(jnp.maximum(board.faces, 0), self.pairs)
        return jnp.concatenate([by_letter, board.faces == DARK, shares, turned, paired, matches & ~turned])

    def recall(self, observation: Array) -> tuple[Board, None]:
        """An observation does not say which seat it is of, so it is taken to be player_0's."""
        seen = {name: observation[part] for name, part in self.encoding.layout.items()}
        darks, halves, wholes, turned = (
            ops.as_set(seen[name] > 0.5) for name in ("both_dark", "one_marked", "both_marked", "turned_letter")
        )
        turned_dark, after_idle, my_move = (seen[name][0] > 0.5 for name in ("turned_dark", "after_idle", "my_move"))
        own, rival = jnp.int32(jnp.round(seen["sticks"] * self.total))
        winner = _winner(darks | halves | wholes == 0, (own, rival))
        mover = jnp.int32(~my_move & (winner == NOBODY))
        board = Board(mover, winner, darks, halves, wholes, turned, turned_dark, after_idle, (own, rival))
        if self.by_place:
            letters = jnp.int32(jnp.round(seen["place_letter"] * self.pairs))
            faces = jnp.where(letters > 0, letters, jnp.where(seen["place_dark"] > 0.5, DARK, GONE))
            place = jnp.where(turned != 0, jnp.int32(seen["place_turned"].argmax()), NONE)
            board = board._replace(faces=faces, place=place)
        return board, None

    def posed(self, states: np.ndarray) -> tuple[Board, None]:
        boards = states["board"]
        halves, wholes, claimed = (boards[name].astype(np.uint32) for name in ("halves", "wholes", "claimed"))
        mover, winner, place, faces, sticks = (
            boards[name].astype(np.int32) for name in ("movers", "winner", "turned", "faces", "sticks")
        )
        darks = (2**self.pairs - 1) & ~(halves | wholes | claimed)
        turned = (place != NONE).astype(np.uint32) << boards["letter"]
        flags = boards["turned_dark"], boards["after_idle"]
        board = Board(mover >> 1, winner, darks, halves, wholes, turned, *flags, (sticks[:, 0], sticks[:, 1]))
        if self.by_place:
            gone = (faces == 0) & (boards["dark"][:, None] >> np.arange(faces.shape[1]) & 1 == 0)
            board = board._replace(faces=np.where(gone, GONE, faces)[:, : 2 * self.pairs], place=place)
        return board, None


def _winner(over: Array, sticks: tuple[Array, Array]) -> Array:
    richer = jnp.where(sticks[0] == sticks[1], SHARED, jnp.int32(sticks[1] > sticks[0]))
    return jnp.where(over, richer, NOBODY)


def _share(part: Array, whole: int) -> Array:
    """From a table, since XLA would multiply by the reciprocal, which rounds otherwise."""
    return ops.look_up(np.arange(whole + 1, dtype=np.float32) / np.float32(whole), part)
