"""Exact scores between agents."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Self

import numpy as np

from agents.grading.strategies import SMALLER, enough_memory, members_of, strategy_of
from agents.reports.scores import Scale
from duel_core import Agent, Game, InputError
from duel_core.grader import Strategy
from duel_core.solution import tidy


class Referee:
    """Scores agents whose grades have `has_exact_scores`, for the length of a `with` block.

    Each policy is asked once. Its strategy then waits on disk, so memory does not grow with the number of agents.
    """

    def __init__(self, game: Game, progress: bool = False) -> None:
        self.game = game
        self.progress = progress
        self._files: dict[Agent, Path] = {}

    def __enter__(self) -> Self:
        self._folder = TemporaryDirectory(prefix="duel-strategies-")
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    def strategy(self, agent: Agent) -> Strategy:
        """An agent's strategy, read from disk if the agent has been asked before."""
        grader = self.game.grader()
        if agent.is_rung:
            return grader.rung(agent.name)
        if agent in self._files:
            return np.load(self._files[agent])
        size = grader.strategy_bytes(agent.greedy)
        if size > shutil.disk_usage(self._folder.name).free:
            shortage = f"another {size / 1e6:,.0f} MB of room in {gettempdir()}"
            raise InputError(f"exact grading needs {shortage}: set TMPDIR, or {SMALLER}")
        strategy = strategy_of(grader, agent, self.progress)
        file = Path(self._folder.name, f"{len(self._files)}.npy")
        np.save(file, strategy)
        self._files[agent] = file
        return strategy

    def score(self, agent: Agent, rival: Agent) -> float:
        """The agent's expected score against the rival. A mixture's is the weighted mean of its members'."""
        grader = self.game.grader()
        with enough_memory(grader, [agent, rival]):
            earned = sum(
                weight * rival_weight * grader.duel(self.strategy(member), self.strategy(rival_member))
                for member, weight in members_of(agent)
                for rival_member, rival_weight in members_of(rival)
            )
        return Scale.of(self.game).score(tidy(earned))
