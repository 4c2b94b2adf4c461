"""The twin test: games that differ only in what a seat does not know must look the same to it."""

import json
from typing import Any

import numpy as np

from duel_core.checks.declarations import check_start
from duel_core.checks.positions import scripted
from duel_core.checks.probe import Probe, movers, parts
from duel_core.io.inputs import InputError
from duel_core.view import View

MORE_TWINS = 16  # that are drawn to tell a leak from a loss
OTHER_MOVES = 3  # that are tried in place of a hidden one


def view_data(probe: Probe, state: np.ndarray, seat: int) -> dict[str, Any]:
    view = probe.view(state, seat)
    probe.require(isinstance(view, View), f"`view` must return a `View`, not {type(view).__name__}.")
    with probe.calling("writing a view as JSON, which takes Python's numbers and not NumPy's,"):
        return view.to_dict()


def secrets_of(probe: Probe, state: np.ndarray) -> Any:
    with probe.calling("writing `secrets` as JSON"):
        return json.loads(json.dumps(probe.game.secrets(state.copy())))


def pose(probe: Probe, view: dict[str, Any]) -> np.ndarray:
    with probe.calling(f"`pose`, given the view {view},"):
        state = probe.game.pose(view)
    check_start(probe, state, "pose")
    return state


def check_twins(probe: Probe, state: np.ndarray, dice: int, rng: np.random.Generator) -> None:
    """A twin is posed from a seat's view, and dealt anew whatever that leaves open."""
    for seat in range(2):
        view = view_data(probe, state, seat)
        if not movers(state):
            _check_finished(probe, view)
            continue
        probe.require(len(movers(state)) == 1 or view.get("seat") == seat, "both seats move, so a view needs `seat`.")
        moving, posed = seat in movers(state), pose(probe, view)
        twin = probe.deal(posed, rng)
        probe.require(not moving or seat in movers(twin), f"`pose` gives seat {seat} no move in its view, {view}.")
        seen = _seen(probe, twin, seat, moving, dice)
        if not (differs := _difference(probe, _seen(probe, state, seat, moving, dice), seen)):
            continue
        for other in (probe.deal(posed, rng) for _ in range(MORE_TWINS)):
            if leak := _difference(probe, seen, _seen(probe, other, seat, moving, dice)):
                probe.fail(
                    f"a secret leaks to seat {seat}. Two games were dealt from its view, {view}, with the secrets "
                    f"{secrets_of(probe, twin)!r} and {secrets_of(probe, other)!r}, and they differ in {leak}. "
                    "Look at what `secret` returns, and at what `deal` and `play` put on the board. If the "
                    "seat may know this, `view` must show it, `pose` must put it back, and `deal` must keep it."
                )
        probe.fail(
            f"the game that `pose` and `deal` make of seat {seat}'s view, {view}, differs from the true one in "
            f"{differs}. Either `view` or `pose` loses something, or the seat is shown a secret."
        )


def check_hidden_move(probe: Probe, state: np.ndarray, dice: int, rng: np.random.Generator) -> None:
    """Where both seats move, neither sees the other's move before making its own, and the order does not matter."""
    legal = [probe.allowed(probe.sight(state, seat), probe.game.encoding()) for seat in range(2)]
    tried = [rng.permutation(moves)[:OTHER_MOVES].tolist() for moves in legal]
    ends = []
    for seat, rival in ((0, 1), (1, 0)):
        twins = [probe.play(state, rival, move) for move in tried[rival]]
        probe.require(
            all(movers(twin) == [seat] for twin in twins),
            f"both seats move here, so after seat {rival}'s move `movers` must hold seat {seat} alone.",
        )
        for move, twin in zip(tried[rival], twins, strict=True):
            if leak := _difference(probe, *(_seen(probe, each, seat, True, dice) for each in (state, twin))):
                probe.fail(
                    f"both seats move at once, but once seat {rival} has played {move}, it shows to seat {seat} in "
                    f"{leak}. Keep that move beside the board until both are made."
                )
        ends.append(probe.play(twins[0], seat, tried[seat][0])["board"])
    probe.require(
        ends[0] == ends[1],
        f"the moves {tried[0][0]} and {tried[1][0]} are made at once, but the board depends on which seat is first.",
    )


def _check_finished(probe: Probe, view: dict[str, Any]) -> None:
    probe.require(view.get("winner") is not None, f"the view of a finished game needs a `winner`, but is {view}.")
    with probe.calling("`pose`, which must refuse a finished game with an `InputError`,"):
        try:
            probe.game.pose(view)
        except InputError:
            return
    probe.fail(f"`pose` must refuse the view of a finished game, {view}, with an `InputError`.")


def _seen(probe: Probe, state: np.ndarray, seat: int, moving: bool, dice: int) -> dict[str, Any]:
    """All that a seat is shown, and all that a rung does in it."""
    sight, encodings = probe.sight(state, seat), probe.game.encodings
    seen: dict[str, Any] = {name: probe.observe(sight, encoding) for name, encoding in encodings.items()}
    seen |= {f"the view's `{key}`": value for key, value in view_data(probe, state, seat).items()}
    if moving:
        seen |= {f"the mask of `{name}`": probe.allowed(sight, encoding) for name, encoding in encodings.items()}
        seen |= {f"the moves of the rung `{rung}`": probe.rung(sight, rung, dice) for rung in scripted(probe.game)}
    return seen | {"what `secret` returns": sight.secret}


def _difference(probe: Probe, first: dict[str, Any], second: dict[str, Any]) -> str | None:
    for what, value in first.items():
        if encoding := probe.game.encodings.get(what):
            if (differs := value != second[what]).any():
                return f"{parts(encoding, differs)} of the observation in the encoding `{what}`"
        elif value != second.get(what):
            return f"{what} ({value!r} and {second.get(what)!r})"
    return None
