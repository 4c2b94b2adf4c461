"""What a game must offer: its rules and its views. `examples/liars_dice.py` is a whole one."""

import copy
import inspect
import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from duel_core.compiled import loops
from duel_core.compiled.functions import BOARD_FIELDS, NOBODY, SHARED, Functions, Sight, by_winner
from duel_core.compiled.jit import Record
from duel_core.compiled.kernels import bound
from duel_core.display.guide import Guide
from duel_core.io import inputs
from duel_core.io.inputs import InputError, one_of, shown
from duel_core.shortcuts import Shortcuts
from duel_core.solution import Solver
from duel_core.tree.from_chance import ChanceSolver
from duel_core.view import VIEW_ENCODING, Encoding, View, lay_out

__all__ = ["BOARD_FIELDS", "NOBODY", "PERFECT", "SHARED", "Encoding", "Functions", "Game", "Sight", "View", "lay_out"]

PERFECT = "perfect"  # the rung that plays from the solution
_RULE_FUNCTIONS = ("deal", "play", "allowed", "decode", "observe", "secret", "margin", "payoff")


class Game(Shortcuts, ABC):
    """One game under one set of rule options, which the constructor takes as keywords. Every env has one as `game`.

    To write your own, follow `examples/liars_dice.py`, and test it with `check_game`.
    """

    name: ClassVar[str]
    version: ClassVar[int]
    functions: ClassVar[Functions]
    state_dtype: ClassVar[np.dtype]  # a record with a `board` record, and the secrets beside it
    rungs: ClassVar[tuple[str, ...]]  # weakest first
    rewards: ClassVar[tuple[str, ...]] = ("outcome",)
    masked: ClassVar[bool] = True  # whether an action can be illegal
    public_state: ClassVar[bool] = True  # whether a spectator's view can be laid out as an observation
    secret_option: ClassVar[str]  # the key of `reset`'s options that fixes the secrets
    file_options: ClassVar[Mapping[str, Collection[str]]] = {}  # may be typed as a file, unless as one of these words
    family_option: ClassVar[str | None] = None  # the option whose value names a game, as in `openspiel:kuhn_poker`
    _chance: ClassVar[type]  # a `Chance` notes itself here

    # The constructor sets these, and `options`.
    rules: Any  # the options, for compiled code: an array of one record, or a tuple of one named tuple
    encodings: dict[str, Encoding]  # the first is the default, and its actions are the game's moves
    longest: int  # no game has more moves than this
    rung_tables: tuple[np.ndarray, ...] = ()  # whatever the rungs look up
    largest_payoff: float = 1.0  # the most that a seat can win or lose, which is also what a forfeit costs

    def __init_subclass__(cls, **keywords: Any) -> None:
        """A variant that changes a game's rules, and has no name or version of its own, is named after its class.

        Under its parent's name, its agents, runs and replays would pass for the parent's.
        """
        super().__init_subclass__(**keywords)
        parent: Any = super(cls, cls)
        if {"name", "version"} & vars(cls).keys() or not (hasattr(parent, "name") and hasattr(parent, "functions")):
            return
        same = all(getattr(cls.functions, each, None) is getattr(parent.functions, each) for each in _RULE_FUNCTIONS)
        if not same or cls.opening is not parent.opening:
            cls.name = f"{cls.__name__.lower()}-{parent.name}"

    @abstractmethod
    def opening(self) -> np.ndarray:
        """A state, in an array of one, in which a game begins. Its secrets are left to `deal`."""

    @abstractmethod
    def pose(self, view: Mapping[str, Any]) -> np.ndarray:
        """Like `opening`, for the position in a view's dict. Raises `InputError` if it is impossible or finished."""

    @abstractmethod
    def view(self, board: Record, seat: int | None, secret: int) -> View:
        """A `Sight` as a view. The seat is None for a spectator."""

    @abstractmethod
    def secrets(self, state: np.ndarray) -> Any:
        """What was dealt to a state, as plain JSON data."""

    @abstractmethod
    def fix_secrets(self, state: np.ndarray, secrets: Any) -> None:
        """The inverse of `secrets`. Raises `InputError` if they contradict the state's board."""

    # A game may add these.

    def guide(self) -> Guide:
        """Its words and pictures for people."""
        return Guide(self)

    def solver(self) -> Solver:
        """Its way to perfect play, which brings the rung `perfect` and exact grading."""
        return ChanceSolver(self)

    def points(self, boards: np.ndarray) -> np.ndarray | None:
        """Both seats' points on each board, in a game that has points."""
        return None

    def elapsed(self, board: Record) -> int:
        """A number that never falls during a game. By it, `Agent.act` sees that a new game has begun."""
        return 0

    def is_first_move(self, board: Record) -> bool:
        """Whether its mover surely has yet to move. `Agent.act` needs that if a seat may move only once."""
        return False

    def random_position(self, rng: np.random.Generator) -> dict[str, Any]:
        """The view of some unfinished position, as a dict. An env can start from it.

        Args:
            rng: What it is drawn from.
        """
        raise InputError(f"{self.name} has no random positions")

    def terms(self, encoding: str | None) -> dict[str, Any]:
        """What two games must share for an agent in this encoding to play in both. Its keys are rule options."""
        return self.options

    def to_learn(self, encoding: str | None) -> Encoding:
        """`encoding`, for a training run. Raises `InputError` if these rules are kept for grading."""
        return self.encoding(encoding)

    # Only a game in which `deal` also draws something public needs these two.

    def redeal(self, states: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        """States that were dealt from the result of `fix_secrets`, with its secrets put back."""
        return fixed

    def drawn_start(self, state: np.ndarray) -> View | None:
        """The spectator's view in which a game began that was dealt from the opening, if `secrets` do not fix it."""
        return None

    # The rest is the same for every game.

    @property
    def options(self) -> dict[str, Any]:
        """The rule options in full, as plain JSON data. It is a copy: a game's rules never change."""
        return copy.deepcopy(self._options)

    @options.setter
    def options(self, options: dict[str, Any]) -> None:
        self._options = copy.deepcopy(options)

    @property
    def has_stakes(self) -> bool:
        """Whether it has a `payoff` of its own. Its scores are then mean payoffs, and not shares of games won."""
        return self.functions.payoff is not by_winner

    def playable_rungs(self) -> tuple[str, ...]:
        """Its rungs, without `perfect` if it cannot be solved."""
        return tuple(name for name in self.rungs if name != PERFECT or self.why_unsolvable() is None)

    def payoffs(self, states: np.ndarray) -> np.ndarray:
        """Player_0's payoff in each of these states: 0 where the game is not over."""
        payoffs = np.empty(len(states))
        bound(loops.payoffs, self.functions)(self.rules, np.ascontiguousarray(states), payoffs)
        return payoffs

    def encoding(self, name: str | None = None) -> Encoding:
        """An encoding, with its number of `actions`, its observation's `size`, and the `layout` of its parts.

        Args:
            name: By default the game's first, which is also the one in which an agent that reads views acts.
        """
        if name is None or (isinstance(name, str) and name == VIEW_ENCODING):
            return next(iter(self.encodings.values()))
        return self.encodings[one_of(name, self.encodings, f"{self.name} encoding")]

    def state_of(self, view: View | Mapping[str, Any]) -> np.ndarray:
        """`pose`, for a view or its dict."""
        if not isinstance(view, View | Mapping):
            raise InputError(f"a view must be a view or its dict, not {shown(view)}")
        return self.pose(view.to_dict() if isinstance(view, View) else view)

    def stamp(self, encoding: str | None = None) -> str:
        """What an agent was made for: the game, its version, its rule options and an encoding, as JSON."""
        name = self.encoding(encoding).name
        return json.dumps({"game": self.name, "version": self.version, "rules": self._options, "encoding": name})

    @classmethod
    def option_names(cls) -> tuple[str, ...]:
        return tuple(inspect.signature(cls).parameters)

    @classmethod
    def create(cls, options: Mapping[str, Any], also: tuple[str, ...] = ()) -> Self:
        """The game under these options. An error for an unknown one lists the valid ones, and those in `also`."""
        known = cls.option_names()
        options = {inputs.matching(key, known) or key: value for key, value in options.items()}
        for key in options:
            if key not in known:
                choices = ", ".join(known + also)
                raise UnknownOptionError(f"unknown option {shown(key)} for {cls.name}; choose from: {choices}")
        game = cls(**options)
        for key in options.keys() - getattr(game, "_options", options).keys():
            if options[key] != inspect.signature(cls).parameters[key].default:
                raise InputError(
                    f"{cls.__name__} leaves {key} out of its `options`, so two games would have one name: "
                    "they must hold every argument of the constructor"
                )
        return game

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self._options.items())})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).create, (self.options,)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class UnknownOptionError(TypeError, InputError):
    """A `TypeError` as for any unknown keyword, and an `InputError` as for any other bad option."""
