"""Checking that a stored agent was made for the game that it is asked to play."""

import json
from dataclasses import dataclass, replace
from typing import Any

from duel_core import Agent, Game, InputError
from duel_core.io import inputs, stored
from duel_core.view import Encoding


@dataclass
class Stamp:
    """What `Game.stamp` writes."""

    game: str
    version: int
    rules: dict[str, Any]
    encoding: str | None = None


def _parsed(stamp: object, name: str) -> Stamp:
    what = f"the stamp of {name}"
    return stored.convert(inputs.parse_json(stored.convert(stamp, str, what), what), Stamp, what)


def noted(game: Game, agent: Agent, stamp: object) -> Agent:
    """The agent, with the game that its stamp names if it is verified."""
    if not agent.verified:
        return agent
    rules = _parsed(stamp, agent.name).rules
    return replace(agent, made_for=game if rules == game.options else type(game).create(rules))


def of(game: Game, agent: Agent) -> str | None:
    """The stamp that an export carries. An agent whose own checkpoint left a doubt does not gain one."""
    if not (agent.verified or agent.bare):
        return None
    return (agent.made_for or game).stamp(agent.encoding)


def match(
    game: Game, stamp: object, size: int, actions: int, name: str, force: bool, encoding: str | None = None,
    tied: bool = False,
) -> tuple[Encoding, bool]:  # fmt: skip
    """The encoding of an agent with this stamp and shape, and whether the stamp vouches for these rules.

    Among encodings of one shape, the stamp decides, or else `encoding`. A `tied` agent needs every rule option as it
    was, and any other only the game's `terms`.
    """
    differences = []
    if stamp is not None:
        made = _parsed(stamp, name)
        differences, encoding = _differences(game, made, tied), made.encoding
    fits = [each for each in game.encodings.values() if (each.size, each.actions) == (size, actions)]
    if differences and not (force and fits):
        advice = "; give it its own game and rules (--option KEY=VALUE, or keywords in Python)"
        advice += "; or --force, or force=True in agents.load, plays it anyway" if fits else ""
        raise InputError(f"{name} was made for {', and for '.join(differences)}{advice}")
    if not fits:
        wanted = " or ".join(f"{each.size} and {each.actions} ({each.name})" for each in game.encodings.values())
        raise InputError(f"{name} has {size} inputs and {actions} actions, but {game!r} needs {wanted}")
    fits = [each for each in fits if each.name == encoding] or fits
    if len(fits) > 1 and not force:
        raise InputError(
            f"{name} fits the encodings {' and '.join(each.name for each in fits)}, and has no stamp that says which; "
            f"--force, or force=True in agents.load, plays it in {fits[0].name}"
        )
    return fits[0], stamp is not None and not differences


def _differences(game: Game, made: Stamp, tied: bool) -> list[str]:
    if made.game != game.name:
        return [f"the game {inputs.shown(made.game)}, not {game.name!r}"]
    if made.version != game.version:
        return [f"version {inputs.shown(made.version)} of {game.name}, not version {game.version}"]
    # An option that a later release added is absent from an older stamp, and had its default value.
    try:
        other = type(game).create(made.rules)
    except ValueError as error:
        return [f"rules that this release does not have ({error})"]
    theirs, ours = (each.options if tied else each.terms(made.encoding) for each in (other, game))
    return [
        f"{key}={json.dumps(theirs[key])}, not {key}={json.dumps(value)}"
        for key, value in ours.items()
        if theirs.get(key, value) != value
    ]
