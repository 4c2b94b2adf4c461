"""What a game must offer. `docs/architecture.md` walks through it."""

import inspect
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from duel_core.inputs import one_of, shown, whole_number
from duel_core.jit import Record, compiled

if TYPE_CHECKING:
    from duel_core.lesson import Guide, Lesson
    from duel_core.solution import Solution

# Every board has these fields. `movers` has a bit for each seat that may move now, and is 0 once the game is over.
BOARD_FIELDS = [("movers", "i1"), ("winner", "i1")]
NOBODY, SHARED = -1, 2  # the values of `winner` that are not a seat

PERFECT = "perfect"  # the rung that plays from the solution
VIEW_ENCODING = "view"  # an agent that names this encoding is handed views, and answers with moves


class Sight(NamedTuple):
    """A view as compiled code gets it. No field leads back to the state."""

    board: Record  # what both seats know
    seat: int
    secret: int  # what this seat alone knows


@compiled
def no_secret(state: Record, seat: int) -> int:
    return 0


@compiled
def no_margin(rules: Record, board: Record) -> float:
    return 0.0


class Functions(NamedTuple):
    """A game's compiled functions. Only `deal`, `play` and `secret` get the state. Sets are the bits of an int64."""

    deal: Callable[..., None]  # (rules, state, key): draw the secrets that the state's board leaves open
    play: Callable[..., None]  # (rules, state, seat, move): make a legal move
    allowed: Callable[..., int]  # (rules, sight, encoding): the legal actions, supposing that the seat may move
    decode: Callable[..., int]  # (rules, sight, encoding, action): the move that a legal action stands for
    observe: Callable[..., None]  # (rules, sight, encoding, out): write every element of the observation
    rung: Callable[..., int]  # (rules, book, sight, rung, dice): the moves among which the rung picks evenly
    secret: Callable[..., int] = no_secret  # (state, seat): what that seat alone knows
    margin: Callable[..., float] = no_margin  # (rules, board): player_0's lead, from -1 to 1


@dataclass(frozen=True)
class View:
    """All that one seat may know."""

    def to_dict(self) -> dict[str, Any]:
        """The view as plain JSON data."""
        return json.loads(json.dumps(asdict(self)))


@dataclass(frozen=True)
class Encoding:
    """How a seat observes and acts. `layout` names the parts of the observation."""

    name: str
    index: int
    actions: int
    layout: Mapping[str, slice]
    signed: tuple[str, ...] = ()  # the parts that run from -1 to 1, not from 0

    @property
    def size(self) -> int:
        return max(part.stop for part in self.layout.values())


def lay_out(**sizes: int) -> dict[str, slice]:
    """Named slices of these sizes, one after another."""
    stops = np.cumsum(list(sizes.values())).tolist()
    return {name: slice(stop - size, stop) for (name, size), stop in zip(sizes.items(), stops, strict=True)}


class Game(ABC):
    """One game under one set of rule options, which the constructor takes as keywords."""

    name: ClassVar[str]
    version: ClassVar[int]
    functions: ClassVar[Functions]
    state_dtype: ClassVar[np.dtype]  # a record with a `board` record, and the secrets beside it
    rungs: ClassVar[tuple[str, ...]]  # weakest first
    rewards: ClassVar[tuple[str, ...]] = ("outcome",)
    masked: ClassVar[bool] = True  # whether an action can be illegal
    secret_option: ClassVar[str]  # the key of `reset`'s options that fixes the secrets

    options: dict[str, Any]  # the rule options in full, as plain JSON data
    rules: np.ndarray  # the options as one record, for compiled code
    encodings: dict[str, Encoding]  # the first is the default, and its actions are the game's moves
    longest: int  # no game has more moves than this
    book: tuple[np.ndarray, ...] = ()  # tables that the rungs consult

    @abstractmethod
    def opening(self) -> np.ndarray:
        """A state, in an array of one, in which a game begins. Its secrets are left to `deal`."""

    @abstractmethod
    def pose(self, view: Mapping[str, Any]) -> np.ndarray:
        """Like `opening`, for the position in a view's dict. Raises `ValueError` if it is impossible or finished."""

    @abstractmethod
    def view(self, board: Record, seat: int | None, secret: int) -> View:
        """A `Sight` as a view. The seat is None for a spectator."""

    @abstractmethod
    def secrets(self, state: np.ndarray) -> Any:
        """What was dealt to a state, as plain JSON data."""

    @abstractmethod
    def fix_secrets(self, state: np.ndarray, secrets: Any) -> None:
        """The inverse of `secrets`. Raises `ValueError` if they contradict the state's board."""

    @abstractmethod
    def text(self, view: Any) -> str:
        """The `ansi` rendering."""

    def picture(self, view: Any) -> np.ndarray:
        """The `rgb_array` rendering."""
        raise NotImplementedError(f"{self.name} has no picture")

    def frames(self, view: Any, before: Any = None, move: int | None = None) -> list[np.ndarray]:
        """Pictures that show how `move` led from `before` to this view. The last one is `picture`'s."""
        return [self.picture(view)]

    def narrate(self, before: Any, after: Any, names: tuple[str, str], move: int | None = None) -> list[str]:
        """What a spectator saw of `move`, which led from one view to the other. `names` are the seats'."""
        return []

    def guide(self) -> "Guide":
        """The game's words for a person at the keyboard."""
        from duel_core.lesson import Guide

        return Guide(self)

    def lessons(self) -> tuple["Lesson", ...]:
        """The lessons, which are posed under the default rules. Each one's `view` can start an env."""
        return self.guide().lessons

    def parse_move(self, text: str) -> int:
        """A move as people type it, or as `action_name` writes it. Raises `ValueError` if it names none."""
        return whole_number(text, "a move", 0, self.encoding().actions - 1)

    def action_name(self, action: int, encoding: str | None = None) -> str:
        return str(action)

    def points(self, boards: np.ndarray) -> np.ndarray | None:
        """Both seats' points on each board, in a game that has points."""
        return None

    def random_position(self, rng: np.random.Generator) -> dict[str, Any]:
        """The view of some unfinished position, for training from varied starts."""
        raise NotImplementedError(f"{self.name} has no random positions")

    def why_unsolvable(self) -> str | None:
        """The limit that rules out solving these rules, or None."""
        return f"{self.name} has no solver"

    def _solve(self, reward: str) -> "Solution":
        raise NotImplementedError

    def solve(self, reward: str = "outcome") -> "Solution":
        """The game under perfect play. Raises `ValueError`, naming the limit, if it is too large."""
        return _solved(self, one_of(reward, self.rewards, f"{self.name} reward"))

    def rung_index(self, rung: str) -> int:
        """A rung's number in compiled code. The rung `perfect` first needs the solution's `book`."""
        rung = one_of(rung, self.rungs, f"{self.name} rung")
        if rung == PERFECT:
            self.book = self.solve().book
        return self.rungs.index(rung)

    def encoding(self, name: str | None = None) -> Encoding:
        if name is None or name == VIEW_ENCODING:
            return next(iter(self.encodings.values()))
        return self.encodings[one_of(name, self.encodings, f"{self.name} encoding")]

    def state_of(self, view: View | Mapping[str, Any]) -> np.ndarray:
        """`pose`, for a view or its dict."""
        if not isinstance(view, View | Mapping):
            raise ValueError(f"a view must be a view or its dict, not {shown(view)}")
        return self.pose(view.to_dict() if isinstance(view, View) else view)

    def stamp(self, encoding: str | None = None) -> str:
        """What an agent was made for: the game, its version, its rules and an encoding, as JSON."""
        name = self.encoding(encoding).name
        return json.dumps({"game": self.name, "version": self.version, "rules": self.options, "encoding": name})

    @classmethod
    def option_names(cls) -> tuple[str, ...]:
        return tuple(inspect.signature(cls).parameters)

    @classmethod
    def create(cls, options: Mapping[str, Any], also: tuple[str, ...] = ()) -> Self:
        """The game under these options. An error for an unknown one lists the valid ones, and those in `also`."""
        known = cls.option_names()
        for key in options:
            if key not in known:
                raise UnknownOptionError(
                    f"unknown option {shown(key)} for {cls.name}; choose from: {', '.join(known + also)}"
                )
        return cls(**options)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self.options.items())})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).create, (self.options,)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


@lru_cache(maxsize=4)
def _solved(game: Game, reward: str) -> "Solution":
    if reason := game.why_unsolvable():
        raise ValueError(f"this game cannot be solved: {reason}")
    return game._solve(reward)


class UnknownOptionError(TypeError, ValueError):
    """A `TypeError` as for any unknown keyword, and a `ValueError` as for any other bad option."""
