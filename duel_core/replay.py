"""A finished game, with all that it takes to play it again."""

from dataclasses import dataclass
from typing import Any

from duel_core.game import Game, View


@dataclass(frozen=True)
class Replay:
    game: Game
    start: View | None  # None for the opening
    secrets: Any  # the value of `reset`'s option `game.secret_option`
    moves: tuple[tuple[int, int], ...]  # (seat, move), in the order played
    players: tuple[str, str]
    forfeit: int | None = None  # the seat whose illegal action ended the game
