"""The rules of Sorts and its encodings, stated again for JAX. The tests hold them equal to the compiled ones.

A dark sort is given its letter when it is turned, so there is no secret. Sets of letters are the bits of a uint32.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from duel_core import NOBODY, SHARED, Encoding
from duel_core.adapters.jax import ops
from duel_core.adapters.jax.rules import Rules
from sorts_env.board import NONE
from sorts_env.game import Sorts

DARK, GONE = 0, -1  # the faces of a dark and a claimed sort; any other sort's is 1 + its letter


class Board(NamedTuple):
    """All that both seats know. Before a first flip, `turned` is the empty set."""

    mover: Any
    winner: Any
    darks: Any  # the letters with both sorts dark
    halves: Any  # the letters with one sort marked
    wholes: Any  # the letters with both marked
    turned: Any  # the letter of this turn's first sort, as a set
    turned_dark: Any
    after_idle: Any
    sticks: tuple[Any, Any]
    faces: Any = None  # each place's face. Only `case` has this and `place`, since no rule depends on them
    place: Any = None  # the turned sort's, or NONE


def _only_if(condition: Array, members: Array) -> Array:
    """Return a set if the condition holds, and otherwise the empty set."""
    return members * condition


def unseen(board: Board, pairs: int) -> Array:
    """Return the dark sorts as a set: bit n for a dark sort of letter n, and bit `pairs` + n for its second."""
    just_seen = _only_if(board.turned_dark, board.turned)
    return board.darks | (board.halves & ~just_seen) | ((board.darks & ~just_seen) << pairs)


def marked_partner(board: Board) -> Array:
    """Return the set that holds the turned letter. It is empty unless that letter's other sort is marked."""
    return board.turned & jnp.where(board.turned_dark, board.halves, board.wholes)


class SortsRules(Rules):
    """An action is a letter, to turn a marked sort of it, or `pairs`, to turn a dark sort. In `case` it is a place."""

    kind = Sorts
    game: Sorts

    def __init__(self, game: Sorts, encoding: Encoding) -> None:
        super().__init__(game, encoding)
        self.pairs = game.pairs
        self.total = sum(game.worths)
        self.by_place = encoding.name == "case"
        self.idle = game.options["idle"]
        self.bookkeeping = game.options["bookkeeping"]

    def allowed(self, board: Board) -> Array:
        no_idling = board.after_idle if self.idle == "once" else self.idle == "never"
        must_progress = no_idling & (board.turned != 0) & ~board.turned_dark
        other_letters = jnp.where(must_progress, 0, (board.halves | board.wholes) & ~board.turned)
        any_dark = _only_if(unseen(board, self.pairs) != 0, ops.only(self.pairs))
        actions = other_letters | marked_partner(board) | any_dark
        if not self.by_place:
            return actions
        places = ops.as_set((actions & ops.only(self.action_at(board.faces))) != 0)
        return places & ~ops.only(board.place)

    def action_at(self, faces: Array) -> Array:
        """Return the `letters` action that turns a sort with this face. It is negative for a claimed one."""
        return jnp.where(faces == DARK, self.pairs, faces - 1)

    def play(self, board: Board, secret: None, action: Array, dice: Array) -> tuple[Board, None]:
        """Flip a sort. A dark one gets its letter now, drawn evenly from the dark sorts."""
        letter_action = self.action_at(board.faces[action]) if self.by_place else action
        is_dark = letter_action == self.pairs
        drawn_sort = ops.pick(unseen(board, self.pairs), 2 * self.pairs, dice)
        drawn_letter = jnp.where(drawn_sort < self.pairs, drawn_sort, drawn_sort - self.pairs)
        letter = ops.computed_once(jnp.where(is_dark, drawn_letter, letter_action))
        first_flip = board._replace(turned=ops.only(letter), turned_dark=is_dark)
        after = ops.either(board.turned == 0, first_flip, self._second_flip(board, letter, is_dark))
        if self.by_place:
            faces = jnp.where(np.arange(2 * self.pairs) == action, letter + 1, board.faces)
            faces = jnp.where((board.turned == ops.only(letter)) & (faces == letter + 1), GONE, faces)
            after = after._replace(faces=faces, place=jnp.where(board.turned == 0, action, NONE))
        return after, None

    def _second_flip(self, board: Board, letter: Array, is_dark: Array) -> Board:
        """Return the board after a second flip that shows this letter. `faces` and `place` are left as they are."""
        match = board.turned == ops.only(letter)
        both_marked = ~is_dark & ~board.turned_dark
        claimed = _only_if(match, board.turned)
        newly_marked = _only_if(~match, _only_if(board.turned_dark, board.turned) | _only_if(is_dark, ops.only(letter)))
        darks = board.darks & ~newly_marked & ~claimed
        halves = ((board.halves & ~newly_marked) | (board.darks & newly_marked)) & ~claimed
        wholes = (board.wholes | (board.halves & newly_marked)) & ~claimed

        worth = match * ops.look_up(np.array(self.game.worths, np.int32), letter)
        sticks = board.sticks[0] + worth * (board.mover == 0), board.sticks[1] + worth * (board.mover == 1)
        keeps_turn = match & ~(both_marked & self.bookkeeping)
        idle = ~match & both_marked
        over = ((darks | halves | wholes) == 0) | (idle & board.after_idle)  # only the rule "ends" allows the latter
        mover = jnp.where(keeps_turn, board.mover, 1 - board.mover)
        after = Board(mover, _winner(over, sticks), darks, halves, wholes, jnp.uint32(0), False, idle, sticks)
        return after._replace(faces=board.faces, place=board.place)

    def margin(self, board: Board) -> Array:
        return jnp.float32(board.sticks[0] - board.sticks[1]) / self.total

    def observe(self, board: Board, seat: Array) -> Array:
        own, rival = ops.either(seat == 0, board.sticks, board.sticks[::-1])
        winning_lead = self.total - own - rival + 1  # one more than the points still in the case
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
            lead=[jnp.float32(jnp.clip(own - rival, -winning_lead, winning_lead)) / jnp.float32(winning_lead)],
        )
        if not self.by_place:
            return by_letter
        letters = ops.only(board.faces - 1)
        turned = np.arange(2 * self.pairs) == board.place
        matches = (letters & marked_partner(board)) != 0
        paired = ((letters & board.wholes) != 0) | (matches & turned)
        shares = _share(jnp.maximum(board.faces, 0), self.pairs)
        return jnp.concatenate([by_letter, board.faces == DARK, shares, turned, paired, matches & ~turned])

    def recall(self, observation: Array) -> tuple[Board, None]:
        """Return the board that an observation shows. No observation names a seat, so the observer becomes player_0."""
        seen = {name: observation[part] for name, part in self.encoding.layout.items()}
        darks, halves, wholes, turned = (
            ops.as_set(seen[name] > 0.5) for name in ("both_dark", "one_marked", "both_marked", "turned_letter")
        )
        turned_dark, after_idle, my_move = (seen[name][0] > 0.5 for name in ("turned_dark", "after_idle", "my_move"))
        own, rival = jnp.int32(jnp.round(seen["sticks"] * self.total))
        winner = _winner((darks | halves | wholes) == 0, (own, rival))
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
        place = boards["turned"].astype(np.int32)
        board = Board(
            mover=(boards["movers"] == 0b10).astype(np.int32),
            winner=boards["winner"].astype(np.int32),
            darks=(2**self.pairs - 1) & ~(halves | wholes | claimed),
            halves=halves,
            wholes=wholes,
            turned=(place != NONE).astype(np.uint32) << boards["letter"],
            turned_dark=boards["turned_dark"],
            after_idle=boards["after_idle"],
            sticks=tuple(boards["sticks"].astype(np.int32).T),
        )
        if self.by_place:
            faces = boards["faces"][:, : 2 * self.pairs].astype(np.int32)
            is_dark = (boards["dark"][:, None] >> np.arange(2 * self.pairs)) & 1 == 1
            board = board._replace(faces=np.where((faces == 0) & ~is_dark, GONE, faces), place=place)
        return board, None


def _winner(over: Array, sticks: tuple[Array, Array]) -> Array:
    """Return the seat with the richer stick, or SHARED, if the game is over; and otherwise NOBODY."""
    richer = jnp.where(sticks[0] == sticks[1], SHARED, jnp.int32(sticks[1] > sticks[0]))
    return jnp.where(over, richer, NOBODY)


def _share(part: Array, whole: int) -> Array:
    """Return `part / whole` from a table, since XLA would multiply by the reciprocal, which rounds otherwise."""
    return ops.look_up(np.arange(whole + 1, dtype=np.float32) / np.float32(whole), part)
