"""`duel solve`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from duel_cli import common
from duel_cli.common import GameName, Json, Options


def solve(
    game: GameName,
    view: Annotated[Path | None, typer.Option(metavar="FILE", help="A view as JSON: value every move in it.")] = None,
    reward: Annotated[str, typer.Option(help="`outcome`, or in Sorts `margin`.")] = "outcome",
    option: Options = None,
    json: Json = False,
) -> None:
    """Give the game's value under perfect play, or the value of every move in a position."""
    from agents import games, report, tables
    from duel_core import inputs, table

    rules = common.make_game(game, option)
    posed: Any = None if view is None else inputs.parse_json(inputs.read_text(view), str(view))
    state = None if view is None else rules.state_of(posed)  # a bad view is refused before the solve
    solution = rules.solve(reward)
    position = None if view is None else solution.position(posed)
    value, reward = (position or solution).value, reward.strip().lower()
    name = games.name_of(rules)
    if json:
        data: dict[str, Any] = {"format": report.FORMAT, "game": name, "version": rules.version}
        data |= {"options": rules.options, "reward": reward, "value": value}
        if position is not None:
            data["moves"] = [{"seat": seat, **asdict(move)} for seat in range(2) for move in position.moves[seat]]
        common.show_json(data)
        return
    common.show(f"{tables.game_title(name, rules.options)}, under perfect play")
    if state is not None:
        common.show(f"\n{rules.text(table.view_of(rules, state, 0, None))}\n")
    score = f", a score of {(1 + value) / 2:.2%}" if reward == "outcome" else " of all the points"
    common.show(f"player_0's expected {reward}: {value:+.7f}{score}")
    if position is not None:
        common.show(tables.position(position))
