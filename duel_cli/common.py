"""The arguments that several subcommands take, and printing."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from duel_core import Game

AGENT_HELP = (
    "A rung, `champion`, a run's folder, an exported agent, an SB3 zip, `module:attribute` or `file.py:attribute`."
)

GameName = Annotated[str, typer.Argument(metavar="GAME", help="`sorts`, `mainspring` or `mainspring-crowded`.")]
Options = Annotated[
    list[str] | None,
    typer.Option(
        "--option", metavar="KEY=VALUE", help="A rule option, such as `worths=1,2,3` or `floor=my.txt`. Repeatable."
    ),
]
Seed = Annotated[int, typer.Option(help="The seed of the deals and of every choice.")]
Greedy = Annotated[
    bool | None,
    typer.Option("--greedy/--sampled", help="Play the likeliest action, or sample.", show_default="as the file asks"),
]
Force = Annotated[bool, typer.Option("--force", help="Play an agent that was trained under other rules.")]
Trust = Annotated[bool, typer.Option("--trust", help="Unpickle a checkpoint that is not a plain MLP. It can run code.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]


def pairs(typed: list[str] | None, flag: str) -> dict[str, str]:
    found = {}
    for pair in typed or []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise ValueError(f"{flag} takes KEY=VALUE, not {pair!r}")
        found[key.strip().lower().replace("-", "_")] = value.strip()
    return found


def rule_options(typed: list[str] | None) -> dict[str, str]:
    """The values of `--option`. A floor may be the name of a file that holds its drawing."""
    from duel_core.inputs import read_text
    from mainspring_env.floor import FLOORS

    options = pairs(typed, "--option")
    floor = options.get("floor", "")
    if floor.lower() not in FLOORS and os.path.isfile(os.path.expanduser(floor)):  # noqa: PTH111, PTH113 - never raise
        options["floor"] = read_text(floor)
    return options


def make_game(name: str, typed: list[str] | None) -> "Game":
    import agents

    return agents.make_game(name, **rule_options(typed))


def show(*renderables: Any) -> None:
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, 120)
    console.print(*renderables)


@contextmanager
def results_only() -> Iterator[None]:
    """Send whatever a user's policy prints to standard error, even from C or a subprocess."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def show_json(data: Any) -> None:
    print(json.dumps(data, indent=2))
