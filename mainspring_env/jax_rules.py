"""The rules of Mainspring and its encodings, stated again for JAX. The tests hold them equal to the compiled ones.

The houses wind in turn, and the first winding is the secret. Each lead is drawn when it is shown. A *position* is both
couriers' squares as one number. Where observations show the vises a board holds them, so any floor can be played.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from duel_core.adapters.jax import ops
from duel_core.adapters.jax.rules import Rules
from duel_core.compiled.functions import NOBODY
from duel_core.view import Encoding
from mainspring_env.floor import ahead_of
from mainspring_env.game import Mainspring
from mainspring_env.rules import CORAL, IVORY, NONE

MAX_TABLED_STEPS = 2**17


class Board(NamedTuple):
    mover: Any
    winner: Any
    vises: Any  # as `ops.packed` words; or None if no observation shows them, as they never change
    position: Any  # NONE until a floor is drawn
    wind: Any  # from 1
    lead: Any
    ran: tuple[Any, ...]  # in `history`: each house's gears that ran in the last march, as a set of 4 × index + gear


def gear_of(winding: Any, index: int) -> Any:
    return winding >> 4 - 2 * index & 3


class MainspringRules(Rules):
    kind = Mainspring
    game: Mainspring

    def __init__(self, game: Mainspring, encoding: Encoding) -> None:
        super().__init__(game, encoding)
        self.floors = floors = game.floors
        self.vises = ops.packed(floors.vises) if "vises" in encoding.layout else None
        fixed_vises = floors.vises[:1] & (self.vises is None)
        self.ahead = ahead_of(fixed_vises, floors.width)[0].astype(np.int32)
        self.width, self.shift = floors.width, (floors.squares - 1).bit_length()
        self.starts = self.position_of(*floors.starts.astype(np.int32).T)
        self.recalls = "own_gears" in encoding.layout
        self.onward = ops.tabled(self._onward, (4**self.shift, 2, 4), MAX_TABLED_STEPS)

    def vises_of(self, floor: Array) -> Array | None:
        """A board's, on the game's floor of this number."""
        return None if self.vises is None else ops.look_up(self.vises, floor)

    def position_of(self, ivory: Any, coral: Any) -> Any:
        return ivory << self.shift | coral

    def couriers_at(self, position: Array) -> tuple[Array, Array]:
        return position >> self.shift, position & 2**self.shift - 1

    def gaps(self, position: Array) -> tuple[Array, Array]:
        """The columns from each courier to its bench."""
        ivory, coral = (jnp.uint32(square) % self.width for square in self.couriers_at(position))
        return self.width - 1 - ivory, coral

    def deliverer(self, position: Array) -> Array:
        ivory, coral = self.gaps(position)
        return jnp.int32(jnp.where(ivory == 0, IVORY, jnp.where(coral == 0, CORAL, NOBODY)))

    def _onward(self, position: Array, house: Array, gear: Array) -> Array:
        """The position after one gear, if the board holds no vises. Where the way is barred, `ahead` stays put."""
        courier, rival = for_house(house, self.couriers_at(position))
        target, behind = ops.look_up(self.ahead, courier, gear), ops.look_up(self.ahead, rival, gear)
        shoves = target == rival
        burns = shoves & (behind == rival)
        moved = jnp.where(burns, courier, target), jnp.where(shoves, behind, rival)
        return jnp.where(self.deliverer(position) == NOBODY, self.position_of(*for_house(house, moved)), position)

    def advance(self, vises: Array | None, position: Array, house: Array, gear: Array) -> Array:
        """The position after one gear. One that would put either courier on a vise burns."""
        onward = self.onward(position, house, gear)
        if vises is None:
            return onward
        ivory, coral = self.couriers_at(onward)
        return ops.kept(jnp.where(ops.has(vises, ivory) | ops.has(vises, coral), position, onward))

    def march(self, vises: Any, position: Array, lead: Array, windings: tuple[Array, ...]) -> tuple[Array, Any]:
        """The position after a march, and the gears that ran before any delivery."""
        windings, ran = for_house(lead, windings), [jnp.int32(0), jnp.int32(0)]
        for index in range(3):
            for turn in range(2):
                gear = gear_of(windings[turn], index)
                ran[turn] |= jnp.int32(self.deliverer(position) == NOBODY) << 4 * index + gear
                position = self.advance(vises, position, lead ^ turn, gear)
        return position, for_house(lead, tuple(ran))

    def play(self, board: Board, wound: Array, action: Array, dice: Array) -> tuple[Board, Array]:
        position, ran = self.march(board.vises, board.position, board.lead, for_house(board.mover, (action, wound)))
        ivory, coral = self.gaps(position)
        nearer = jnp.where(ivory == coral, 1 - board.lead, jnp.int32(coral < ivory))
        winner = self.deliverer(position)
        winner = jnp.where((winner == NOBODY) & (board.wind == self.game.winds), nearer, winner)
        wind = board.wind + (winner == NOBODY)
        lead = jnp.where(winner == NOBODY, self._lead(wind, dice), board.lead)
        marched = Board(IVORY, winner, board.vises, position, wind, lead, ran if self.recalls else ())
        return ops.either(wound == NONE, (board._replace(mover=1 - board.mover), action), (marched, NONE))

    def _lead(self, wind: Array, dice: Array) -> Array:
        return 1 - (wind & 1) if self.game.alternating else jnp.int32(dice & 1)

    def deal(self, board: Board, dice: Array) -> Board:
        """A floor and a lead, where none is on show."""
        floor = jnp.int32((dice >> 1) % len(self.floors))
        drawn = board._replace(vises=self.vises_of(floor), position=ops.look_up(self.starts, floor))
        board = ops.either(board.position == NONE, drawn, board)
        return board._replace(lead=jnp.where(board.lead == NONE, self._lead(board.wind, dice), board.lead))

    def observe(self, board: Board, seat: Array) -> Array:
        own, rival = for_house(seat, self.couriers_at(board.position))
        hot = {"own_courier": own, "rival_courier": rival, "house": seat, "lead": board.lead ^ seat}
        parts: dict[str, Any] = {name: ops.OneHot(member) for name, member in hot.items()}
        if board.vises is not None:
            parts["vises"] = board.vises
        if self.recalls:
            parts["own_gears"], parts["rival_gears"] = for_house(seat, board.ran)
        return ops.write(self.encoding.layout, wind=ops.OneHot(board.wind - 1), **parts)

    def recall(self, observation: Array) -> tuple[Board, Array]:
        """The observer is to wind, and its rival after it."""
        seen = {name: observation[part] > 0.5 for name, part in self.encoding.layout.items()}
        house, rival_leads, own, rival, wind = (
            jnp.int32(seen[name].argmax()) for name in ("house", "lead", "own_courier", "rival_courier", "wind")
        )
        position = self.position_of(*for_house(house, (own, rival)))
        vises = ops.packed(seen["vises"][None])[0] if "vises" in seen else None
        board = Board(house, self.deliverer(position), vises, position, wind + 1, house ^ rival_leads, ())
        if self.recalls:
            ran = tuple(jnp.int32(ops.as_set(seen[name])) for name in ("own_gears", "rival_gears"))
            board = board._replace(ran=for_house(house, ran))
        return board, jnp.int32(NONE)

    def posed(self, states: np.ndarray) -> tuple[Board, np.ndarray]:
        movers, winner, floor, couriers, wind, lead, last_lead, steps, gears = (
            states["board"][name].astype(np.int32)
            for name in ("movers", "winner", "floor", "couriers", "wind", "lead", "last_lead", "steps", "ran")
        )
        ran = np.zeros((2, len(states)), np.int32)
        for house, index in np.ndindex(2, 3):
            ran[house] |= (2 * index + (last_lead != house) < steps) << 4 * index + gear_of(gears[:, house], index)
        mover = (movers == 1 << CORAL).astype(np.int32)
        position = np.where(floor == NONE, NONE, self.position_of(*couriers.T))
        vises = None if self.vises is None else self.vises[floor]
        board = Board(mover, winner, vises, position, wind, lead, tuple(ran) if self.recalls else ())
        return board, states["wound"].max(axis=1).astype(np.int32)


def for_house(house: Array, pair: tuple[Any, ...]) -> tuple[Any, ...]:
    """Ivory's and Coral's, as a house's own and its rival's; or the other way round."""
    return ops.either(house == IVORY, pair, pair[::-1])
