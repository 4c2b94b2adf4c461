"""The encodings of Sorts: what a seat observes, and what its actions mean.

In `case` an action is a place. In `letters` it is a letter, to flip a marked sort of it, or `pairs`, for a dark one.

To add an encoding, number it below and list its parts in `encodings`. Then give it a branch in `observe` and `recall`
and, if it has actions of its own, in `allowed`, `decode` and `encode`. `jax_rules.py` states the same again for JAX,
and `sorts_v0.py` describes each encoding for `help`.
"""

import numpy as np

from duel_core import Encoding, Record, Sight, bits, jit, lay_out, wide
from sorts_env.board import NONE, claim, mark, marked_partner, set_opening, turn, turned_place
from sorts_env.rules import MAX_PAIRS, legal, must_progress

CASE, LETTERS = range(2)  # the encodings, as compiled code knows them


def encodings(pairs: int) -> dict[str, Encoding]:
    """Return the encodings, the default first. `observe` writes their parts in the order given here."""
    by_letter = {
        **dict.fromkeys(("both_dark", "one_marked", "both_marked", "turned_letter"), pairs),
        **dict.fromkeys(("count_both_dark", "count_one_marked", "count_both_marked"), pairs),
        **dict.fromkeys(("turned_dark", "turned_marked", "partner_marked", "after_idle", "my_move"), 1),
        "sticks": 2,
        "lead": 1,
    }
    by_place = dict.fromkeys(("place_dark", "place_letter", "place_turned", "place_paired", "place_matches"), 2 * pairs)
    return {
        "case": Encoding("case", CASE, 2 * pairs, lay_out(**by_letter, **by_place), signed=("lead",)),
        "letters": Encoding("letters", LETTERS, pairs + 1, lay_out(**by_letter), signed=("lead",), has_key=True),
    }


@jit
def _turned_letter(board: Record) -> int:
    """Return the set that holds the letter of the turned sort. It is empty before a first flip."""
    return bits.only_if(board.turned != NONE, 1 << board.letter)


@jit
def allowed(rules: Record, sight: Sight, encoding: int) -> int:
    """Return the set of the mover's legal actions."""
    board = sight.board
    if encoding == CASE:
        return legal(rules, board)
    other_letters = 0 if must_progress(rules, board) else (board.halves | board.wholes) & ~_turned_letter(board)
    same_letter = bits.only_if(marked_partner(board) != 0, 1 << board.letter)
    any_dark = bits.only_if(board.dark != 0, 1 << rules.pairs)
    return other_letters | same_letter | any_dark


@jit
def places_of(rules: Record, board: Record, action: int) -> int:
    """Return the set of places that a `letters` action could stand for."""
    marks = wide(board.marks[action % MAX_PAIRS])
    places = wide(board.dark) if action == rules.pairs else marks
    return places & ~turned_place(board)


@jit
def decode(rules: Record, sight: Sight, encoding: int, action: int) -> int:
    """Return the place that a legal action flips."""
    return action if encoding == CASE else bits.lowest(places_of(rules, sight.board, action))


@jit
def encode(rules: Record, sight: Sight, encoding: int, place: int) -> int:
    """Return the action that stands for flipping a place."""
    if encoding == CASE:
        return place
    return wide(rules.pairs) if bits.has(sight.board.dark, place) else max(sight.board.faces[place] - 1, 0)


@jit
def key(rules: Record, sight: Sight, encoding: int) -> int:
    """Return a number that identifies a mover's observation in `letters`: all that it shows, packed into bits."""
    board = sight.board
    standings = (wide(board.wholes | board.claimed) << MAX_PAIRS) | board.halves | board.claimed
    turned = 4 * board.letter + 2 * (board.turned != NONE) + board.turned_dark
    return (standings << 21) | (turned << 15) | (board.after_idle << 14) | board.sticks[sight.seat]


@jit
def _write_letters(rules: Record, pairs: int, sight: Sight, out: np.ndarray) -> int:
    """Write the parts that both encodings have, and return the index after them."""
    board = sight.board
    halves = wide(board.halves)
    wholes = wide(board.wholes)
    darks = ((1 << pairs) - 1) & ~(halves | wholes | board.claimed)
    at = 0
    for letters in (darks, halves, wholes, _turned_letter(board)):
        at = bits.write(out, at, pairs, letters)
    for letters in (darks, halves, wholes):
        at = bits.write(out, at, pairs, (1 << bits.count(letters)) >> 1)  # the count, one-hot from 1

    turned_marked = (board.turned != NONE) ^ board.turned_dark
    flags = board.turned_dark | (turned_marked << 1) | ((marked_partner(board) != 0) << 2) | (board.after_idle << 3)
    my_move = bits.has(board.movers, sight.seat)
    bits.write(out, at, 8, flags | (my_move << 4))  # eight take one store; the last three are written again below

    own, rival = board.sticks[sight.seat], board.sticks[sight.seat ^ 1]
    out[at + 5] = np.float32(own) / np.float32(rules.total)
    out[at + 6] = np.float32(rival) / np.float32(rules.total)
    winning_lead = rules.total - own - rival + 1  # one more than the points still in the case
    out[at + 7] = np.float32(min(max(own - rival, -winning_lead), winning_lead)) / np.float32(winning_lead)
    return at + 8


@jit
def _write_places(pairs: int, board: Record, out: np.ndarray, at: int) -> None:
    """Write the parts that only `case` has, from the index `at`."""
    places = 2 * pairs
    at = bits.write(out, at, places, board.dark)
    letters = out[at : at + places]
    for place in range(places):
        letters[place] = np.float32(board.faces[place]) / np.float32(pairs)
    turned = turned_place(board)
    partner = marked_partner(board)
    at = bits.write(out, at + places, places, turned)
    at = bits.write(out, at, places, board.paired | bits.only_if(partner != 0, turned))
    bits.write(out, at, places, partner)


@jit
def _write(rules: Record, pairs: int, sight: Sight, encoding: int, out: np.ndarray) -> None:
    at = _write_letters(rules, pairs, sight, out)
    if encoding == CASE:
        _write_places(pairs, sight.board, out, at)


@jit
def observe(rules: Record, sight: Sight, encoding: int, out: np.ndarray) -> None:
    """Write a seat's observation into `out`."""
    if rules.pairs == 8:  # the same call, but with a constant, from which the compiler works out every offset
        _write(rules, 8, sight, encoding, out)
    else:
        _write(rules, wide(rules.pairs), sight, encoding, out)


@jit
def _from_share(share: float, total: int) -> int:
    """Return the whole number that is this share of `total`, or 0 if the share is not from 0 to 1."""
    return wide(float(share) * total + 0.5) if 0 <= share <= 1 else 0


@jit
def _recall_letters(pairs: int, observation: np.ndarray, turned_dark: bool, board: Record) -> None:
    """Lay out an opening board as a `letters` observation shows it. Letter n goes to places 2n and 2n + 1."""
    for letter in range(pairs):
        both_dark = observation[letter] > 0.5
        one_marked = observation[pairs + letter] > 0.5
        both_marked = observation[2 * pairs + letter] > 0.5
        is_turned = observation[3 * pairs + letter] > 0.5
        first, second = 2 * letter, 2 * letter + 1
        if both_marked:
            mark(board, second, letter)
        if one_marked or both_marked:
            mark(board, first, letter)
        elif not both_dark:
            claim(board, first, second, letter)
        if is_turned:
            turn(board, second if turned_dark else first, letter)


@jit
def _recall_places(pairs: int, observation: np.ndarray, turned_dark: bool, board: Record) -> None:
    """Lay out an opening board as a `case` observation shows it."""
    places = 2 * pairs
    by_place = observation[7 * pairs + 8 :]
    empty = 0  # a set of places
    for place in range(places):
        is_dark = by_place[place] > 0.5
        face = _from_share(by_place[places + place], pairs)
        is_turned = by_place[2 * places + place] > 0.5
        if face == 0:
            empty = bits.put(empty, place, not is_dark)
            continue
        if not (is_turned and turned_dark):
            mark(board, place, face - 1)
        if is_turned:
            turn(board, place, face - 1)
    for letter in range(pairs):  # nothing shows where a claimed pair lay, so each takes the next two empty places
        in_case = observation[letter] + observation[pairs + letter] + observation[2 * pairs + letter] > 0.5
        if not in_case and bits.count(empty) >= 2:
            first, second = bits.nth(empty, 0), bits.nth(empty, 1)
            claim(board, first, second, letter)
            empty &= ~((1 << first) | (1 << second))


@jit
def recall(rules: Record, observation: np.ndarray, encoding: int, state: Record) -> int:
    """Set the board to what an observation shows, and return the observer's seat: 0, as no observation names one."""
    board = state.board
    pairs = wide(rules.pairs)
    at = 7 * pairs  # where the parts of one number begin
    turned_dark = observation[at] > 0.5
    set_opening(board, pairs)
    if encoding == CASE:
        _recall_places(pairs, observation, turned_dark, board)
    else:
        _recall_letters(pairs, observation, turned_dark, board)
    board.after_idle = observation[at + 3] > 0.5
    board.movers = 0b01 if observation[at + 4] > 0.5 else 0b10
    if (board.dark | board.marked) == 0:
        board.movers = 0
    board.sticks[0] = _from_share(observation[at + 5], rules.total)
    board.sticks[1] = _from_share(observation[at + 6], rules.total)
    return 0
