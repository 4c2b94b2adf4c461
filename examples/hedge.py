"""A tutorial: an algorithm of your own, in one file, with NumPy alone.

It keeps a table with a row for each observation, so it suits small games. After each batch of games, every action's
score moves by how well it did (Hedge), and all scores shrink a little, which is a bonus for entropy.

    duel train examples/liars_dice.py:Dice --algorithm examples/hedge.py:Hedge --steps 300k --set rate=0.5
    duel compare mainspring magnet examples/hedge.py:Hedge --seeds 3 --moves 1M --out runs/hedge
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from duel_core.adapters.batch import BatchEnv
from training import Algorithm


class Hedge(Algorithm):
    @dataclass(frozen=True)
    class Settings(Algorithm.Settings):  # `--set` and config files take these, beside `steps`, `seed` and the rest
        games: int = 1024
        rate: float = 1.0
        entropy: float = 0.1  # at the start; it fades to a fifth

    defaults: ClassVar = {"sorts": {"rate": 3.0}}  # by game

    def __init__(self, game, settings, seed):
        super().__init__(game, settings, seed)
        self.rng = np.random.default_rng(seed)
        self.env = BatchEnv(type(game), settings.games, autoreset=False, encoding=settings.encoding, **game.options)
        self.rows = {}  # for each observation, as bytes. Row 0 stands for all that have not been met
        self.scores = np.zeros((1, self.env.action_spaces[0].n))

    def policy(self, observations, masks):
        rows = [self.rows.get(observation.tobytes(), 0) for observation in observations]
        scores = np.where(masks, self.scores[rows], -np.inf)
        probs = np.exp(scores - scores.max(axis=1, keepdims=True))
        return probs / probs.sum(axis=1, keepdims=True)

    def learn(self, progress):
        # Play a batch of games to their ends, from both seats.
        step, moves = self.env.reset(seed=int(self.rng.integers(2**62))), []
        results = np.zeros((2, self.settings.games))
        while step.to_move.any():
            actions = np.zeros(step.to_move.shape, np.int64)
            for seat in range(2):
                games = np.flatnonzero(step.to_move[seat])
                observations = step.observations[seat][games]
                probs = self.policy(observations, step.masks[seat][games])
                actions[seat, games] = chosen = (probs / self.rng.exponential(size=probs.shape)).argmax(axis=1)
                rows = [self.rows.setdefault(each.tobytes(), len(self.rows) + 1) for each in observations]
                moves.append((np.full(len(games), seat), games, np.array(rows, np.int64), chosen))
                self.scores = np.pad(self.scores, ((0, len(self.rows) + 1 - len(self.scores)), (0, 0)))
            step = self.env.step(actions)
            results += step.rewards
        seats, games, rows, actions = map(np.concatenate, zip(*moves, strict=True))

        # An action's advantage is its mean result, less that of all moves in its row. One more count steadies it.
        totals, counts = np.zeros((2, *self.scores.shape))
        np.add.at(totals, (rows, actions), results[seats, games])
        np.add.at(counts, (rows, actions), 1)
        means = totals.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True).clip(1)
        advantages = (totals - counts * means) / (counts + 1)
        entropy, met = self.settings.entropy * 0.2**progress, counts.any(axis=1, keepdims=True)
        self.scores += self.settings.rate * (advantages - entropy * self.scores * met)
        return {"moves": len(rows), "table_rows": len(self.rows)}  # any other figure is logged

    def agent(self):
        return self.policy

    def state(self):
        return {"rows": self.rows, "scores": self.scores}

    def restore(self, state):
        self.rows, self.scores = state["rows"], state["scores"]
