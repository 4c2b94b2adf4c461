"""`duel learn`."""

from typing import Annotated

import typer

from duel_cli import common
from duel_cli.common import GameName


def learn(
    game: GameName,
    lesson: Annotated[int, typer.Option(metavar="N", help="The lesson to begin with, from 1 to 6.")] = 1,
    seed: Annotated[
        int | None, typer.Option(help="Repeat the last lesson's game.", show_default="a new one each time")
    ] = None,
) -> None:
    """Learn a game in six short lessons."""
    from agents.play import tutor

    tutor.teach(common.make_game(game, None), lesson, seed=seed)
