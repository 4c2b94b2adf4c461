"""`duel settings`."""

from typing import Annotated

import typer

from duel_cli.commands import common
from duel_cli.commands.common import GameName, Options


def settings(
    game_name: GameName,
    algorithm: Annotated[
        str, typer.Option("--algorithm", metavar="ALGORITHM", help="A built-in one, or your own `file.py:Class`.")
    ] = "magnet",
    option: Options = None,
) -> None:
    """Print an algorithm's settings, with their defaults and meanings, as a file for `duel train --config`."""
    from training import require_extra

    require_extra()
    from training.algorithms.defaults import explained

    print(explained(common.make_game(game_name, option), algorithm))
