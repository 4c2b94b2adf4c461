"""The contract that a game keeps, and the engine that turns it into envs.

A game's author imports from here alone, as `examples/liars_dice.py` shows.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from duel_core.agent import Agent, Policy
from duel_core.chance import Chance as Chance
from duel_core.compiled import bits as bits
from duel_core.compiled import rng as rng
from duel_core.compiled.functions import BOARD_FIELDS as BOARD_FIELDS
from duel_core.compiled.functions import NOBODY as NOBODY
from duel_core.compiled.functions import SHARED as SHARED
from duel_core.compiled.functions import Functions as Functions
from duel_core.compiled.functions import Sight as Sight
from duel_core.compiled.functions import same_number as same_number
from duel_core.compiled.functions import tosses as tosses
from duel_core.compiled.jit import Record as Record
from duel_core.compiled.jit import compiled as jit  # noqa: F401
from duel_core.compiled.jit import wide as wide
from duel_core.display.guide import Guide as Guide
from duel_core.game import PERFECT as PERFECT
from duel_core.game import Game
from duel_core.io import inputs as inputs
from duel_core.io.inputs import InputError
from duel_core.solution import Solution as Solution
from duel_core.solution import Solver as Solver
from duel_core.view import Encoding as Encoding
from duel_core.view import View
from duel_core.view import lay_out as lay_out

if TYPE_CHECKING:
    from duel_core.adapters.envs import register_envs
    from duel_core.checks.playing import check_game

__all__ = ["Agent", "Game", "InputError", "Policy", "View", "check_game", "register_envs"]

# These import Gymnasium or PettingZoo, and so wait until they are used.
_LAZY = {"check_game": "duel_core.checks.playing", "register_envs": "duel_core.adapters.envs"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_LAZY]
