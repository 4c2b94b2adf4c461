"""Many games of one kind, with their random streams. Every adapter and match keeps its games in a `GameBatch`."""

import difflib
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from duel_core.compiled import loops, rng
from duel_core.compiled.episodes import DICE, EPISODE, NOTHING, SEAT_SHIFT, Rows
from duel_core.compiled.functions import bound
from duel_core.game import Game
from duel_core.io import inputs
from duel_core.io.inputs import InputError
from duel_core.view import Encoding, View, observe, view_of

MAX_GAMES = 2**22
MAX_OBSERVATION_BYTES = 2**32
SET_WHEN_MADE = ("opponent", "seat", "starts", "encoding", "reward", "illegal")  # beside the rule options

Positions = Iterable[View | Mapping[str, Any] | None]


class OwnsArrays:
    """A base for a class that writes to the arrays in its attributes, or in tuples there. Unpickled, it owns them.

    Under pickle's protocol 5, as in Ray's object store, an array may come back read-only, or in the original's memory.
    """

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({name: _owned(value) for name, value in state.items()})


def _owned(value: Any) -> Any:
    """The value, with a copy in place of any array in it that is read-only or shares memory."""
    if isinstance(value, np.ndarray):
        return np.require(value, requirements=("OWNDATA", "WRITEABLE"))
    if isinstance(value, tuple):
        parts = map(_owned, value)
        return value._make(parts) if hasattr(value, "_make") else tuple(parts)
    return value


class GameBatch(OwnsArrays):
    """The states of many games, a row for each, with each one's episode record and any log of its moves."""

    def __init__(self, game: Game, size: int, *, record: bool = False, starts: Positions | None = None) -> None:
        """`record` keeps each game's moves. Each game begins in one of `starts`, where None is the opening."""
        self.game = game
        widest = max(encoding.size for encoding in game.encodings.values())
        self.size = inputs.whole_number(size, "num_envs", 1, min(MAX_GAMES, MAX_OBSERVATION_BYTES // (4 * widest)))
        self.starts = self._start_states(starts)
        self.states = np.zeros(self.size, game.state_dtype)
        self.episodes = np.zeros(self.size, EPISODE)
        self.logs = np.zeros((self.size, game.longest if record else 0), np.int8)
        self.seeded = False
        self.posed: View | None = None  # where the last reset put the games, unless that was the opening

    def _start_states(self, starts: Positions | None) -> np.ndarray:
        """The states from which each game draws its first."""
        opening = self.game.opening()
        if starts is None:
            return opening
        is_list = isinstance(starts, Iterable) and not isinstance(starts, Mapping | str)
        views = list(starts) if is_list else []
        if not views:
            raise InputError("starts must be a list of one or more views, in which None stands for the opening")
        states = np.zeros(len(views), opening.dtype)
        for index, view in enumerate(views):
            states[index : index + 1] = opening if view is None else self.game.state_of(view)
        return states

    @property
    def arrays(self) -> Rows:
        """The batch as the compiled loops take it."""
        return Rows(self.game.rules, self.states, self.episodes, self.logs, self.starts)

    def seed(self, seed: rng.Seed, purpose: str = "", first: int = 0, rows: np.ndarray | None = None) -> None:
        """Seed the random streams of all games, or of `rows`. A list has a seed for each game.

        A stream with no seed goes on from where it is or, the first time, from fresh entropy.
        """
        if seed is None and self.seeded:
            return
        keys = rng.keys(seed, self.size, purpose, first)
        chosen = np.arange(self.size) if rows is None else rows
        if self.seeded and isinstance(seed, list | tuple):
            chosen = chosen[np.array([seed[row] is not None for row in chosen], np.bool_)]
        self.episodes["streams"][chosen, :DICE] = keys[chosen]
        self.seeded = True

    def read_options(self, options: Mapping[str, Any] | None) -> tuple[np.ndarray, Any] | None:
        """Check `reset`'s options, changing nothing. Returns the arguments of `begin` if they ask for anything."""
        if options is None:
            return None
        known = ("view", self.game.secret_option)
        if not isinstance(options, Mapping):
            raise InputError(f"options must be a dict with any of {', '.join(known)}, not {inputs.shown(options)}")
        unknown = [str(key) for key in options if key not in known]
        if unknown:
            self._refuse_near_misses(unknown, known)
            warnings.warn(f"reset ignores {', '.join(unknown)}; it knows: {', '.join(known)}", stacklevel=4)
        view = options.get("view")
        secrets = options.get(self.game.secret_option)
        if view is None and secrets is None:
            return None
        start = self.game.opening() if view is None else self.game.state_of(view)
        if secrets is not None:
            self.game.fix_secrets(start.copy(), secrets)
        return start, secrets

    def _refuse_near_misses(self, unknown: list[str], known: tuple[str, ...]) -> None:
        """Refuse the unknown keys that look like mistakes. Others must pass, as PettingZoo's API test sends one."""
        choices = f"it takes {' and '.join(known)}, and in a Gymnasium vector env reset_mask"
        for key in unknown:
            if inputs.matching(key, (*SET_WHEN_MADE, *self.game.option_names())):
                raise InputError(f"{key} is set when an env is made, and not in the options of reset: {choices}")
            if difflib.get_close_matches(key.lower(), (*known, "reset_mask"), cutoff=0.7):
                raise InputError(f"reset has no option {inputs.shown(key)}: {choices}")

    def begin(self, start: np.ndarray | None = None, secrets: Any = None, rows: np.ndarray | None = None) -> None:
        """Deal new games: from `start` if given, and with these secrets if given."""
        rows = np.arange(self.size) if rows is None else rows
        self.posed = None
        if start is not None and start != self.game.opening():
            self.posed = self._view_that_poses(start)
        if secrets is not None and start is not None:
            start = start.copy()
            self.game.fix_secrets(start, secrets)
        arrays = self.arrays if start is None else self.arrays._replace(starts=start)
        bound(loops.deal, self.game.functions)(arrays, rows)
        if secrets is not None and start is not None:
            self.states[rows] = self.game.redeal(self.states[rows], start)

    def _view_that_poses(self, start: np.ndarray) -> View:
        """The view from which `pose` makes this start again: that of the seat whose secret the start holds."""
        movers = int(start[0]["board"]["movers"])
        if movers == 0b11:
            return view_of(self.game, start, 0, None)
        mover = movers - 1
        view = view_of(self.game, start, 0, mover)
        return view if self.game.state_of(view) == start else view_of(self.game, start, 0, 1 - mover)

    def view(self, row: int, seat: int | None) -> View:
        """A seat's view of one game, or with no seat a spectator's."""
        return view_of(self.game, self.states, row, seat)

    def observe(self, rows: np.ndarray, seats: np.ndarray, encoding: Encoding) -> tuple[np.ndarray, np.ndarray]:
        """The observation and the mask of one seat in each of these games."""
        return observe(self.game, self.states, seats, encoding, rows)

    def act(self, rows: np.ndarray, seats: np.ndarray, encoding: Encoding, actions: np.ndarray) -> np.ndarray:
        """Play checked actions, with a random legal one in place of an illegal one. Returns which were illegal."""
        illegal = np.empty(len(rows), np.bool_)
        bound(loops.act, self.game.functions)(self.arrays, rows, seats, encoding.index, actions, illegal)
        return illegal

    def refuse_illegal(self, seats: np.ndarray | int, actions: np.ndarray) -> None:
        """Raise if any mover's action was masked when the games were last shown."""
        allowed = self.episodes["allowed"][np.arange(self.size), seats]
        faults = (allowed != 0) & (actions != NOTHING) & ((allowed >> actions) & 1 == 0)
        if faults.any():
            row = int(faults.argmax())
            legal = [action for action in range(64) if allowed[row] >> action & 1]
            where = f" in game {row}" if self.size > 1 else ""
            raise InputError(f"action {actions[row]} is illegal{where}; the legal actions are {legal}")

    def moves(self, row: int) -> list[tuple[int, int]]:
        """The (seat, move) pairs of a recorded game so far. They may hold secrets until the game is over."""
        entries = self.logs[row, : self.episodes[row]["plies"]].tolist()
        return [divmod(entry, 1 << SEAT_SHIFT) for entry in entries]
