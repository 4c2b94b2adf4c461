"""From observations back to positions, and from one encoding's actions to another's.

That is what lets a rung or a solver answer an observation, and an agent play in an encoding that is not its own.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from duel_core.compiled import loops
from duel_core.compiled.functions import bound, no_recall
from duel_core.compiled.jit import kernel
from duel_core.io import inputs
from duel_core.io.inputs import InputError
from duel_core.view import VIEW_ENCODING, Encoding, View

if TYPE_CHECKING:
    from duel_core.game import Game

# Rolls that stand for all of a rung's dice. They lie evenly over the int64s, and so do their remainders by any divisor
# of their number, so `rng.below`, `rng.fraction`, `%` and the low bits all come out in their true proportions.
ROLLS = 2**6 * 3**2 * 5 * 7
_STRIDE = (2**64 // ROLLS**2 - 1) * ROLLS + 1
_EVEN_DICE = np.array([_STRIDE // 2 + roll * _STRIDE - 2**63 for roll in range(ROLLS)])


def can_recall(game: "Game") -> bool:
    """Whether the game can read a position back from an observation."""
    return game.functions.recall is not no_recall


def contains(game: "Game", spoken: str | None, own: str | None) -> bool:
    """Whether an observation in the encoding `spoken` has every part of an observation in the encoding `own`."""
    if VIEW_ENCODING in (spoken, own):
        return spoken == VIEW_ENCODING
    return game.encoding(own).layout.keys() <= game.encoding(spoken).layout.keys()


def recall(game: "Game", observations: Any, encoding: str | None) -> tuple[np.ndarray, np.ndarray]:
    """For each observation, a state that would look the same, and the seat that would see it."""
    if encoding == VIEW_ENCODING:
        return _recall_views(game, observations)
    if not can_recall(game):
        raise InputError(f"{game.name} cannot read a position from an observation: its functions have no `recall`")
    expected = game.encoding(encoding)
    given = inputs.as_array(observations)
    if given.shape[1:] != (expected.size,) or given.dtype.kind not in "fiub":
        sizes = ", ".join(f"{other.name} has {other.size}" for other in game.encodings.values())
        raise InputError(
            f"expected rows of {expected.size} numbers in the encoding {expected.name}, not {given.dtype} of the shape "
            f"{given.shape}; give a row for each game, and the env's rules and `encoding` ({sizes})"
        )
    given = np.require(given, np.float32, ["C", "W"])
    states = np.zeros(len(given), game.state_dtype)
    seats = np.empty(len(given), np.int64)
    scratch = np.empty(expected.size, np.float32)
    row = bound(loops.undo_observe, game.functions)(game.rules, given, expected.index, states, seats, scratch)
    if row >= 0:
        raise InputError(f"row {row} is no observation of {game!r} in the encoding {expected.name}; was it normalised?")
    return states, seats


def _recall_views(game: "Game", views: Any) -> tuple[np.ndarray, np.ndarray]:
    """For each view, its state and its seat. A spectator's view counts as the mover's."""
    states = np.zeros(len(views), game.state_dtype)
    seats = np.empty(len(views), np.int64)
    for row, view in enumerate(views):
        states[row : row + 1] = game.state_of(view)
        movers = states[row]["board"]["movers"]
        seat = (view.to_dict() if isinstance(view, View) else view).get("seat")
        if seat is None and movers == 0b11:
            raise InputError("both seats move here, so pass a seat's view, and not a spectator's")
        seats[row] = movers - 1 if seat is None else inputs.whole_number(seat, "seat", 0, 1)
    return states, seats


def recode(game: "Game", states: np.ndarray, seats: np.ndarray, source: Encoding, target: Encoding) -> np.ndarray:
    """For each state and each action of `source`, the action of `target` that makes the same move, or -1 if illegal."""
    actions = np.empty((len(states), source.actions), np.int8)
    bound(loops.recode, game.functions)(game.rules, states, seats, source.index, target.index, actions)
    return actions


@kernel
def spread_illegal(probs: np.ndarray, masks: np.ndarray, out: np.ndarray) -> None:
    """Write `probs` to `out`, with the probability of illegal actions spread evenly over the legal, as the envs do."""
    for row in range(len(masks)):
        illegal_prob = 0.0
        legal_count = 0
        for action in range(masks.shape[1]):
            illegal_prob += 0.0 if masks[row, action] else probs[row, action]
            legal_count += masks[row, action]
        share = illegal_prob / max(legal_count, 1)
        for action in range(masks.shape[1]):
            out[row, action] = probs[row, action] + share if masks[row, action] else 0.0


@kernel
def _scatter_add(actions: np.ndarray, probs: np.ndarray, totals: np.ndarray) -> None:
    """Add each legal action's probability to the total of its recoded action. A seat that waits gets action 0."""
    for row in range(len(probs)):
        waits = True
        for index, action in enumerate(actions[row]):
            if action >= 0:
                totals[row, action] += probs[row, index]
                waits = False
        if waits:
            totals[row, 0] = 1.0


def recode_probs(
    game: "Game", states: np.ndarray, seats: np.ndarray, probs: np.ndarray, source: Encoding, target: Encoding
) -> np.ndarray:
    """Probabilities of one encoding's actions as another's. Those of illegal actions are spread as the envs would."""
    actions = recode(game, states, seats, source, target)
    legal_probs = np.empty(actions.shape)
    spread_illegal(np.require(probs, np.float32, ["C", "W"]), actions >= 0, legal_probs)
    recoded = np.zeros((len(states), target.actions), np.float32)
    _scatter_add(actions, legal_probs, recoded)
    return recoded


def rung_probs(
    game: "Game", tables: Any, rung: str, states: np.ndarray, seats: np.ndarray, encoding: str | None = None
) -> np.ndarray:
    """A rung's probability of each action in each state. It rolls dice, and then picks evenly among some moves."""
    target = game.encoding(encoding)
    number = game.rungs.index(rung)
    coins = getattr(game.functions.rung, "coins", None)
    dice = _EVEN_DICE if coins is None else np.arange(1 << coins)
    probs = np.zeros((len(states), target.actions))
    bound(loops.rung_probs, game.functions)(game.rules, states, seats, tables, number, target.index, dice, probs)
    return probs.astype(np.float32)
