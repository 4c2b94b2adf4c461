"""The games by name and version, with their presets. Commands, runs, replays and reports all find a game here.

A bare name always means a game's first version, so that a new version changes no program. `sorts-v1` names a later one.
"""

import os
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import pettingzoo

from duel_core.game import Game, UnknownOptionError
from duel_core.io import cache, files, inputs, sources, user_code
from duel_core.io.inputs import InputError


@dataclass(frozen=True)
class Preset:
    """What a game's name stands for: a class, and the rule options that differ from its defaults."""

    game_class: type[Game]
    options: Mapping[str, Any]


GAMES: dict[str, dict[int, Preset]] = {}  # by name, then by version
FAMILIES: dict[str, type[Game]] = {}  # the classes with a `family_option`, whose games are named `NAME:VALUE`
_REFERENCES: dict[str, type[Game]] = {}  # what each `file.py:Class` or `module:Class` last named


def register(game_class: type[Game], module: str | None = None, presets: Mapping[str, Mapping[str, Any]] = {}) -> None:
    """Add a game under its own name, and under each of `presets`, which name sets of rule options.

    `module`, such as `sorts_env.sorts_v0`, defines its envs, which then enter Gymnasium's and PettingZoo's registries.
    """
    names = {game_class.name: {}, **presets}
    if game_class.family_option is None:
        _register_names(game_class, names)
    else:
        FAMILIES[game_class.name] = game_class
    if module is not None:
        _register_ids(module, game_class.version, names)


def _register_names(game_class: type[Game], names: Mapping[str, Mapping[str, Any]]) -> None:
    version = game_class.version
    earlier = GAMES.get(game_class.name, {}).get(version)
    if earlier is not None:
        if earlier.game_class.__qualname__ != game_class.__qualname__:
            raise InputError(
                f"{game_class.name} version {version} is {earlier.game_class.__name__}; "
                f"give {game_class.__name__} a `name` or a `version` of its own"
            )
        for versions in GAMES.values():  # a class that is imported anew takes over its presets
            if version in versions and versions[version].game_class is earlier.game_class:
                versions[version] = Preset(game_class, versions[version].options)
    for name, options in names.items():
        GAMES.setdefault(name, {})[version] = Preset(game_class, options)


def _register_ids(module: str, version: int, names: Mapping[str, Mapping[str, Any]]) -> None:
    """Enter a module's envs in Gymnasium's registry, under each name, and in PettingZoo's, under the module's path."""
    for name, options in names.items():
        env_id = gymnasium_id(name, version)
        if env_id in gymnasium.registry and gymnasium.spec(env_id).entry_point == f"{module}:GymEnv":
            del gymnasium.registry[env_id]  # the module is being run again, which needs no warning
        gymnasium.register(
            env_id,
            entry_point=f"{module}:GymEnv",
            vector_entry_point=f"{module}:GymVectorEnv",
            kwargs=dict(options),
            # The env checks its own call order, and the tests run the checker. Unwrapped, it shows `action_masks`.
            order_enforce=False,
            disable_env_checker=True,
        )
    path = "/".join(module.rsplit(".", 1))
    with warnings.catch_warnings(action="ignore"):  # an id that is there already has these same entry points
        pettingzoo.register("aec", path, entry_point=f"{module}:env")
        pettingzoo.register("parallel", path, entry_point=f"{module}:parallel_env")


def gymnasium_id(name: str, version: int) -> str:
    """The id of a game or a preset in Gymnasium's registry: `SortsSmall-v0` for `sorts-small`."""
    return "".join(word.capitalize() for word in name.split("-")) + f"-v{version}"


def family_of(name: str) -> str | None:
    """The family to which a game's name belongs, such as `openspiel` for `openspiel:kuhn_poker`, or None."""
    family, colon, _ = name.strip().lower().partition(":")
    return family if colon and family in FAMILIES else None


def _preset(name: Any, version: int | None = None, advice: str = "") -> Preset:
    """The preset of this name, which may end in a version, as `sorts-v1` does. `advice` ends the error for no game."""
    versioned = re.fullmatch(r"(.+)[-_]v([0-9]{1,4})", name.strip(), re.IGNORECASE) if isinstance(name, str) else None
    if versioned:
        name = versioned[1]
        if version is None:
            version = int(versioned[2])
    name = inputs.one_of(name, sorted(GAMES), "game", advice)
    versions = GAMES[name]
    if version is None:
        version = min(versions)
    _check_version(name, version, sorted(versions))
    return versions[version]


def _check_version(name: str, version: int, known: list[int]) -> None:
    if version not in known:
        listed = " and ".join(map(str, known))
        raise InputError(f"{name} version {version} is asked for, but this release has version {listed}")


def _note_path(name: str) -> Path:
    """The file in the cache that lists where the user's games of this name came from."""
    return cache.folder() / "games" / f"{name}.txt"


def _noted_references(name: str) -> list[str]:
    """Each `file.py:Class` or `module:Class` that has given a game of this name, unless its file has gone."""
    references = inputs.read_text(_note_path(name)).splitlines() if _note_path(name).is_file() else []
    return [line for line in references if ".py:" not in line or Path(line.rpartition(":")[0]).is_file()]


def _import_noted(name: str) -> None:
    """Import the user's game of this name, if they have named its code before. Copies of one file are one game."""
    references = _noted_references(name)
    distinct = {sources.file_digest(reference.rpartition(":")[0]) or reference for reference in references}
    if len(distinct) > 1:
        raise InputError(f"{name} is the name of several games of yours; pass --game with one: {', '.join(references)}")
    if references:
        _import_game(references[-1])


def _import_game(reference: str) -> type[Game]:
    """Import and register a user's game. Where it came from is noted, so that its replays open in another process."""
    game_class = user_code.resolve(reference)
    if not (isinstance(game_class, type) and issubclass(game_class, Game)):
        raise InputError(f"{reference} is not a game: it must be a subclass of duel_core.Game")
    register(game_class)
    if _REFERENCES.get(reference) is not game_class:
        _REFERENCES[reference] = game_class
        with suppress(OSError, RuntimeError):  # RuntimeError: there is no home folder
            references = dict.fromkeys([*_noted_references(game_class.name), user_code.absolute(reference)])
            files.write_text(_note_path(game_class.name), "\n".join(references))
    return game_class


def lookup(game: str | Game, options: Mapping[str, Any]) -> tuple[type[Game], dict[str, Any]]:
    """A game's class, and its options with these laid over them."""
    if isinstance(game, Game):
        return type(game), {**game.options, **options}
    family = family_of(game) if isinstance(game, str) else None
    if family is not None:
        game_class = FAMILIES[family]
        member = game.strip().partition(":")[2]
        return game_class, {str(game_class.family_option): member, **options}
    if isinstance(game, str) and user_code.is_reference(game):
        return _import_game(game), dict(options)
    preset = _preset(game, advice="; or openspiel:NAME; or name your own, as file.py:Class")
    return preset.game_class, {**preset.options, **options}


def make_game(game: str | Game, /, **options: Any) -> Game:
    """Make a game: one set of rules, with its spaces, words and pictures.

    Args:
        game: A name such as `"sorts-small"`, `"file.py:Class"`, or a `Game`.
        **options: Rule options, such as `floor="crowded"`.
    """
    if "encoding" in options:
        raise UnknownOptionError("encoding is no rule option: set it as a policy's attribute, or train with --encoding")
    if isinstance(game, Game) and not options:
        return game
    game_class, options = lookup(game, options)
    return game_class.create(options)


def stored_game(name: Any, version: int, options: Mapping[str, Any]) -> Game:
    """The game that a file names. A file never says what to import: only a game that the user has named is found."""
    if isinstance(name, str) and name.partition(":")[0] in FAMILIES:
        game_class = FAMILIES[name.partition(":")[0]]
        _check_version(game_class.name, version, [game_class.version])
        return make_game(name, **options) if ":" in name else game_class.create(options)
    if isinstance(name, str) and name not in GAMES and re.fullmatch(r"[\w-]{1,100}", name):
        with suppress(OSError, RuntimeError):
            _import_noted(name)
    preset = _preset(name, version, "; for a game of your own, import it first, or pass --game file.py:Class")
    return preset.game_class.create({**preset.options, **options})


def typed_options(game: str | Game, options: Mapping[str, Any], folder: str | Path = "") -> dict[str, Any]:
    """Rule options as a user gave them, with the text of any file that they name, from `folder`, in its place."""
    game_class, _ = lookup(game, {})
    options = {inputs.matching(key, game_class.option_names()) or key: value for key, value in options.items()}
    for key, keywords in game_class.file_options.items():
        value = options.get(key)
        if not isinstance(value, str) or value.strip().lower() in keywords:
            continue
        path = os.path.join(folder, os.path.expanduser(value.strip()))  # noqa: PTH111, PTH118 - these never raise
        if os.path.isfile(path):  # noqa: PTH113
            options[key] = inputs.read_text(path)
            if not options[key].strip():
                raise InputError(f"{path}, the file for {key}, is empty")
        elif re.search(r"\w\.[A-Za-z]{3,4}$", path):  # it looks like a file's name
            raise InputError(f"there is no file {inputs.shown(path)} for {key}")
    return options


def name_of(game: Game) -> str:
    """The name whose preset comes nearest to the game's options, with the version unless it is the first."""
    if game.family_option is not None:
        return f"{game.name}:{game.options[game.family_option]}"
    options_set = {}  # how many options each preset sets, of those that the game fits
    for name, versions in GAMES.items():
        preset = versions.get(game.version)
        if preset and preset.game_class.name == game.name and preset.options.items() <= game.options.items():
            options_set[name] = len(preset.options)
    if not options_set:
        return game.name
    name = max(options_set, key=options_set.__getitem__)
    return name if game.version == min(GAMES[name]) else f"{name}-v{game.version}"


def command_name(game: Game) -> str:
    """What to type as GAME, in a `duel` command, for this game."""
    for reference, game_class in _REFERENCES.items():
        if game_class is type(game):
            return reference
    return name_of(game)
