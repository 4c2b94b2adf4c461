"""Where the neural algorithms play: many games, in which the learner holds both seats, or one against an opponent."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from duel_core import Agent, Game
from duel_core.agent import shares
from duel_core.compiled.jit import kernel
from duel_core.engine.game_batch import GameBatch
from duel_core.engine.player import Player
from duel_core.view import observe
from training.algorithms.parts.trajectories import OPEN, Distinct, Trajectories

BOTH = 3  # seats, as bits


class Arena:
    """`pairs[i][j]` is the probability that a game is between the learner's policies i, in seat 0, and j.

    With `both_seats`, an observation is the mover's followed by the other seat's. That is for a value network alone.
    With `keeps_states`, what the other seat saw can be worked out afterwards, by whoever asks.
    """

    def __init__(
        self, game: Game, settings: Any, rng: np.random.Generator, pairs: ArrayLike = ((1,),), both_seats: bool = False,
        keeps_states: bool = False,
    ) -> None:  # fmt: skip
        self.encoding, self.ticks, self.rng = game.encoding(settings.encoding), settings.rollout + 2, rng
        # A best response steers into positions that self-play never visits, so some games begin in random ones.
        varied = [game.random_position(rng) for _ in range(round(settings.varied_starts * settings.start_pool))]
        starts = [*varied, *[None] * (settings.start_pool - len(varied))] if varied else None
        self.batch = GameBatch(game, settings.envs, starts=starts)
        self.batch.seed(int(rng.integers(2**62)))
        self.games, self.pairs, self.both_seats = np.arange(settings.envs), np.asarray(pairs, float), both_seats
        most = self.ticks * settings.envs
        self.distinct = Distinct((1 + both_seats) * self.encoding.size, self.encoding.actions, most)
        self.table = np.empty((most, len(self.pairs), self.encoding.actions), np.float32)
        self.opponent_of, self.held = np.zeros((2, settings.envs), np.int64)  # the learner's seats, as bits
        self.policy_of = np.zeros((settings.envs, 2), np.int64)
        self.numbers = np.zeros(settings.envs, np.int64)  # of the games in play, in the order of their deals
        self.dealt = 0
        # The states are kept as bytes, which NumPy copies many times faster than records.
        self.state_bytes = self.batch.states.view(np.uint8).reshape(settings.envs, -1)[:, : None if keeps_states else 0]
        self.players: dict[Agent | None, Player] = {}
        self.moves = 0
        self.opponents: list[Agent | None] = []
        self.meet([(None, 1.0)])
        self._load_kernels()

    def _load_kernels(self) -> None:
        """By a rollout that is thrown away, so that no compiling is timed as training."""
        played = self.play(lambda _, masks: (masks / masks.sum(axis=1, keepdims=True))[:, None])
        played.returns(np.zeros(played.rows.shape, np.float32), 1)
        self.deal_all()

    def meet(self, opponents: Sequence[tuple[Agent | None, float]]) -> None:
        """The opponents that games draw, by weight. None is the learner.

        A game in play goes on against whoever has its place in the list, unless the list has another shape.
        """
        before, self.opponents = self.opponents, [agent for agent, _ in opponents]
        self.opponent_shares = shares(weight for _, weight in opponents)
        self.players = {each: self.players.get(each) or Player(each, self.batch) for each in self.opponents if each}
        if [each is None for each in before] != [each is None for each in self.opponents]:
            self.deal_all()

    def deal_all(self) -> None:
        self._deal(self.games)
        self._await_learner(np.zeros(len(self.games), np.bool_), np.zeros(len(self.games), np.float32))
        self.carried = np.zeros(len(self.games), np.bool_)
        self.open_moves = (*self._observe()[1:], *np.zeros((3, len(self.games)), np.int64))
        self.open_states = self.state_bytes.copy()
        self.open_probabilities = np.ones((len(self.games), self.encoding.actions), np.float32)

    def play(self, policy: Callable[[ndarray, ndarray], ndarray]) -> Trajectories:
        """`policy(observations, masks)` gives probabilities as [row, policy, action], and is asked about each once."""
        distinct, shape = self.distinct, (self.ticks, len(self.games))
        rows, actions, policies, numbers = np.zeros((4, *shape), np.int64)
        states = np.empty((self.ticks, *self.state_bytes.shape), np.uint8)
        states[0] = self.open_states
        numbers[0] = self.numbers
        seats, ended, results = np.zeros(shape, np.int8), np.zeros(shape, np.bool_), np.zeros(shape, np.float32)
        distinct.clear()
        known = 0
        for tick in range(1, self.ticks - 1):
            movers, observations, masks = self._observe()
            seats[tick], rows[tick] = movers, distinct.rows_of(observations, masks)
            states[tick] = self.state_bytes
            numbers[tick] = self.numbers
            if known < distinct.count:
                new, known = slice(known, distinct.count), distinct.count
                self.table[new] = policy(distinct.observations[new], distinct.masks[new])
            policies[tick] = self.policy_of[self.games, movers] if len(self.pairs) > 1 else 0
            _draw(self.table, rows[tick], policies[tick], self.rng.random(len(movers)), actions[tick])
            self.batch.act(self.games, movers, self.encoding, actions[tick])
            self.moves += len(movers)
            self._await_learner(ended[tick], results[tick])

        seats[-1], observations, masks = self._observe()
        rows[-1] = distinct.rows_of(observations, masks)
        states[-1] = self.state_bytes
        numbers[-1] = self.numbers
        observations, masks, seats[0], policies[0], actions[0] = self.open_moves
        rows[0] = distinct.rows_of(observations, masks)
        self.table[known : distinct.count] = 1  # nobody moves at these in this rollout, so the policy is not asked
        seen = distinct.observations[: distinct.count], distinct.masks[: distinct.count], self.table[: distinct.count]
        carried = self.carried, self.open_probabilities
        others = partial(self._others, states, seats)
        played = Trajectories(
            *seen, rows, seats, policies, actions, numbers, ended, results, *carried, self.moves, others
        )
        self._carry_over(played, states)
        self.moves = 0
        return played

    def _others(self, states: ndarray, seats: ndarray, places: ndarray) -> ndarray:
        if not states.size:
            raise RuntimeError("this arena was made without keeps_states")
        records = states.reshape(-1).view(self.batch.states.dtype)
        other_seats = 1 - seats.ravel()[places].astype(np.int64)
        return observe(self.batch.game, records, other_seats, self.encoding, places)[0]

    def _carry_over(self, played: Trajectories, states: ndarray) -> None:
        is_open = played.following()[:-1] == OPEN
        is_open[0] &= played.carried
        self.carried, last = is_open.any(axis=0), (is_open.argmax(axis=0), self.games)
        rows = played.rows[last]
        seen = played.observations.take(rows, axis=0), played.masks.take(rows, axis=0)
        self.open_moves = (*seen, played.seats[last], played.policies[last], played.actions[last])
        self.open_states = states[last]
        self.open_probabilities = played.probabilities[rows, played.policies[last]]
        self.open_probabilities[is_open[0]] = played.carried_probabilities[is_open[0]]

    def _observe(self) -> tuple[ndarray, ndarray, ndarray]:
        """Where both seats are due, seat 0 goes first. Its move stays secret, as the rules have it."""
        seats = 1 - (self.batch.states["board"]["movers"] & self.held & 1)
        observations, masks = self.batch.observe(self.games, seats, self.encoding)
        if self.both_seats:
            observations = np.hstack([observations, self.batch.observe(self.games, 1 - seats, self.encoding)[0]])
        return seats, observations, masks

    def _await_learner(self, ended: ndarray, results: ndarray) -> None:
        """Let the opponents move, and deal new games, until the learner is due in all. Each first result is noted."""
        game, boards = self.batch.game, self.batch.states["board"]
        while len(games := np.flatnonzero(boards["movers"] & self.held == 0)):
            is_over = boards["movers"][games] == 0
            over, waiting = games[is_over], games[~is_over]
            first = over[~ended[over]]
            ended[first], results[first] = True, game.payoffs(self.batch.states[first]) / game.largest_payoff
            self._deal(over)
            for index in np.unique(self.opponent_of[waiting]):
                own = waiting[self.opponent_of[waiting] == index]
                self.players[self.opponents[index]].play(own, self.held[own] & 1)
            self.moves += len(waiting)

    def _deal(self, games: ndarray) -> None:
        self.batch.begin(rows=games)
        self.numbers[games] = np.arange(self.dealt, self.dealt + len(games))
        self.dealt += len(games)
        if self.players:
            self.opponent_of[games] = drawn = self.rng.choice(len(self.opponents), len(games), p=self.opponent_shares)
            is_self = np.array([agent is None for agent in self.opponents])[drawn]
            self.held[games] = np.where(is_self, BOTH, self.rng.integers(1, 3, len(games)))
        else:
            self.held[games] = BOTH
        if len(self.pairs) > 1:
            drawn = self.rng.choice(self.pairs.size, len(games), p=self.pairs.ravel())
            self.policy_of[games] = np.column_stack(np.divmod(drawn, len(self.pairs)))


@kernel
def _draw(table: ndarray, rows: ndarray, policies: ndarray, tickets: ndarray, actions: ndarray) -> None:
    for game, ticket in enumerate(tickets):
        for action, share in enumerate(table[rows[game], policies[game]]):
            actions[game] = action if share > 0 else actions[game]
            ticket -= share
            if ticket < 0:
                break
