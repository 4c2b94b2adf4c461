"""The rules of Mainspring and its encodings, stated again for JAX. The tests hold them equal to the compiled ones.

The houses wind in turn, and the first winding is the secret. Each lead is drawn when it is shown. A *position* is both
couriers' squares as one number. Where observations show the vises a board holds them, so any floor can be played.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from duel_core import NOBODY, Encoding
from duel_core.adapters.jax import ops
from duel_core.adapters.jax.rules import Rules
from mainspring_env.floor import ahead_of
from mainspring_env.game import Mainspring
from mainspring_env.rules import CORAL, IVORY, NONE, gear_of

MAX_TABLED_STEPS = 2**17


class Board(NamedTuple):
    """All that both houses know."""

    mover: Any
    winner: Any
    vises: Any  # as `ops.packed` words; or None if no observation shows them, as they never change
    position: Any  # NONE until a floor is drawn
    wind: Any  # from 1
    lead: Any
    ran: tuple[Any, ...]  # in `history`: each house's gears that ran in the last march, as a set of 4 × index + gear


def for_house(house: Array, pair: tuple[Any, ...]) -> tuple[Any, ...]:
    """Swap a pair if the house is Coral: that turns (Ivory's, Coral's) into (its own, its rival's), and back."""
    return ops.either(house == IVORY, pair, pair[::-1])


class MainspringRules(Rules):
    kind = Mainspring
    game: Mainspring

    def __init__(self, game: Mainspring, encoding: Encoding) -> None:
        super().__init__(game, encoding)
        floors = self.floors = game.floors
        if "vises" in encoding.layout:  # then each board holds its own, and `ahead` knows only the walls
            self.vises = ops.packed(floors.vises)
            self.ahead = ahead_of(np.zeros_like(floors.vises[:1]), floors.width)[0].astype(np.int32)
        else:
            self.vises = None
            self.ahead = floors.ahead[0].astype(np.int32)
        self.shift = (floors.squares - 1).bit_length()  # the bits that a square takes in a position
        self.starts = self.position_of(*floors.starts.astype(np.int32).T)
        self.shows_gears = "own_gears" in encoding.layout
        self.onward = ops.tabled(self._onward, (4**self.shift, 2, 4), MAX_TABLED_STEPS)

    def position_of(self, ivory: Any, coral: Any) -> Any:
        return (ivory << self.shift) | coral

    def couriers_at(self, position: Array) -> tuple[Array, Array]:
        """Return Ivory's square and Coral's, in a position."""
        return position >> self.shift, position & (2**self.shift - 1)

    def columns_to_go(self, position: Array) -> tuple[Array, Array]:
        """Return the columns from Ivory's courier to its bench, and from Coral's to its own."""
        ivory, coral = (jnp.uint32(square) % self.floors.width for square in self.couriers_at(position))
        return self.floors.width - 1 - ivory, coral

    def deliverer(self, position: Array) -> Array:
        """Return the house whose courier stands on its bench, or NOBODY."""
        ivory, coral = self.columns_to_go(position)
        return jnp.int32(jnp.where(ivory == 0, IVORY, jnp.where(coral == 0, CORAL, NOBODY)))

    def _onward(self, position: Array, house: Array, gear: Array) -> Array:
        """Return the position after a house's gear, heeding only the obstacles in `ahead`."""
        courier, rival = for_house(house, self.couriers_at(position))
        target = ops.look_up(self.ahead, courier, gear)
        behind = ops.look_up(self.ahead, rival, gear)
        shoves = target == rival
        burns = shoves & (behind == rival)
        moved = jnp.where(burns, courier, target), jnp.where(shoves, behind, rival)
        return jnp.where(self.deliverer(position) == NOBODY, self.position_of(*for_house(house, moved)), position)

    def _advance(self, vises: Array | None, position: Array, house: Array, gear: Array) -> Array:
        """Return the position after a house's gear. One that would put either courier on one of `vises` burns."""
        onward = self.onward(position, house, gear)
        if vises is None:
            return onward
        ivory, coral = self.couriers_at(onward)
        return ops.computed_once(jnp.where(ops.has(vises, ivory) | ops.has(vises, coral), position, onward))

    def _march(self, vises: Any, position: Array, lead: Array, windings: tuple[Array, ...]) -> tuple[Array, Any]:
        """Return the position after both houses' windings, and the gears that ran, as a board's `ran` holds them."""
        windings = for_house(lead, windings)
        ran = [jnp.int32(0), jnp.int32(0)]
        for index in range(3):
            for turn in range(2):
                gear = gear_of(windings[turn], index)
                ran[turn] |= jnp.int32(self.deliverer(position) == NOBODY) << (4 * index + gear)
                position = self._advance(vises, position, lead ^ turn, gear)
        return position, for_house(lead, tuple(ran))

    def play(self, board: Board, wound: Array, action: Array, dice: Array) -> tuple[Board, Array]:
        """Keep the first house's winding as the secret. With the second's, march, and draw the next lead."""
        windings = for_house(board.mover, (action, wound))
        position, ran = self._march(board.vises, board.position, board.lead, windings)
        ivory, coral = self.columns_to_go(position)
        worn_out_winner = jnp.where(ivory == coral, 1 - board.lead, jnp.int32(coral < ivory))
        winner = self.deliverer(position)
        winner = jnp.where((winner == NOBODY) & (board.wind == self.game.winds), worn_out_winner, winner)
        wind = board.wind + (winner == NOBODY)
        lead = jnp.where(winner == NOBODY, self._lead(wind, dice), board.lead)
        marched = Board(IVORY, winner, board.vises, position, wind, lead, ran if self.shows_gears else ())
        waiting = board._replace(mover=1 - board.mover)
        return ops.either(wound == NONE, (waiting, action), (marched, NONE))

    def _lead(self, wind: Array, dice: Array) -> Array:
        """Return the house that leads a wind: by turns, or by the lowest bit of the dice."""
        return 1 - (wind & 1) if self.game.alternating else jnp.int32(dice & 1)

    def deal(self, board: Board, dice: Array) -> Board:
        """Return the board with a floor and a lead drawn, unless it already shows them."""
        floor = jnp.int32((dice >> 1) % len(self.floors))
        vises = None if self.vises is None else ops.look_up(self.vises, floor)
        drawn = board._replace(vises=vises, position=ops.look_up(self.starts, floor))
        board = ops.either(board.position == NONE, drawn, board)
        return board._replace(lead=jnp.where(board.lead == NONE, self._lead(board.wind, dice), board.lead))

    def observe(self, board: Board, seat: Array) -> Array:
        own, rival = for_house(seat, self.couriers_at(board.position))
        hot = {"own_courier": own, "rival_courier": rival, "house": seat, "lead": board.lead ^ seat}
        parts: dict[str, Any] = {name: ops.OneHot(member) for name, member in hot.items()}
        if board.vises is not None:
            parts["vises"] = board.vises
        if self.shows_gears:
            parts["own_gears"], parts["rival_gears"] = for_house(seat, board.ran)
        return ops.write(self.encoding.layout, wind=ops.OneHot(board.wind - 1), **parts)

    def recall(self, observation: Array) -> tuple[Board, Array]:
        """Return the board that an observation shows, with the observer to wind first, and no winding as the secret."""
        seen = {name: observation[part] > 0.5 for name, part in self.encoding.layout.items()}
        house, rival_leads, own, rival, wind = (
            jnp.int32(seen[name].argmax()) for name in ("house", "lead", "own_courier", "rival_courier", "wind")
        )
        position = self.position_of(*for_house(house, (own, rival)))
        vises = ops.packed(seen["vises"][None])[0] if "vises" in seen else None
        board = Board(house, self.deliverer(position), vises, position, wind + 1, house ^ rival_leads, ())
        if self.shows_gears:
            ran = tuple(jnp.int32(ops.as_set(seen[name])) for name in ("own_gears", "rival_gears"))
            board = board._replace(ran=for_house(house, ran))
        return board, jnp.int32(NONE)

    def posed(self, states: np.ndarray) -> tuple[Board, np.ndarray]:
        boards = {name: states["board"][name].astype(np.int32) for name in states["board"].dtype.names or ()}
        ran = np.zeros((2, len(states)), np.int32)
        for house, index in np.ndindex(2, 3):
            has_run = 2 * index + (boards["last_lead"] != house) < boards["steps"]
            ran[house] |= has_run << (4 * index + gear_of(boards["ran"][:, house], index))
        board = Board(
            mover=(boards["movers"] == 1 << CORAL).astype(np.int32),
            winner=boards["winner"],
            vises=None if self.vises is None else self.vises[boards["floor"]],
            position=np.where(boards["floor"] == NONE, NONE, self.position_of(*boards["couriers"].T)),
            wind=boards["wind"],
            lead=boards["lead"],
            ran=tuple(ran) if self.shows_gears else (),
        )
        return board, states["wound"].max(axis=1).astype(np.int32)  # at most one house has wound
