"""Grading a model while it trains."""

from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

import agents
from agents.grading.curves import GAMES, measure
from duel_core import Game
from duel_core.io import inputs


class LadderCallback(BaseCallback):
    """An SB3 callback that grades the model as it learns, and at the end.

    The figures go to the model's logger under `ladder/`, and to the callback's `history`.

    Args:
        game: A name such as `"sorts-small"`, `"file.py:Class"`, or a `Game`.
        every: The steps between matches against the rungs.
        exact_every: The steps between gradings of exploitability, or None for none.
        games: The games against each rung.
        greedy: Whether the model plays its likeliest action, or samples.
        **options: Rule options, such as `floor="crowded"`.
    """

    def __init__(
        self,
        game: str | Game,
        *,
        every: int = 100_000,
        exact_every: int | None = 1_000_000,
        games: int = GAMES,
        greedy: bool | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self.game = agents.make_game(game, **options)
        self.every = inputs.whole_number(every, "every", 1)
        self.exact_every = None if exact_every is None else inputs.whole_number(exact_every, "exact_every", 1)
        self.games = inputs.whole_number(games, "games", 1)
        self.greedy = greedy
        self.history: list[dict[str, float]] = []

    def _on_training_start(self) -> None:
        self._agent = agents.load(self.game, self.model, greedy=self.greedy)
        self._steps_before = self.model.num_timesteps

    def _on_step(self) -> bool:
        exactly = self.exact_every is not None and self._is_due(self.exact_every)
        if exactly or self._is_due(self.every):
            self._log(exactly)
        self._steps_before = self.num_timesteps
        return True

    def _is_due(self, every: int) -> bool:
        """Whether the last step took the count of steps past a multiple of `every`."""
        return self._steps_before // every != self.num_timesteps // every

    def _on_training_end(self) -> None:
        self._log(self.exact_every is not None)
        self.logger.dump(self.num_timesteps)

    def _log(self, exactly: bool) -> None:
        """Measure the model, in place of any measurement at the same step."""
        figures = measure(self.game, self._agent, exactly=exactly, games=self.games, seed=self.num_timesteps)
        self.history = [row for row in self.history if row["steps"] != self.num_timesteps]
        self.history.append({"steps": self.num_timesteps, **figures})
        for key, value in figures.items():
            self.logger.record(f"ladder/{key}", value)
