"""A tutorial: an algorithm of your own, in one file, with NumPy alone.

It keeps a table with a row for each observation, so it suits small games. After each batch of games, every action's
score moves by how well it did (Hedge), and all scores shrink a little, which is a bonus for entropy.

    duel train examples/liars_dice.py:Dice --algorithm examples/hedge.py:Hedge --steps 300k --set rate=0.5
    duel compare mainspring magnet examples/hedge.py:Hedge --seeds 3 --moves 1M --out runs/hedge
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from duel_core.adapters.batch import BatchEnv
from training import Algorithm


class Hedge(Algorithm):
    @dataclass(frozen=True)
    class Settings(Algorithm.Settings):  # `--set` and config files take these, beside `steps`, `seed` and the rest
        games: Annotated[int, "games in each batch"] = 1024
        rate: Annotated[float, "the learning rate"] = 1.0
        entropy: Annotated[float, "the weight of the entropy bonus at the start; it fades to a fifth"] = 0.1

    defaults: ClassVar = {"sorts": {"rate": 3.0}}  # by game

    def __init__(self, game, settings, seed):
        super().__init__(game, settings, seed)
        self.rng = np.random.default_rng(seed)
        self.env = BatchEnv(type(game), settings.games, autoreset=False, encoding=settings.encoding, **game.options)
        self.rows = {}  # each observation's row, by its bytes. Row 0 stands for all that have not been met
        self.scores = np.zeros((1, self.env.action_spaces[0].n))

    def policy(self, observations, masks):
        rows = [self.rows.get(observation.tobytes(), 0) for observation in observations]
        scores = np.where(masks, self.scores[rows], -np.inf)
        probs = np.exp(scores - scores.max(axis=1, keepdims=True))
        return probs / probs.sum(axis=1, keepdims=True)

    def play(self):
        """Play a batch of games from both seats. Return each move's row, its action, and its seat's result."""
        step = self.env.reset(seed=int(self.rng.integers(2**62)))
        results = np.zeros((2, self.settings.games))
        moves = []
        while step.to_move.any():
            actions = np.zeros(step.to_move.shape, np.int64)
            for seat in range(2):
                games = np.flatnonzero(step.to_move[seat])
                observations = step.observations[seat][games]
                probs = self.policy(observations, step.masks[seat][games])
                sampled = (probs / self.rng.exponential(size=probs.shape)).argmax(axis=1)  # the Gumbel-max trick
                actions[seat, games] = sampled
                rows = [self.rows.setdefault(observation.tobytes(), len(self.rows) + 1) for observation in observations]
                self.scores = np.pad(self.scores, ((0, len(self.rows) + 1 - len(self.scores)), (0, 0)))
                moves.append((np.full(len(games), seat), games, np.array(rows, np.int64), sampled))
            step = self.env.step(actions)
            results += step.rewards
        seats, games, rows, actions = map(np.concatenate, zip(*moves, strict=True))
        return rows, actions, results[seats, games]

    def learn(self, progress):
        rows, actions, results = self.play()

        # An action's advantage is its mean result, less that of all moves in its row. One more count steadies it.
        totals = np.zeros_like(self.scores)
        counts = np.zeros_like(self.scores)
        np.add.at(totals, (rows, actions), results)
        np.add.at(counts, (rows, actions), 1)
        means = totals.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True).clip(1)
        advantages = (totals - counts * means) / (counts + 1)

        entropy = self.settings.entropy * 0.2**progress
        visited = counts.any(axis=1, keepdims=True)
        self.scores += self.settings.rate * (advantages - entropy * self.scores * visited)
        return {"moves": len(rows), "table_rows": len(self.rows)}  # any other figure is logged

    def agent(self):
        return self.policy

    def state(self):
        return {"rows": self.rows, "scores": self.scores}

    def restore(self, state):
        self.rows = state["rows"]
        self.scores = state["scores"]
