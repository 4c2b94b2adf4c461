"""From observations back to positions, and from one encoding's actions to another's.

That is what lets a rung or a solver answer an observation, and an agent play in an encoding that is not its own.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from duel_core.compiled import loops
from duel_core.compiled.functions import no_recall
from duel_core.compiled.kernels import bound
from duel_core.io import inputs
from duel_core.io.inputs import InputError
from duel_core.view import VIEW_ENCODING, Encoding, View

if TYPE_CHECKING:
    from duel_core.game import Game

# Rolls that stand for all of a rung's dice. They lie evenly over the int64s, and so do their remainders by any divisor
# of their number, so `rng.below`, `rng.fraction`, `%` and the low bits all come out in their true proportions.
ROLLS = 2**6 * 3**2 * 5 * 7
_GAP = (2**64 // ROLLS**2 - 1) * ROLLS + 1
_EVEN_DICE = np.array([_GAP // 2 + roll * _GAP - 2**63 for roll in range(ROLLS)])


def can_recall(game: "Game") -> bool:
    return game.functions.recall is not no_recall


def holds(game: "Game", spoken: str | None, own: str | None) -> bool:
    """Whether an observation in one encoding has all that an observation in another has."""
    if VIEW_ENCODING in (spoken, own):
        return spoken == VIEW_ENCODING
    return game.encoding(own).layout.keys() <= game.encoding(spoken).layout.keys()


def recall(game: "Game", observations: Any, encoding: str | None) -> tuple[np.ndarray, np.ndarray]:
    """For each observation, a state that would look the same, and the seat that would see it."""
    if encoding == VIEW_ENCODING:
        return _recall_views(game, observations)
    if not can_recall(game):
        raise InputError(f"{game.name} cannot read a position from an observation: its functions have no `recall`")
    known, given = game.encoding(encoding), inputs.as_array(observations)
    if given.shape[1:] != (known.size,) or given.dtype.kind not in "fiub":
        sizes = ", ".join(f"{each.name} has {each.size}" for each in game.encodings.values())
        raise InputError(
            f"expected rows of {known.size} numbers in the encoding {known.name}, not {given.dtype} of the shape "
            f"{given.shape}; give a row for each game, and the env's rules and `encoding` ({sizes})"
        )
    states, seats = np.zeros(len(given), game.state_dtype), np.empty(len(given), np.int64)
    given, room = np.require(given, np.float32, ["C", "W"]), np.empty(known.size, np.float32)
    if (row := bound(loops.undo_observe, game.functions)(game.rules, given, known.index, states, seats, room)) >= 0:
        raise InputError(f"row {row} is no observation of {game!r} in the encoding {known.name}; was it normalised?")
    return states, seats


def _recall_views(game: "Game", views: Any) -> tuple[np.ndarray, np.ndarray]:
    states, seats = np.zeros(len(views), game.state_dtype), np.empty(len(views), np.int64)
    for row, view in enumerate(views):
        states[row : row + 1] = game.state_of(view)
        seat = (view.to_dict() if isinstance(view, View) else view).get("seat")
        if seat is None and states[row]["board"]["movers"] == 0b11:
            raise InputError("both seats move here, so pass a seat's view, and not a spectator's")
        seats[row] = states[row]["board"]["movers"] - 1 if seat is None else inputs.whole_number(seat, "seat", 0, 1)
    return states, seats


def recode(game: "Game", states: np.ndarray, seats: np.ndarray, source: Encoding, target: Encoding) -> np.ndarray:
    """[row, action of `source`]: the action of `target` that makes the same move, or -1 for an illegal one."""
    actions = np.empty((len(states), source.actions), np.int8)
    bound(loops.recode, game.functions)(game.rules, states, seats, source.index, target.index, actions)
    return actions


def recode_odds(
    game: "Game", states: np.ndarray, seats: np.ndarray, odds: np.ndarray, source: Encoding, target: Encoding
) -> np.ndarray:
    """Probabilities of one encoding's actions as another's. Those of illegal actions are spread as the envs would."""
    recoded = np.zeros((len(states), target.actions), np.float32)
    loops.add_up(recode(game, states, seats, source, target), np.require(odds, np.float32, ["C", "W"]), recoded)
    return recoded


def even_odds(
    game: "Game", tables: Any, rung: str, states: np.ndarray, seats: np.ndarray, encoding: str | None = None
) -> np.ndarray:
    """[row, action]: the probabilities of a rung that picks evenly among some moves, perhaps after rolling dice."""
    known, number = game.encoding(encoding), game.rungs.index(rung)
    coins = getattr(game.functions.rung, "coins", None)
    dice = _EVEN_DICE if coins is None else np.arange(1 << coins)
    odds = np.zeros((len(states), known.actions))
    bound(loops.rung_odds, game.functions)(game.rules, states, seats, tables, number, known.index, dice, odds)
    return odds.astype(np.float32)
