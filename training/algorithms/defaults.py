"""An algorithm's default settings for a game."""

import inspect
import json
import re
from dataclasses import asdict, fields
from typing import Any

from duel_core import Game
from duel_core.io import user_code
from duel_core.registry import make_game, name_of
from training import algorithms
from training.algorithms.parts.names import refuse_misspelt_games
from training.algorithms.protocol import Algorithm
from training.recipe import LIMITS, amend


def default_recipe(game: Game, kind: type[Algorithm]) -> Any:
    """Each class has its say, from the base down: first what its own `Settings` declare, then its `defaults`.

    So a base's defaults for a game never replace a setting that a subclass has written.
    """
    name, known = _entry_for(game), {field.name for field in fields(kind.Settings)}
    chosen: dict[str, Any] = {}
    declared: set[str] = set()
    seen: set[type] = set()

    def choose(settings: dict[str, Any]) -> None:
        for limit in LIMITS if settings.keys() & set(LIMITS) else ():
            chosen.pop(limit, None)
        chosen.update(settings)

    for owner in reversed(kind.__mro__):
        for settings in reversed(getattr(owner, "Settings", object).__mro__):
            if settings not in seen and issubclass(kind.Settings, settings):
                written = (inspect.get_annotations(settings).keys() | vars(settings).keys()) & known
                for key in written:
                    chosen.pop(key, None)
                choose({key: vars(settings)[key] for key in written & declared if key in vars(settings)})
                declared |= written
                seen.add(settings)
        by_game = vars(owner).get("defaults", {})
        refuse_misspelt_games(owner, by_game, name)
        choose(by_game.get(name, by_game.get(game.name, {})))
    return amend(kind.Settings(), chosen)


def explained(game: Game, algorithm: str) -> str:
    """Those settings as TOML, each with the comment that stands beside its declaration."""
    kind, meanings = algorithms.find(algorithm), dict[str, str]()
    for settings in reversed(kind.Settings.__mro__[:-1]):
        meanings |= dict(re.findall(r"^ +(\w+): .+?  (# .*)", inspect.getsource(settings), re.MULTILINE))
    values = {"algorithm": algorithms.name_of(kind)} | asdict(default_recipe(game, kind))
    lines = {name: f"# {name} =" if value is None else f"{name} = {_toml(value)}" for name, value in values.items()}
    return "\n".join(f"{line:<32} {meanings.get(name, '')}".rstrip() for name, line in lines.items())


def _toml(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(", ", " = "), default=_reference)


def _reference(network: Any) -> str:
    return user_code.reference_to(network if hasattr(network, "__qualname__") else type(network))


def _entry_for(game: Game) -> str:
    """A later version of a game takes the settings of the first."""
    name = name_of(game).removesuffix(f"-v{game.version}")
    if name == "mainspring" and game.options != make_game(name_of(game)).options:  # only those need no mixing
        return "mainspring-crowded"
    return name
