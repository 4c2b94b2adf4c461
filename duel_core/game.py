"""`Game`, the contract between a game and everything else. `examples/liars_dice.py` is a whole game."""

import copy
import inspect
import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from duel_core.compiled import loops
from duel_core.compiled.functions import Functions, bound, by_winner
from duel_core.compiled.jit import Record
from duel_core.display.guide import Guide, Lesson
from duel_core.grader import Grader
from duel_core.io import inputs, stored
from duel_core.io.inputs import InputError, one_of, shown, whole_number
from duel_core.solution import Solution, Solver
from duel_core.tree.from_chance import ChanceSolver
from duel_core.view import VIEW_ENCODING, Encoding, View, view_of

PERFECT = "perfect"  # the rung that plays from the solution
_RULE_FUNCTIONS = ("deal", "play", "allowed", "decode", "observe", "secret", "margin", "payoff")


class Game(ABC):
    """One game under one set of rule options, which the constructor takes as keywords. Every env has one as `game`.

    To write your own, give what part 1 of this class requires, as `examples/liars_dice.py` does, and test it with
    `check_game`. Part 2 is optional, and part 3 is what every game then offers.
    """

    # 1. Required: six class attributes, four attributes that the constructor sets, and five methods.

    name: ClassVar[str]
    version: ClassVar[int]
    functions: ClassVar[Functions]  # the rules, compiled
    state_dtype: ClassVar[np.dtype]  # a record with a public `board` record, and the secrets beside it
    rungs: ClassVar[tuple[str, ...]]  # the names of its own opponents, weakest first
    secret_option: ClassVar[str]  # the key of `reset`'s options that fixes the secrets

    @property
    def options(self) -> dict[str, Any]:
        """The rule options in full, as plain JSON data. It is a copy: a game's rules never change."""
        return copy.deepcopy(self._options)

    @options.setter
    def options(self, options: dict[str, Any]) -> None:
        self._options = copy.deepcopy(options)

    rules: Any  # the options, for compiled code: an array of one record, or a tuple of one named tuple
    encodings: dict[str, Encoding]  # the first is the default, and its actions are the game's moves
    longest: int  # no game has more moves than this

    @abstractmethod
    def opening(self) -> np.ndarray:
        """The state in which a game begins, in a new array of one. Its secrets are left for `deal` to draw."""

    @abstractmethod
    def pose(self, view: Mapping[str, Any]) -> np.ndarray:
        """The state that a view's dict shows, in an array of one. Raises `InputError` if it is impossible or over."""

    @abstractmethod
    def view(self, board: Record, seat: int | None, secret: int) -> View:
        """The view of a seat that sees this board and holds this secret. The seat is None for a spectator."""

    @abstractmethod
    def secrets(self, state: np.ndarray) -> Any:
        """What was dealt to a state, as plain JSON data."""

    @abstractmethod
    def fix_secrets(self, state: np.ndarray, secrets: Any) -> None:
        """Write the result of `secrets` into a state. Raises `InputError` if it contradicts the state's board."""

    # 2. Optional: override what your game has.

    rewards: ClassVar[tuple[str, ...]] = ("outcome",)
    masked: ClassVar[bool] = True  # whether an action can be illegal
    public_state: ClassVar[bool] = True  # whether a spectator's view can be laid out as an observation
    file_options: ClassVar[Mapping[str, Collection[str]]] = {}  # options that may name a file, with their keywords
    family_option: ClassVar[str | None] = None  # the option whose value names a game, as in `openspiel:kuhn_poker`
    rung_tables: tuple[np.ndarray, ...] = ()  # the arrays in which the rungs look moves up
    largest_payoff: float = 1.0  # the most that a seat can win or lose, which is also what a forfeit costs

    def guide(self) -> Guide:
        """The game's words and pictures for people."""
        return Guide(self)

    def solver(self) -> Solver:
        """The game's way to perfect play, which brings the rung `perfect` and exact grading."""
        return ChanceSolver(self)

    def points(self, boards: np.ndarray) -> np.ndarray | None:
        """Both seats' points on each board, or None in a game without points."""
        return None

    def elapsed(self, board: Record) -> int:
        """A number that never falls during a game. By it, `Agent.act` sees that a new game has begun."""
        return 0

    def is_first_move(self, board: Record) -> bool:
        """Whether the mover surely has yet to move. `Agent.act` needs this if a seat may move only once in a game."""
        return False

    def random_position(self, rng: np.random.Generator) -> dict[str, Any]:
        """The view of some unfinished position, as a dict. An env can start from it.

        Args:
            rng: What it is drawn from.
        """
        raise InputError(f"{self.name} has no random positions")

    def terms(self, encoding: str | None) -> dict[str, Any]:
        """The rule options on which two games must agree for an agent in this encoding to play in both."""
        return self.options

    def to_learn(self, encoding: str | None) -> Encoding:
        """The encoding of this name, for a training run. Raises `InputError` if these rules are kept for grading."""
        return self.encoding(encoding)

    def replayed(self, states: np.ndarray, index: int) -> View:
        """What a replay shows of one of its states: the spectator's view. The game is over, so it may show more."""
        return view_of(self, states, index, None)

    def redeal(self, states: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        """States that were dealt from `fixed`, with its secrets put back. Override it if `deal` draws in public too."""
        return fixed

    def drawn_start(self, state: np.ndarray) -> View | None:
        """If `deal` draws in public too: the spectator's view in which this state's game began. Otherwise None."""
        return None

    # 3. What every game offers. The package calls `text` and the like here, so a small game may override them directly.

    def encoding(self, name: str | None = None) -> Encoding:
        """An encoding, with its number of `actions`, its observation's `size`, and the `layout` of its parts.

        Args:
            name: By default the game's first, which is also the one in which an agent that reads views acts.
        """
        if name is None or (isinstance(name, str) and name == VIEW_ENCODING):
            return next(iter(self.encodings.values()))
        return self.encodings[one_of(name, self.encodings, f"{self.name} encoding")]

    @property
    def has_stakes(self) -> bool:
        """Whether the game has a `payoff` of its own. Its scores are then mean payoffs, and not shares of games won."""
        return self.functions.payoff is not by_winner

    def payoffs(self, states: np.ndarray) -> np.ndarray:
        """Player_0's payoff in each of these states: 0 where the game is not over."""
        payoffs = np.empty(len(states))
        bound(loops.payoffs, self.functions)(self.rules, np.ascontiguousarray(states), payoffs)
        return payoffs

    def state_of(self, view: View | Mapping[str, Any]) -> np.ndarray:
        """The state that a view or its dict shows, as `pose` makes it."""
        if not isinstance(view, View | Mapping):
            raise InputError(f"a view must be a view or its dict, not {shown(view)}")
        return self.pose(view.to_dict() if isinstance(view, View) else view)

    def as_view(self, view: Any) -> View:
        """A `View`, from a view or its dict."""
        if isinstance(view, View):
            return view
        if isinstance(view, Mapping) and view.get("winner") is not None:  # a finished game cannot be posed
            view_class = type(view_of(self, self.opening(), 0, None))
            return stored.convert(dict(view), view_class, "the view")
        state = self.state_of(view)
        seat = view.get("seat")
        return view_of(self, state, 0, None if seat is None else whole_number(seat, "seat", 0, 1))

    def text(self, view: Any) -> str:
        """A position as text.

        Args:
            view: A view, or its dict.
        """
        return self.guide().text(self.as_view(view))

    def prompt(self, view: Any, seat: int | str) -> str:
        """What to ask a language model: the rules in force, the position, the legal moves, and how to answer.

        Args:
            view: A view, or its dict.
            seat: The model's seat: 0 or 1, or `"player_0"` or `"player_1"`.
        """
        seat = whole_number(seat.removeprefix("player_") if isinstance(seat, str) else seat, "seat", 0, 1)
        guide = self.guide()
        return f"{guide.briefing(seat)}\n\n{guide.question(view, seat)}"

    @property
    def has_pictures(self) -> bool:
        """Whether the game or its guide has a `picture` of its own."""
        return type(self).picture is not Game.picture or type(self.guide()).picture is not Guide.picture

    def picture(self, view: Any) -> np.ndarray:
        """A position as a `uint8` array of the shape (height, width, 3).

        Args:
            view: A view, or its dict.
        """
        return self.guide().picture(self.as_view(view))

    def frames(self, view: Any, before: Any = None, move: int | None = None) -> list[np.ndarray]:
        """Pictures that show a move step by step. The last is that of `view`.

        Args:
            view: The position after the move.
            before: The position before it.
            move: Its number.
        """
        return self.guide().frames(self.as_view(view), None if before is None else self.as_view(before), move)

    def action_name(self, action: int, encoding: str | None = None) -> str:
        """An action in words.

        Args:
            action: Its number.
            encoding: The one to which it belongs. By default, the game's first.
        """
        return self.guide().action_name(action, encoding)

    def parse_move(self, text: str) -> int:
        """A move's number in the default encoding.

        Args:
            text: The move as people type it, or as `action_name` writes it.
        """
        return self.guide().parse_move(text)

    def lessons(self) -> tuple[Lesson, ...]:
        """The lessons of `duel learn`, as data."""
        return self.guide().lessons

    def why_unsolvable(self) -> str | None:
        """The limit that rules out solving the game under its options, or None."""
        return self.solver().why_unsolvable()

    def solve(self, reward: str = "outcome") -> Solution:
        """The game under perfect play. Raises `InputError`, naming the limit, if it is too large."""
        return _solved(self, one_of(reward, self.rewards, f"{self.name} reward"))

    def why_ungradable(self) -> str | None:
        """The limit that rules out exact grading, or None. Every game that can be solved can be graded."""
        if self.why_unsolvable() is None:
            return None
        return self.solver().why_ungradable()

    def grader(self) -> Grader:
        """What grades agents exactly: the game's solution if it has one. Raises `InputError` if nothing can."""
        if reason := self.why_ungradable():
            raise InputError(f"this game cannot be graded exactly: {reason}")
        return self.solver().grader() if self.why_unsolvable() else self.solve()

    def playable_rungs(self) -> tuple[str, ...]:
        """The game's rungs, without `perfect` if it cannot be solved."""
        return tuple(name for name in self.rungs if name != PERFECT or self.why_unsolvable() is None)

    def stamp(self, encoding: str | None = None) -> str:
        """What an agent was made for: the game, its version, its rule options and an encoding, as JSON."""
        name = self.encoding(encoding).name
        return json.dumps({"game": self.name, "version": self.version, "rules": self._options, "encoding": name})

    @classmethod
    def option_names(cls) -> tuple[str, ...]:
        """The names of the rule options, which are the constructor's parameters."""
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
        left_out = options.keys() - getattr(game, "_options", options).keys()
        for key in left_out:
            if options[key] != inspect.signature(cls).parameters[key].default:
                raise InputError(
                    f"{cls.__name__} leaves {key} out of its `options`, so two games would have one name: "
                    "they must hold every argument of the constructor"
                )
        return game

    def __init_subclass__(cls, **keywords: Any) -> None:
        """A variant that changes a game's rules, and has no name or version of its own, is named after its class.

        Under its parent's name, its agents, runs and replays would pass for the parent's.
        """
        super().__init_subclass__(**keywords)
        parent: Any = super(cls, cls)
        is_variant = hasattr(parent, "name") and hasattr(parent, "functions")
        if not is_variant or "name" in vars(cls) or "version" in vars(cls):
            return
        same = all(getattr(cls.functions, name, None) is getattr(parent.functions, name) for name in _RULE_FUNCTIONS)
        if not same or cls.opening is not parent.opening:
            cls.name = f"{cls.__name__.lower()}-{parent.name}"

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


@lru_cache(maxsize=4)
def _solved(game: Game, reward: str) -> Solution:
    if reason := game.why_unsolvable():
        raise InputError(f"this game cannot be solved: {reason}")
    return game.solver().solve(reward)
