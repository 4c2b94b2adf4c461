"""One seat of many games, against opponents. The Gymnasium and SB3 adapters are thin layers over this."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from duel_core.agent import rung_tables
from duel_core.compiled import rng
from duel_core.compiled.episodes import NEVER, RANDOM_SEAT, RESET, RESUME, SAME_STEP, STEP
from duel_core.compiled.versus import CHUNK, LISTS, Outputs, Seating, seat_learners, step
from duel_core.engine.base import Engine, check_reset
from duel_core.engine.game_batch import Positions
from duel_core.engine.opponents import Opponents, drawn_from
from duel_core.engine.spaces import env_encoding
from duel_core.engine.threads import MAX_THREADS, split
from duel_core.game import PERFECT, Game
from duel_core.io import inputs
from duel_core.io.inputs import InputError
from duel_core.view import View

MAX_OPPONENTS = 10_000
_NO_ACTIONS = np.zeros(0, np.int64)


class OneSeat(Engine):
    """The learner holds one seat of each game. Its opponents' moves are made within `reset` and `step`."""

    def __init__(
        self,
        game_class: type[Game],
        size: int,
        *,
        opponent: Any,
        seat: int | str,
        options: Mapping[str, Any],
        extra: tuple[str, ...] = (),
        autoreset: int = NEVER,
        threads: int = 1,
        record: bool = False,
        starts: Positions | None = None,
    ) -> None:
        extra = ("opponent", "seat", *extra)
        super().__init__(
            game_class, size, record=record, starts=starts, autoreset=autoreset, extra=extra, options=options
        )
        self.encoding = env_encoding(self.game, self.encoding_option)
        seat = inputs.one_of(str(seat), ("random", "0", "1"), "seat")
        self.seat = RANDOM_SEAT if seat == "random" else int(seat)
        self.threads = inputs.whole_number(threads, "threads", 1, MAX_THREADS)
        if opponent is None:  # the strongest scripted rung
            opponent = [rung for rung in self.game.rungs if rung != PERFECT][-1]
        mix = drawn_from(self.game, opponent)
        if len(mix) > MAX_OPPONENTS:
            raise InputError(f"a mix needs 1 to {MAX_OPPONENTS:,} opponents")
        self.opponents = Opponents(self.batch, mix)
        self._bind()

    def _bind(self) -> None:
        opponents = self.opponents
        tables = rung_tables(self.game, opponents.agents)
        self._kernel = self._kernel_of(step)
        self._seating = Seating(self.seat, self.encoding.index, opponents.lottery, tables, opponents.memos)
        self._fixed = self.batch.arrays, self.terms, self._seating
        self._lists = list(np.zeros((self.threads, LISTS, CHUNK), np.uint32))  # each thread's scratch space

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_seating": None}

    def outputs(self) -> Outputs:
        """New arrays for `reset` or `step` to fill."""
        size = self.batch.size
        final = self._shown(size if self.terms.autoreset == SAME_STEP else 0, np.zeros)
        results = np.empty(size), np.empty(size, np.bool_), np.empty(size, np.bool_)  # rewards, ended and illegal
        return Outputs._make((*self._shown(size, np.empty), *final, *results))

    def _shown(self, size: int, new: Callable[..., np.ndarray]) -> tuple[np.ndarray, ...]:
        """Arrays for what a learner is shown: its observations, masks, seats and opponents."""
        observations = new((size, self.encoding.size), np.float32)
        masks = new((size, self.encoding.actions), np.int8)
        return observations, masks, new(size, np.int8), new(size, np.int16)

    def reset(
        self, seed: rng.Seed, options: Any, out: Outputs, rows: np.ndarray | None = None, purpose: str = ""
    ) -> None:
        """Deal all games anew, or only those in `rows`. The outputs of the others are written too."""
        batch = self.batch
        asked = batch.read_options(options)
        batch.seed(seed, purpose, rows=rows)
        if asked is None and rows is None:
            batch.posed = None
            self._run(RESET, _NO_ACTIONS, out)
            return
        rows = np.arange(batch.size) if rows is None else rows
        start, secrets = asked or (None, None)
        batch.begin(start, secrets, rows)
        seat_learners(batch.episodes, rows, self._seating)
        out.rewards[:] = out.ended[:] = out.illegal[:] = 0
        out.seats[:] = batch.episodes["seat"]
        out.opponents[:] = batch.episodes["opponent"]
        if len(rows) < batch.size:
            everyone = np.arange(batch.size)
            out.observations[:], out.masks[:] = batch.observe(everyone, self.seats(), self.encoding)
        self._run(RESUME, _NO_ACTIONS, out)

    def step(self, actions: np.ndarray, out: Outputs) -> None:
        """Play actions that have been checked against the action space."""
        check_reset(self.ready)
        if self.raises:
            self.batch.refuse_illegal(self.seats(), actions)
        self._run(STEP, actions, out)

    def _run(self, command: int, actions: np.ndarray, out: Outputs) -> None:
        """Run the compiled loop, asking Python opponents whenever it waits for them, until the learner is due.

        If an opponent raises, or Ctrl-C lands here, the step is half made. Only a reset can follow that.
        """
        self.ready = False
        if self.opponents.remembered:
            self.opponents.forget_stale_answers()
        while self._advance(command, actions, out):
            self.opponents.ask()
            command = RESUME
        self.ready = True

    def _advance(self, command: int, actions: np.ndarray, out: Outputs) -> int:
        """Run the compiled loop once over all games. Returns how many of them wait for a Python opponent."""
        size = self.batch.size
        if self.threads == 1 or command == RESUME:
            return self._kernel(command, (0, size), *self._fixed, self._lists[0], actions, out)
        return split(
            lambda part, span: self._kernel(command, span, *self._fixed, self._lists[part], actions, out),
            size,
            self.threads,
        )

    def seats(self) -> np.ndarray:
        """The learner's seat in each game."""
        return self.batch.episodes["seat"].astype(np.int64)

    def learner_view(self, row: int) -> View:
        """The learner's view of one game."""
        row = inputs.whole_number(row, "a game's index", 0, self.batch.size - 1)
        return self.view(row, int(self.batch.episodes[row]["seat"]))

    def action_masks(self) -> np.ndarray:
        """The learner's legal actions in each game, as booleans. Where it has none, action 0 is allowed."""
        check_reset(self.ready)
        allowed = self.batch.episodes["allowed"][np.arange(self.batch.size), self.seats()]
        octets = (allowed | (allowed == 0)).astype("<i8").view(np.uint8).reshape(-1, 8)
        return np.unpackbits(octets, axis=1, count=self.encoding.actions, bitorder="little").astype(np.bool_)
