"""Both seats of many games. The PettingZoo adapters and the two-seat batch are thin layers over this."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from duel_core.compiled import rng
from duel_core.compiled.episodes import NEVER, NOTHING, RESET, RESUME, STEP
from duel_core.compiled.loops import BothOutputs, two_seats
from duel_core.engine.base import Engine, check_reset
from duel_core.engine.game_batch import Positions
from duel_core.engine.spaces import AGENTS, env_encoding
from duel_core.game import Game
from duel_core.io import inputs


def _per_seat(encoding: Any) -> list[Any]:
    """Each seat's value of the option `encoding`, which is one name, a pair, or a dict by agent."""
    if encoding is None or isinstance(encoding, str):
        return [encoding, encoding]
    if isinstance(encoding, Mapping):
        named = {inputs.one_of(agent, AGENTS, "agent"): name for agent, name in encoding.items()}
        return [named.get(agent) for agent in AGENTS]
    return list(inputs.items(encoding, "encoding, unless it is a name or a dict by agent,", 2))


class TwoSeats(Engine):
    """The caller holds both seats of each game, and writes their actions into `actions` before each `step`."""

    def __init__(
        self,
        game_class: type[Game],
        size: int,
        *,
        options: Mapping[str, Any],
        extra: tuple[str, ...] = (),
        autoreset: int = NEVER,
        record: bool = False,
        starts: Positions | None = None,
    ) -> None:
        super().__init__(
            game_class, size, record=record, starts=starts, autoreset=autoreset, extra=extra, options=options
        )
        self.encodings = tuple(env_encoding(self.game, name) for name in _per_seat(self.encoding_option))
        self.actions = np.full((self.batch.size, 2), NOTHING, np.int64)
        self._bind()

    def _bind(self) -> None:
        self._kernel = self._kernel_of(two_seats)
        encodings = np.array([encoding.index for encoding in self.encodings])
        self._fixed = self.batch.arrays, self.terms, encodings, self.actions

    def outputs(self) -> BothOutputs:
        """New arrays for `reset` or `step` to fill."""
        size = self.batch.size
        return BothOutputs(
            tuple(np.empty((size, encoding.size), np.float32) for encoding in self.encodings),
            tuple(np.empty((size, encoding.actions), np.int8) for encoding in self.encodings),
            np.empty((size, 2), np.float64),
            np.empty(size, np.bool_),
            np.empty((size, 2), np.bool_),
        )

    def reset(self, seed: rng.Seed, options: Any, out: BothOutputs) -> int:
        """Deal all games anew. Like `step`, returns the last game's movers, as a bit for each seat."""
        asked = self.batch.read_options(options)
        self.batch.seed(seed)
        self.ready = True
        if asked is None:
            self.batch.posed = None  # no view was given, so a replay begins at the opening
            return self._kernel(RESET, *self._fixed, out)
        self.batch.begin(*asked)  # from the view or the secrets in the options
        return self._kernel(RESUME, *self._fixed, out)

    def step(self, out: BothOutputs) -> int:
        """Play `self.actions`, which have been checked against the action spaces."""
        check_reset(self.ready)
        if self.raises:
            for seat in range(2):
                self.batch.refuse_illegal(seat, self.actions[:, seat])
        return self._kernel(STEP, *self._fixed, out)
