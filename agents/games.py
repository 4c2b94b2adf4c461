"""The games by name. A new game is one more line here."""

from collections.abc import Mapping
from typing import Any

from duel_core import Game
from duel_core.game import UnknownOptionError
from duel_core.inputs import one_of
from mainspring_env import Mainspring
from sorts_env import Sorts

GAMES: dict[str, tuple[type[Game], dict[str, Any]]] = {
    "sorts": (Sorts, {}),
    "mainspring": (Mainspring, {}),
    "mainspring-crowded": (Mainspring, {"floor": "crowded"}),
}


def lookup(name: str, options: Mapping[str, Any]) -> tuple[type[Game], dict[str, Any]]:
    """A named game's class, and its options with these laid over them."""
    kind, preset = GAMES[one_of(name, GAMES, "game")]
    return kind, {**preset, **options}


def make_game(game: str | Game, /, **options: Any) -> Game:
    """A game from its name, under these rule options."""
    if "encoding" in options:
        raise UnknownOptionError("encoding is no rule option: set it as a policy's attribute, or train with --encoding")
    if isinstance(game, Game):
        return type(game).create({**game.options, **options}) if options else game
    kind, options = lookup(game, options)
    return kind.create(options)


def name_of(game: Game) -> str:
    """The name whose preset options come nearest to the game's."""
    fits = {
        name: len(preset)
        for name, (kind, preset) in GAMES.items()
        if type(game) is kind and preset.items() <= game.options.items()
    }
    return max(fits, key=fits.__getitem__, default=game.name)
