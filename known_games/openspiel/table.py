"""From an OpenSpiel game to the arrays that play it.

A *row* is one thing that a seat can know, whether or not it is that seat's move. Agents see the information-state
tensor, so a mover's tensor alone says which decision it faces. A view puts a row in words. Those are OpenSpiel's string
if, at every decision, that tells just what the tensor tells. In Dark Hex it does not, and the words list the tensor.
"""

import struct
from array import array
from hashlib import blake2b
from typing import Any

import numpy as np

from duel_core.io.cache import Arrays
from duel_core.io.inputs import InputError
from duel_core.tree.walk import CHANCE, OVER, Tree, walk
from known_games.openspiel.rules import PIECE, fingerprints

MAX_TENSOR_BYTES = 1 << 30


class _StringsDifferError(Exception):
    """At some decision, OpenSpiel's string tells more or less than its tensor."""


def label(seat: int, to_move: bool, words: str) -> int:
    """The number by which a view's row is found."""
    return int.from_bytes(blake2b(ascii((seat, to_move, words)).encode(), digest_size=8).digest(), signed=True)


def listed(tensor: Any) -> str:
    """A tensor in words: the place and value of each number that is not 0."""
    return "Tensor: " + " ".join(f"{place}={value:g}" for place, value in enumerate(np.float32(tensor).flat) if value)


class _Rows:
    """Numbers the rows as the walk meets them. Tensors are cut into pieces, and each distinct piece is kept once."""

    def __init__(self, size: int, by_string: bool) -> None:
        self.size = size
        self.by_string = by_string
        self.padded = struct.Struct(f"{size}f{-size % PIECE * 4}x")
        self.numbers: dict[bytes, int] = {}  # each row's, by a digest of all that tells it from the others
        self.movers: dict[bytes, int] = {}  # the rows of decisions, by a digest of the seat and the tensor
        self.labels: dict[int, int] = {}  # the rows of unfinished games
        self.pieces: dict[bytes, int] = {}
        self.tensors = array("i")  # the pieces of each row in turn
        self.seats = array("b")

    def of_both(self, state: Any, mover: int) -> tuple[int, int]:
        """Both seats' rows in one of OpenSpiel's states."""
        return self._row(state, mover, 0), self._row(state, mover, 1)

    def _row(self, state: Any, mover: int, seat: int) -> int:
        """A seat's row in a state, which is added if it is new, with the labels by which a view finds it."""
        string = state.information_state_string(seat)
        values = state.information_state_tensor(seat)
        tensor = self.padded.pack(*values)
        tensor_hash = blake2b(b"%d %d " % (seat, mover) + tensor, digest_size=15)
        row_hash = tensor_hash.copy()
        if self.by_string:
            row_hash.update(string.encode())
        row = self.numbers.setdefault(row_hash.digest(), len(self.numbers))
        is_new = row == len(self.seats)
        if is_new:
            self._add(seat, tensor)
        if mover == OVER:
            return row
        if not self.by_string:
            self.labels.setdefault(label(seat, seat == mover, string), row)  # a stored view may hold the string
            if is_new:
                self.labels[label(seat, seat == mover, listed(values))] = row
        elif is_new:
            row_by_string = self.labels.setdefault(label(seat, seat == mover, string), row)
            if seat == mover:
                row_by_tensor = self.movers.setdefault(tensor_hash.digest(), row)
                if row_by_string != row or row_by_tensor != row:
                    raise _StringsDifferError
        return row

    def _add(self, seat: int, tensor: bytes) -> None:
        """Keep a new row's seat and the pieces of its tensor."""
        self.seats.append(seat)
        if len(self.seats) * 4 * self.size > MAX_TENSOR_BYTES:
            raise InputError(f"the limit for all its information-state tensors is {MAX_TENSOR_BYTES:,} bytes")
        for start in range(0, len(tensor), 4 * PIECE):
            self.tensors.append(self.pieces.setdefault(tensor[start : start + 4 * PIECE], len(self.pieces)))

    def arrays(self) -> Arrays:
        labels = np.fromiter(self.labels, np.int64)
        order = labels.argsort()
        return {
            "pieces": np.frombuffer(bytearray().join(self.pieces), np.float32).reshape(-1, PIECE),
            "tensors": np.asarray(self.tensors).reshape(len(self.seats), -1),
            "seats": np.asarray(self.seats),
            "labels": labels[order],
            "by_label": np.fromiter(self.labels.values(), np.int32)[order],
            "by_string": np.array(self.by_string),
        }


def _walked(spiel: Any, by_string: bool) -> tuple[Tree, Arrays]:
    """A game's tree and the arrays of its rows, which are told apart by their strings too if `by_string`."""
    rows = _Rows(spiel.information_state_tensor_size(), by_string)
    return walk(spiel.new_initial_state(), spiel.num_distinct_actions(), rows.of_both), rows.arrays()


def tabulate(spiel: Any) -> Arrays:
    """The tree of a game in turns, the fields of its `Rules`, and what finds a view's row."""
    try:
        tree, arrays = _walked(spiel, by_string=True)
    except _StringsDifferError:
        tree, arrays = _walked(spiel, by_string=False)
    nodes, decisions = tree
    legal = np.zeros(len(arrays["seats"]), np.int64)
    legal[nodes["rows"][decisions["node"], decisions["seat"]]] = decisions["legal"]
    shown = np.flatnonzero(nodes["mover"] != CHANCE).astype(np.int32)
    owners = nodes["rows"][shown].ravel()  # two rows for each node that a seat can be shown
    prints = np.empty(len(legal), np.int64)
    scratch = np.empty(spiel.information_state_tensor_size(), np.float32)
    fingerprints(arrays["pieces"], arrays["tensors"], scratch, prints)
    by_print = np.lexsort((legal == 0, prints))
    return {
        **tree._asdict(),
        **arrays,
        "legal": legal,
        "members": shown[owners.argsort(kind="stable") // 2],
        "first_member": np.append(0, np.bincount(owners).cumsum()),
        "prints": prints[by_print],
        "by_print": by_print,
    }
