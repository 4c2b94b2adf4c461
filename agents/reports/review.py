"""A replay move by move, with what each move cost by the solver."""

from dataclasses import dataclass

import numpy as np

from duel_core import View
from duel_core.engine.replay import Replay
from duel_core.solution import TIE


@dataclass(frozen=True)
class Turn:
    """One move of a replay.

    Attributes:
        seat: Who made it.
        move: Its number.
        name: Its name, as people type it.
        before: The spectator's view before it.
        after: And after it.
        cost: The expected reward that it gave away against `perfect`, or None if the game was not solved.
        best: The names of the moves that cost nothing.
    """

    seat: int
    move: int
    name: str  # the move's
    before: View  # the spectator's
    after: View
    cost: float | None = None  # the expected reward given away against `perfect`; None if the game was not solved
    best: tuple[str, ...] = ()  # the names of the moves that cost nothing


def review(replay: Replay, *, costs: bool = True) -> list[Turn]:
    """List a game's moves, with what each one cost.

    Args:
        replay: The game.
        costs: With False the game is not solved, and no move has a cost. Nor has any in a game too large to solve.
    """
    game, views = replay.game, replay.views()
    verdicts: list[tuple[float | None, tuple[str, ...]]] = [(None, ())] * len(replay.moves)
    if costs and replay.moves and game.why_unsolvable() is None:
        solution, states = game.solve(), replay.states()[: len(replay.moves)]
        seats, moves = (np.array(column, np.int64) for column in zip(*replay.moves, strict=True))
        values = solution.move_values(states, seats)[0]
        free = np.nanmax(values, axis=1, keepdims=True) - values <= 100 * TIE
        verdicts = [
            (cost, tuple(map(game.action_name, np.flatnonzero(row).tolist())))
            for cost, row in zip(solution.regrets(states, seats, moves).tolist(), free, strict=True)
        ]
    return [
        Turn(seat, move, game.action_name(move), before, after, *verdict)
        for (seat, move), before, after, verdict in zip(replay.moves, views, views[1:], verdicts, strict=False)
    ]
