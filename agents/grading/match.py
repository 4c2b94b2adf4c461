"""Batched matches. Each game has streams of its own and is played to its end, so the batch size changes nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from duel_core import Agent, Game
from duel_core.compiled.episodes import SEAT_SHIFT
from duel_core.engine.game_batch import GameBatch
from duel_core.engine.player import Player
from duel_core.engine.replay import Replay
from duel_core.io import inputs
from duel_core.solution import Solution

BATCH = 4096
MAX_BATCH = 1 << 16
MAX_GAMES = 10_000_000
RESULTS = {"won": 1, "lost": -1, "shared": 0}

# It is told of each side's moves: (side, the games' numbers, their states before, seats, moves).
Watch = Callable[[int, np.ndarray, np.ndarray, np.ndarray, np.ndarray], None]


@dataclass
class Match:
    """From the first agent's side. It has seat 0 in the even games."""

    results: np.ndarray  # its payoff in each game
    regrets: np.ndarray | None = None  # the sum over each game's moves, if a solution was given
    moves: int = 0  # of both sides, in all games
    points: np.ndarray | None = None  # both sides' totals, in a game that has points
    illegal: list[int] = field(default_factory=lambda: [0, 0])  # both sides' counts
    unreadable: list[int] = field(default_factory=lambda: [0, 0])  # likewise, of replies that gave no move
    replays: dict[str, Replay] = field(default_factory=dict)  # the first game with each of `RESULTS`


def even_count(games: int) -> int:
    """A number of games, rounded up so that both seats get the same."""
    games = inputs.whole_number(games, "games", 1, MAX_GAMES)
    return games + games % 2


def play(
    game: Game, sides: tuple[Agent, Agent], games: int, seed: int, purpose: str, *, batch_size: int = BATCH,
    solution: Solution | None = None, watch: Watch | None = None,
) -> Match:  # fmt: skip
    """Play a match. Matches with the same seed and different purposes share no deals."""
    batch_size = min(batch_size, MAX_BATCH)
    match = Match(np.zeros(games), None if solution is None else np.zeros(games))
    for first in range(0, games, batch_size):
        batch = GameBatch(game, min(batch_size, games - first), record=True)
        batch.seed(seed, f"evaluation {purpose}", first)
        batch.begin()
        span = slice(first, first + batch.size)
        seats = np.arange(span.start, span.stop) % 2
        _play_out(batch, sides, seats, match, span, solution, watch)
        _tally(batch, sides, seats, match, span)
    return match


def _play_out(
    batch: GameBatch,
    sides: tuple[Agent, Agent],
    seats: np.ndarray,
    match: Match,
    span: slice,
    solution: Solution | None,
    watch: Watch | None,
) -> None:
    movers = batch.states["board"]["movers"]
    live, players = np.arange(batch.size), [Player(agent, batch) for agent in sides]
    while len(live := live[movers[live] != 0]):
        for side, player in enumerate(players):
            due = live[movers[live] >> (seats[live] ^ side) & 1 == 1]
            if not len(due):
                continue
            before = batch.states[due] if watch or (solution and side == 0) else None
            unreadable = _unreadable(player.agent)
            match.illegal[side] += int(player.play(due, seats[due] ^ side).sum())
            match.moves += len(due)
            match.unreadable[side] += _unreadable(player.agent) - unreadable
            if before is None:
                continue
            moves = batch.logs[due, batch.episodes["plies"][due] - 1] % (1 << SEAT_SHIFT)
            if watch:
                watch(side, span.start + due, before, seats[due] ^ side, moves)
            if solution and side == 0 and match.regrets is not None:
                match.regrets[span][due] += solution.regrets(before, seats[due], moves)


def _unreadable(agent: Agent) -> int:
    """The running count of its policy, or of its members'."""
    policies = {id(member.policy): member.policy for member, _ in agent.members or [(agent, 1.0)]}
    return sum(getattr(policy, "unreadable_moves", 0) for policy in policies.values())


def _tally(batch: GameBatch, sides: tuple[Agent, Agent], seats: np.ndarray, match: Match, span: slice) -> None:
    boards = batch.states["board"]
    match.results[span] = batch.game.payoffs(batch.states) * (1 - 2 * seats) + 0.0  # never -0.0
    if (points := batch.game.points(boards)) is not None:
        totals = np.take_along_axis(points, np.stack([seats, 1 - seats], axis=1), axis=1).sum(axis=0, dtype=np.int64)
        match.points = totals if match.points is None else match.points + totals
    for word, result in RESULTS.items():
        if word not in match.replays and len(found := np.flatnonzero(np.sign(match.results[span]) == result)):
            seat = seats[found[0]]
            match.replays[word] = Replay.of(batch, found[0], (sides[seat].name, sides[1 - seat].name))
