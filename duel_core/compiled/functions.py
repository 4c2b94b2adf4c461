"""The compiled half of a game's contract: the functions that the loops call, and what those may see."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from duel_core.compiled.jit import F, Record, compiled, kernel, wide

# Every board has these fields. `movers` has a bit for each seat that may move now, and is 0 once the game is over.
BOARD_FIELDS = [("movers", "i1"), ("winner", "i1")]
NOBODY, SHARED = -1, 2  # the values of `winner` that are not a seat
MAX_ACTIONS = 64  # a set of them is the bits of an int64


class Sight(NamedTuple):
    """A view as compiled code gets it. No field leads back to the state."""

    board: Record  # what both seats know
    seat: int
    secret: int  # what this seat alone knows


@compiled
def no_secret(state: Record, seat: int) -> int:
    """The default `secret`, for a game in which no seat knows more than the other."""
    return 0


@compiled
def no_margin(rules: Record, board: Record) -> float:
    """The default `margin`, for a game without points."""
    return 0.0


@compiled
def by_winner(rules: Record, board: Record) -> float:
    """The default `payoff`: +1 if player_0 has won, -1 if it has lost, and otherwise 0."""
    return float(wide(board.winner == 0) - wide(board.winner == 1))


@compiled
def no_recall(rules: Record, observation: Any, encoding: int, state: Record) -> int:
    """The default `recall`, which marks a game that cannot read a position from an observation."""
    return 0


@compiled
def same_number(rules: Record, sight: Sight, encoding: int, number: int) -> int:
    """The `decode` and `encode` of a game whose actions are its moves: it returns the number as it is."""
    return number


@compiled
def no_key(rules: Record, sight: Sight, encoding: int) -> int:
    """The default `key`, which marks a game that cannot number its observations."""
    return 0


def tosses(coins: int) -> Callable[[F], F]:
    """Declare that a `rung` function reads only the lowest `coins` bits of its `dice`.

    The rung's exact probabilities then take 2 ** coins calls to find, and not thousands.
    """

    def mark(function: F) -> F:
        vars(function)["coins"] = coins
        return function

    return mark


class Functions(NamedTuple):
    """A game's compiled functions. Only `deal`, `play` and `secret` get a real state. Sets are the bits of an int64."""

    deal: Callable[..., None]  # (rules, state, key): draw the secrets that the state's board leaves open
    play: Callable[..., None]  # (rules, state, seat, move): make a legal move
    allowed: Callable[..., int]  # (rules, sight, encoding): the legal actions, supposing that the seat may move
    decode: Callable[..., int]  # (rules, sight, encoding, action): the move that a legal action stands for
    observe: Callable[..., None]  # (rules, sight, encoding, out): write every element of the observation
    rung: Callable[..., int]  # (rules, tables, sight, rung, dice): the moves among which the rung picks evenly
    secret: Callable[..., int] = no_secret  # (state, seat): what that seat alone knows
    margin: Callable[..., float] = no_margin  # (rules, board): player_0's lead, from -1 to 1
    # With these two, rungs answer observations, and agents are translated between encodings.
    recall: Callable[..., int] = no_recall  # (rules, observation, encoding, state): undo `observe`; returns the seat
    encode: Callable[..., int] = same_number  # (rules, sight, encoding, move): the action that stands for a legal move
    key: Callable[..., int] = no_key  # (rules, sight, encoding): a number from 0 that identifies the observation
    payoff: Callable[..., float] = by_winner  # (rules, board): player_0's reward for a finished game


@cache
def bound(loop: Callable[..., Any], functions: Functions) -> Callable[..., Any]:
    """Return a kernel that calls `loop(functions, *arguments)`, with one game's functions inlined."""
    # Numba can close over each function, but not over a tuple of them.
    deal, play, allowed, decode, observe, rung, secret, margin, recall, encode, key, payoff = functions

    def entry(*arguments: Any) -> Any:
        inlined = Functions(deal, play, allowed, decode, observe, rung, secret, margin, recall, encode, key, payoff)
        return loop(inlined, *arguments)

    entry.__name__ = f"{functions.play.__module__}_{loop.__name__}".replace(".", "_")
    return kernel(entry, beside=functions)
