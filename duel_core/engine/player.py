"""An agent seated in a batch, with whatever it remembers of each game."""

from typing import Any

import numpy as np

from duel_core.agent import Agent, rung_tables
from duel_core.compiled import loops
from duel_core.compiled.episodes import sample
from duel_core.compiled.functions import bound
from duel_core.engine import policy_state
from duel_core.engine.game_batch import GameBatch, OwnsArrays
from duel_core.view import VIEW_ENCODING


class Player(OwnsArrays):
    """An agent that can move in any game of a batch. A new game in a row starts its memory of that row afresh."""

    def __init__(self, agent: Agent, batch: GameBatch) -> None:
        self.agent = agent
        self.batch = batch
        self.members = [Player(member, batch) for member, _ in agent.members]
        self.numbers = np.zeros(batch.size if agent.stateful else 0, np.uint32)  # of the game last seen in each row
        self.state: Any = None
        if self.members:
            self.state = np.zeros(batch.size, np.int64)  # the member that each game drew
        elif agent.stateful:
            self.state = policy_state.owned(agent.initial_state(batch.size), batch.size, agent.name)

    def play(self, rows: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """Move in each of these games, in which the seats must be free to. Returns which choices were illegal."""
        agent, batch = self.agent, self.batch
        game = batch.game
        illegal = np.zeros(len(rows), np.bool_)
        if len(self.numbers):
            self._begin_new_games(rows, seats)
        if self.members:
            for member in np.unique(self.state[rows]):
                own = self.state[rows] == member
                illegal[own] = self.members[member].play(rows[own], seats[own])
        elif agent.is_rung:
            tables = rung_tables(game, [agent])
            rung = game.rungs.index(agent.name)
            bound(loops.move_rung, game.functions)(batch.arrays, rows, seats, tables, rung)
        else:
            answer = self.answer(rows, seats)
            actions = answer if answer.ndim == 1 else self._draw(rows, seats, answer)
            illegal = batch.act(rows, seats, game.encoding(agent.encoding), actions)
        return illegal

    def answer(self, rows: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """What the policy makes of these games: actions, or rows of probabilities."""
        agent, batch = self.agent, self.batch
        observations: Any
        observations, masks = batch.observe(rows, seats, batch.game.encoding(agent.encoding))
        if agent.encoding == VIEW_ENCODING:
            observations = [batch.view(row, seat) for row, seat in zip(rows.tolist(), seats.tolist(), strict=True)]
        if self.state is None:
            return agent.answer(observations, masks)
        answer, state = agent.step(observations, masks, policy_state.take(self.state, rows))
        policy_state.put(self.state, rows, state, agent.name)
        return answer

    def _draw(self, rows: np.ndarray, seats: np.ndarray, probs: np.ndarray) -> np.ndarray:
        """Sample an index from each row of `probs`, with the random stream of that game and seat."""
        drawn = np.zeros(len(rows), np.int64)
        sample(self.batch.episodes, rows, seats, probs, drawn)
        return drawn

    def _begin_new_games(self, rows: np.ndarray, seats: np.ndarray) -> None:
        """In each row whose game is new to the agent, draw the mixture's member or reset the agent's memory."""
        agent = self.agent
        numbers = self.batch.episodes["number"][rows]
        new = numbers != self.numbers[rows]
        self.numbers[rows] = numbers
        rows, seats = rows[new], seats[new]
        if not len(rows):
            return
        if self.members:
            weights = np.array([weight for _, weight in agent.members], np.float32)
            self.state[rows] = self._draw(rows, seats, np.tile(weights, (len(rows), 1)))
        elif agent.draws:  # each game has a seed of four bytes from its seat's stream, so the batch changes nothing
            seeds = self._draw(rows.repeat(4), seats.repeat(4), np.ones((4 * len(rows), 256), np.float32))
            for row, seed in zip(rows[:, None], seeds.reshape(-1, 4), strict=True):
                policy_state.put(self.state, row, agent.initial_state(1, seed), agent.name)
        else:
            policy_state.put(self.state, rows, agent.initial_state(len(rows)), agent.name)
