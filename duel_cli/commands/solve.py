"""`duel solve`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from duel_cli.commands import common
from duel_cli.commands.common import GameName, Json, Options


def solve(
    game_name: GameName,
    view: Annotated[Path | None, typer.Option(metavar="FILE", help="A view as JSON: value every move in it.")] = None,
    reward: Annotated[str, typer.Option(help="`outcome`, or in Sorts `margin`.")] = "outcome",
    option: Options = None,
    json: Json = False,
) -> None:
    """Give the game's value under perfect play, or the value of every move in a position."""
    from agents.displays import summaries, wording
    from agents.reports.results import FORMAT
    from duel_core.io import inputs
    from duel_core.registry import name_of
    from duel_core.view import view_of

    game = common.make_game(game_name, option)
    posed: Any = None if view is None else inputs.read_json(view)
    state = None if view is None else game.state_of(posed)  # a bad view is refused before the solve
    solution = game.solve(reward)
    position = None if view is None else solution.position(posed)
    value = (position or solution).value
    reward = inputs.one_of(reward, game.rewards, "reward")
    name = name_of(game)
    if json:
        data: dict[str, Any] = {"format": FORMAT, "game": name, "version": game.version}
        data |= {"options": game.options, "reward": reward, "value": value}
        if position is not None:
            data["moves"] = [{"seat": seat, **asdict(move)} for seat in range(2) for move in position.moves[seat]]
        common.show_json(data)
        return
    common.show(f"{wording.game_title(name, game.options)}, under perfect play")
    if state is not None:
        common.show(f"\n{game.text(view_of(game, state, 0, None))}\n")
    if game.has_stakes:
        common.show(f"player_0's expected payoff: {value:+.7f}")
    elif reward == "outcome":
        common.show(f"player_0's expected outcome: {value:+.7f}, a score of {(1 + value) / 2:.2%}")
    else:
        common.show(f"player_0's expected {reward}: {value:+.7f} of all the points")
    if position is not None:
        common.show(summaries.position(position))
