"""What can be checked of a game without playing it."""

import json

import numpy as np

from duel_core.checks.probe import Probe
from duel_core.compiled.functions import Functions, no_key, no_margin
from duel_core.display.replies import read_move
from duel_core.game import PERFECT
from duel_core.solution import Solver
from duel_core.tree.from_chance import ChanceSolver

_REQUIRED = "name version functions state_dtype rungs secret_option options rules encodings longest"


def check_declarations(probe: Probe) -> None:
    """Check the game's attributes, its options, its opening, its encodings and its moves' names."""
    game = probe.game
    missing = [f"`{name}`" for name in _REQUIRED.split() if not hasattr(game, name)]
    probe.require(not missing, f"it does not set {', '.join(missing)}.")
    probe.require(isinstance(game.functions, Functions), "`functions` must be a `Functions`.")
    state = game.state_dtype
    probe.require(
        "board" in (state.names or ()) and (state["board"].names or ())[:2] == ("movers", "winner"),
        "`state_dtype` needs a record `board` that begins with `BOARD_FIELDS`.",
    )
    probe.require(set(game.rungs) - {PERFECT}, "`rungs` needs a scripted rung, such as one that plays at random.")
    probe.require(
        PERFECT not in game.rungs or type(game.solver()) not in (Solver, ChanceSolver),
        f"the rung `{PERFECT}` plays from a solution, but the game has no `solver`.",
    )
    probe.require(
        "margin" not in game.rewards or game.functions.margin is not no_margin,
        "`rewards` offers `margin`, but `functions` has none.",
    )
    with probe.calling("making the game again from its `options`, stored as JSON,"):
        again = type(game).create(json.loads(json.dumps(game.options)))
    same_rules = not isinstance(game.rules, np.ndarray) or np.array_equal(again.rules, game.rules)
    probe.require(
        again == game and same_rules and again.longest == game.longest and again.encodings == game.encodings,
        f"its `options`, {game.options}, make another game. They must hold every argument of the constructor.",
    )
    with probe.calling("`opening`"):
        first, second = game.opening(), game.opening()
    check_start(probe, first, "opening")
    probe.require(not np.shares_memory(first, second), "`opening` must return a new array each time.")
    _check_encodings(probe)
    _check_names(probe)


def check_start(probe: Probe, state: np.ndarray, method: str) -> None:
    """Check that a state from `opening` or `pose`, as `method` says, is one unfinished game."""
    probe.require(
        isinstance(state, np.ndarray) and (state.shape, state.dtype) == ((1,), probe.game.state_dtype),
        f"`{method}` must return an array of one state, of `state_dtype`.",
    )
    probe.require(state[0]["board"]["movers"], f"`{method}` gives a game that is over: its `movers` is 0.")


def _check_encodings(probe: Probe) -> None:
    """Check that each encoding has its own name and index, and that its parts cover its observation once."""
    encodings = probe.game.encodings
    indices = {encoding.index for encoding in encodings.values()}
    probe.require(0 < len(indices) == len(encodings), "it needs one or more `encodings`, each with its own `index`.")
    for name, encoding in encodings.items():
        probe.require(name == encoding.name, f"the encoding `{encoding.name}` is listed as `{name}`.")
        covered = sorted(index for part in encoding.layout.values() for index in range(encoding.size)[part])
        probe.require(covered == list(range(encoding.size)), f"the parts of `{name}` overlap, or leave a gap.")
        probe.require(set(encoding.signed) <= set(encoding.layout), f"`signed` names a part that `{name}` lacks.")
        probe.require(
            not encoding.has_key or probe.game.functions.key is not no_key,
            f"`{name}` sets `has_key`, but `functions` has no `key`.",
        )


def _check_names(probe: Probe) -> None:
    """Check that each move's name is read back as that move: bare, as in a replay, and in a model's brackets."""
    game = probe.game
    for move in range(game.encoding().actions):
        with probe.calling(f"`parse_move(action_name({move}))`"):
            name = game.action_name(move)
            read = game.parse_move(name)
        probe.require(read == move, f"`action_name` calls move {move} {name!r}, which `parse_move` reads as {read}.")
        probe.require(read_move(game, f"[{name}]") == move, f"a model's reply [{name}] is not read as move {move}.")
