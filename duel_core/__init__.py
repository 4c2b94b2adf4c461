"""The contract that a game keeps, and the engine that turns it into envs.

A game's author imports from here alone, as `examples/liars_dice.py` shows.
"""

# ruff: noqa: F401 - every name is here for a game's author; `__all__` has those that the reference describes

from importlib import import_module
from typing import TYPE_CHECKING, Any

from duel_core.agent import Agent, Policy
from duel_core.chance import Chance
from duel_core.compiled import bits, rng
from duel_core.compiled.functions import BOARD_FIELDS, NOBODY, SHARED, Functions, Sight, same_number, tosses
from duel_core.compiled.jit import Record, wide
from duel_core.compiled.jit import compiled as jit  # here the name `compiled` is the subpackage's
from duel_core.display.guide import Guide, Lesson
from duel_core.game import PERFECT, Game
from duel_core.io import inputs
from duel_core.io.inputs import InputError
from duel_core.solution import Solution, Solver
from duel_core.view import Encoding, View, lay_out

if TYPE_CHECKING:
    from duel_core.adapters.envs import register_envs
    from duel_core.checks.playing import check_game

__all__ = ["Agent", "Chance", "Encoding", "Game", "Guide", "InputError", "Policy", "View"]
__all__ += ["check_game", "lay_out", "register_envs"]

# These import Gymnasium or PettingZoo, and so wait until they are used.
_LAZY = {"check_game": "duel_core.checks.playing", "register_envs": "duel_core.adapters.envs"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_LAZY]
