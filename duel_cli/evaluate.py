"""`duel eval` and `duel ladder`."""

from typing import Annotated

import typer

from duel_cli import common
from duel_cli.common import AGENT_HELP, Force, GameName, Greedy, Json, Options, Seed, Trust

Games = Annotated[int, typer.Option(help="Games in each match, rounded up to an even number.")]
Exact = Annotated[bool, typer.Option(help="Grade against perfect play too.")]


def evaluate(
    game: GameName,
    agent: Annotated[str, typer.Argument(metavar="AGENT", help=AGENT_HELP)],
    games: Games = 2000,
    seed: Seed = 0,
    greedy: Greedy = None,
    exact: Exact = True,
    mistakes: Annotated[int, typer.Option(help="How many of its costliest mistakes to list.")] = 3,
    option: Options = None,
    force: Force = False,
    trust: Trust = False,
    json: Json = False,
) -> None:
    """Play one agent against every rung, and say how far it is from perfect play."""
    import agents

    rules = common.make_game(game, option)
    with common.results_only():
        player = agents.load(rules, agent, greedy=greedy, force=force, trust=trust)
        report = agents.evaluate(rules, player, games, seed, exact=exact, mistakes=mistakes)
    if json:
        common.show_json(report.to_dict())
    else:
        common.show(report)


def ladder(
    game: GameName,
    guests: Annotated[list[str] | None, typer.Argument(metavar="[AGENT]...", help=AGENT_HELP)] = None,
    games: Games = 2000,
    seed: Seed = 0,
    greedy: Greedy = None,
    exact: Exact = True,
    option: Options = None,
    force: Force = False,
    trust: Trust = False,
    json: Json = False,
) -> None:
    """Play the rungs and any other agents, everyone against everyone."""
    import agents

    rules = common.make_game(game, option)
    with common.results_only():
        players = [agents.load(rules, guest, greedy=greedy, force=force, trust=trust) for guest in guests or []]
        table = agents.ladder(rules, *players, games=games, seed=seed, exact=exact)
    if json:
        common.show_json(table.to_dict())
    else:
        common.show(table)
