"""`duel compare`."""

from pathlib import Path
from typing import Annotated

import typer

from duel_cli.commands import common
from duel_cli.commands.common import GameName, Json, Options

ALGORITHM_HELP = (
    "A built-in name, `file.py:Class` or `module:Class`, each followed by any settings of its own, "
    "as in `mmd entropy=0.1`. `label=NAME` renames it. Or a TOML file of algorithms, such as `winners.toml`."
)


def compare(
    game_name: GameName,
    algorithms: Annotated[list[str], typer.Argument(metavar="ALGORITHM...", help=ALGORITHM_HELP)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Its folder. A run whose code is unchanged is kept.")],
    seeds: Annotated[int, typer.Option(metavar="N", help="Runs of each algorithm.")] = 6,
    first_seed: Annotated[int, typer.Option(metavar="N", help="The seed of the first run.")] = 0,
    moves: Annotated[str | None, typer.Option(metavar="N", help="Each run's moves, such as 500000 or 2M.")] = None,
    minutes: Annotated[str | None, typer.Option(metavar="M", help="Or each run's CPU time, on one thread.")] = None,
    tune: Annotated[int, typer.Option(metavar="N", help="First give each algorithm N trials, on other seeds.")] = 0,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Runs at a time.", show_default="one a core")] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Train on this Ray cluster: `HOST:PORT`, or `auto`.")
    ] = None,
    gradings: Annotated[
        int | None,
        typer.Option(metavar="N", help="The points on each run's curve.", show_default="10, or fewer in a large game"),
    ] = None,
    setting: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting for every algorithm. Repeatable.")
    ] = None,
    option: Options = None,
    as_json: Json = False,
) -> None:
    """Train algorithms over several seeds under one budget, and report them side by side."""
    import training

    training.require_extra()
    try:
        with common.results_only():
            comparison = training.compare(
                common.make_game(game_name, option),
                algorithms,
                out,
                seeds=seeds,
                first_seed=first_seed,
                moves=moves,
                minutes=minutes,
                tune=tune,
                jobs=jobs,
                ray=ray,
                gradings=gradings,
                settings=common.pairs(setting, "--set"),
            )
    except KeyboardInterrupt:
        common.note("Stopped. The same command goes on from here.")
        raise typer.Exit(130) from None
    common.show_result(comparison, as_json)
    raise typer.Exit(int(comparison.failed))
