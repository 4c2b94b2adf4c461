"""The two encodings of Sorts: what a seat observes, and what its actions mean."""

import numpy as np

from duel_core import bits
from duel_core.game import Encoding, Sight, lay_out
from duel_core.jit import Record, compiled, wide
from sorts_env.rules import MAX_PAIRS, NONE, legal, marked_partner, must_progress, turned_place

CASE, LETTERS = range(2)


def encodings(pairs: int) -> dict[str, Encoding]:
    """`observe` writes the parts in this order."""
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
        "letters": Encoding("letters", LETTERS, pairs + 1, lay_out(**by_letter), signed=("lead",)),
    }


@compiled
def allowed(rules: Record, sight: Sight, encoding: int) -> int:
    board = sight.board
    if encoding == CASE:
        return legal(rules, board)
    turned = (board.turned != NONE) << board.letter
    letters = (wide(board.halves | board.wholes) & ~turned) * (not must_progress(rules, board))
    return letters | turned * (marked_partner(board) != 0) | (board.dark != 0) << rules.pairs


@compiled
def places_of(rules: Record, board: Record, action: int) -> int:
    """The places that a `letters` action could stand for."""
    dark, marks = wide(board.dark), wide(board.marks[action % MAX_PAIRS])
    return (dark if action == rules.pairs else marks) & ~turned_place(board)


@compiled
def decode(rules: Record, sight: Sight, encoding: int, action: int) -> int:
    return action if encoding == CASE else bits.lowest(places_of(rules, sight.board, action))


@compiled
def observe(rules: Record, sight: Sight, encoding: int, out: np.ndarray) -> None:
    board, pairs = sight.board, rules.pairs
    darks = ((1 << pairs) - 1) & ~wide(board.halves | board.wholes | board.claimed)
    is_turned = board.turned != NONE
    partner = marked_partner(board) * is_turned
    for plane, letters in enumerate((darks, wide(board.halves), wide(board.wholes))):
        bits.write(out, plane * pairs, pairs, letters)
        bits.write(out, (4 + plane) * pairs, pairs, (1 << bits.count(letters)) >> 1)
    bits.write(out, 3 * pairs, pairs, is_turned << board.letter)

    at = 7 * pairs
    own, rival = board.sticks[sight.seat], board.sticks[sight.seat ^ 1]
    out[at] = board.turned_dark
    out[at + 1] = is_turned & (not board.turned_dark)
    out[at + 2] = partner != 0
    out[at + 3] = board.after_idle
    out[at + 4] = bits.has(board.movers, sight.seat)
    out[at + 5] = own / rules.total
    out[at + 6] = rival / rules.total
    out[at + 7] = min(max((own - rival) / (rules.total - own - rival + 1), -1.0), 1.0)
    if encoding == LETTERS:
        return

    at, places = at + 8, 2 * pairs
    bits.write(out, at, places, board.dark)
    for letter in range(pairs):
        marks = wide(board.marks[letter]) | (turned_place(board) if letter == board.letter else 0)
        while marks:
            place = bits.lowest(marks)
            out[at + places + place] = (letter + 1) / pairs
            out[at + 3 * places + place] = (board.marks[letter] & ~(1 << place)) != 0
            marks &= marks - 1
    bits.write(out, at + 2 * places, places, turned_place(board))
    bits.write(out, at + 4 * places, places, partner)
