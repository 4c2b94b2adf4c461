"""Grading a model while it trains."""

from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

import agents
from agents.grading import exact, floors
from duel_core import Agent, Game
from duel_core.io import inputs

GAMES = 400


def measure(game: Game, agent: Agent, *, exactly: bool, games: int = GAMES, seed: int = 0) -> dict[str, float]:
    """`score/RUNG` for each rung and, if asked for and within reach, `exploitability`.

    On drawn floors there is also `held_out`, by which nothing may be chosen.
    """
    report = agents.evaluate(game, agent, games, seed, exact=False, progress=False)
    figures = {f"score/{rung.name}": rung.score for rung in report.rungs}
    if exactly and (exploitability := exact.exploitability(game, agent)) is not None:
        held = floors.held_out(game, agent)
        figures |= {"exploitability": exploitability} | ({} if held is None else {"held_out": held})
    return figures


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
        self.games, self.greedy = inputs.whole_number(games, "games", 1), greedy
        self.history: list[dict[str, float]] = []

    def _on_training_start(self) -> None:
        self._agent = agents.load(self.game, self.model, greedy=self.greedy)
        self._seen = self.model.num_timesteps

    def _on_step(self) -> bool:
        before, self._seen = self._seen, self.num_timesteps
        exactly = self.exact_every is not None and before // self.exact_every != self._seen // self.exact_every
        if exactly or before // self.every != self._seen // self.every:
            self._log(exactly)
        return True

    def _on_training_end(self) -> None:
        self._log(self.exact_every is not None)
        self.logger.dump(self.num_timesteps)

    def _log(self, exactly: bool) -> None:
        figures = measure(self.game, self._agent, exactly=exactly, games=self.games, seed=self.num_timesteps)
        self.history = [row for row in self.history if row["steps"] != self.num_timesteps]
        self.history.append({"steps": self.num_timesteps, **figures})
        for key, value in figures.items():
            self.logger.record(f"ladder/{key}", value)
