"""The twin test: games that differ only in what a seat does not know must look the same to it."""

import json
from typing import Any

import numpy as np

from duel_core.checks.declarations import check_start
from duel_core.checks.positions import scripted
from duel_core.checks.probe import Probe, movers, part_names
from duel_core.io.inputs import InputError
from duel_core.view import View

MORE_TWINS = 16  # so many are dealt, to tell a leaked secret from a fact that a view has lost
OTHER_MOVES = 3  # so many are tried in place of a hidden move


def view_data(probe: Probe, state: np.ndarray, seat: int) -> dict[str, Any]:
    """A seat's view of a state, as a dict."""
    view = probe.view(state, seat)
    probe.require(isinstance(view, View), f"`view` must return a `View`, not {type(view).__name__}.")
    with probe.calling("writing a view as JSON, which takes Python's numbers and not NumPy's,"):
        return view.to_dict()


def secrets_of(probe: Probe, state: np.ndarray) -> Any:
    """A state's secrets, as they come back from a JSON file."""
    with probe.calling("writing `secrets` as JSON"):
        return json.loads(json.dumps(probe.game.secrets(state.copy())))


def pose(probe: Probe, view: dict[str, Any]) -> np.ndarray:
    """The state that the game poses from a view, checked."""
    with probe.calling(f"`pose`, given the view {view},"):
        state = probe.game.pose(view)
    check_start(probe, state, "pose")
    return state


def check_twins(probe: Probe, state: np.ndarray, dice: int, rng: np.random.Generator) -> None:
    """Check that each seat cannot tell this state from a twin, which is posed from its view and then dealt anew."""
    for seat in range(2):
        view = view_data(probe, state, seat)
        if not movers(state):
            _check_finished(probe, view)
            continue
        probe.require(len(movers(state)) == 1 or view.get("seat") == seat, "both seats move, so a view needs `seat`.")
        moving = seat in movers(state)
        posed = pose(probe, view)
        twin = probe.deal(posed, rng)
        probe.require(not moving or seat in movers(twin), f"`pose` gives seat {seat} no move in its view, {view}.")
        seen = _seen(probe, twin, seat, moving, dice)
        differs = _difference(probe, _seen(probe, state, seat, moving, dice), seen)
        if not differs:
            continue
        for _ in range(MORE_TWINS):
            other = probe.deal(posed, rng)
            leak = _difference(probe, seen, _seen(probe, other, seat, moving, dice))
            if leak:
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
    """Where both seats move, check that neither sees the other's move first, and that their order does not matter."""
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
            leak = _difference(probe, _seen(probe, state, seat, True, dice), _seen(probe, twin, seat, True, dice))
            if leak:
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
    """Check that a finished game's view has a winner, and cannot be posed."""
    probe.require(view.get("winner") is not None, f"the view of a finished game needs a `winner`, but is {view}.")
    with probe.calling("`pose`, which must refuse a finished game with an `InputError`,"):
        try:
            probe.game.pose(view)
        except InputError:
            return
    probe.fail(f"`pose` must refuse the view of a finished game, {view}, with an `InputError`.")


def _seen(probe: Probe, state: np.ndarray, seat: int, moving: bool, dice: int) -> dict[str, Any]:
    """All that a seat is shown, and all that a rung does in its place, by what an error message calls each."""
    sight = probe.sight(state, seat)
    encodings = probe.game.encodings
    seen: dict[str, Any] = {name: probe.observe(sight, encoding) for name, encoding in encodings.items()}
    seen |= {f"the view's `{key}`": value for key, value in view_data(probe, state, seat).items()}
    if moving:
        seen |= {f"the mask of `{name}`": probe.allowed(sight, encoding) for name, encoding in encodings.items()}
        seen |= {f"the moves of the rung `{rung}`": probe.rung(sight, rung, dice) for rung in scripted(probe.game)}
    return seen | {"what `secret` returns": sight.secret}


def _difference(probe: Probe, first: dict[str, Any], second: dict[str, Any]) -> str | None:
    """The first thing in which two results of `_seen` differ, in words, or None."""
    for what, value in first.items():
        if what in probe.game.encodings:
            encoding = probe.game.encodings[what]
            differs = value != second[what]
            if differs.any():
                return f"{part_names(encoding, differs)} of the observation in the encoding `{what}`"
        elif value != second.get(what):
            return f"{what} ({value!r} and {second.get(what)!r})"
    return None
