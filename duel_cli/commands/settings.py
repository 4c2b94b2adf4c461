"""`duel settings`."""

import json
from dataclasses import asdict
from typing import Annotated, Any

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
    from training import algorithms
    from training.algorithms.defaults import default_recipe
    from training.runs.digests import as_stored
    from training.settings import descriptions

    game = common.make_game(game_name, option)
    algorithm_class = algorithms.find(algorithm)
    described = descriptions(algorithm_class.Settings)
    print(_toml_line("algorithm", algorithms.name_of(algorithm_class)))
    for name, value in as_stored(asdict(default_recipe(game, algorithm_class))).items():
        line = _toml_line(name, value)
        print(f"{line:<32} # {described[name]}" if name in described else line)


def _toml_line(name: str, value: Any) -> str:
    """Return a setting as a line of TOML. TOML has no None, so such a line is commented out."""
    if value is None:
        return f"# {name} ="
    return f"{name} = {json.dumps(value, ensure_ascii=False, separators=(', ', ' = '), default=str)}"
