"""Whether a stable-baselines3 model was trained on the game's own observations, or on what a wrapper made of them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from agents.copies import probe_positions
from duel_core import Agent, Game, InputError
from duel_core.engine.spaces import observation_space
from duel_core.view import Encoding

_WRAP = "pass a policy(observations, masks) that makes the same change, and then asks the model"


class Evidence(NamedTuple):
    """What a model keeps of the observations that it trained on. `set_env`, and loading with an env, erase `last`."""

    last: np.ndarray | None  # the observations that it was given last
    original: np.ndarray | None  # some from beneath a VecNormalize, even one of rewards alone, or off-policy
    space: Mapping[str, Any]  # the attributes of its observation space, which a zip holds as text
    trained: bool  # by stable-baselines3


def are_the_games(observations: np.ndarray, game: Game, encoding: Encoding) -> bool:
    """Return whether these observations are within the game's bounds, and have kept its flags and its fractions."""
    if not observations.size or observations.size % encoding.size:
        return False
    rows = observations.reshape(-1, encoding.size)
    if not ((rows >= observation_space(game, encoding).low) & (rows <= 1)).all():
        return False
    if rows.max() == 1 and rows.dtype.kind == "f":
        return True
    real, _ = probe_positions(game, encoding.name)
    lost_flags = rows.max() < 1 and (real.max(axis=1) == 1).all()
    return not lost_flags and np.allclose(real.astype(rows.dtype), real, atol=1e-3)


def _bounds(space: Mapping[str, Any]) -> list[set[float]]:
    """Return the numbers in a box's lower bounds, and those in its upper ones. Another space has none."""
    return [set(map(float, re.findall(r"-?(?:inf|\d+\.?\d*)", str(space.get(end))))) for end in ("low", "high")]


def checked(game: Game, agent: Agent, evidence: Evidence, force: bool, normalised: bool = False) -> Agent:
    """Raise if the model saw other observations than the game's, beneath a VecNormalize if it is played `normalised`.

    Return the agent, but as unverified if it was trained and has no `last`, as it could have been behind any wrapper.
    """
    name = agent.name
    encoding = game.encoding(agent.encoding)
    last, original, space, trained = evidence
    # What the network was given, unless it is to be played behind the normaliser that made that.
    seen = original if normalised or last is None else last
    if seen is not None and not are_the_games(seen, game, encoding):
        if original is not None and are_the_games(original, game, encoding):
            raise InputError(
                f"{name} was trained behind an observation normaliser (VecNormalize), which a checkpoint does not "
                "hold; name its file with --normaliser FILE --trust, or normaliser= and trust=True in agents.load"
            )
        raise InputError(
            f"the last observation of {name} lies outside the game's space, or is none of the game's: it was trained "
            f"behind a wrapper that changes observations, such as NormalizeObservation; {_WRAP}"
        )
    own_bounds = _bounds(space) in ([set(), set()], _bounds(vars(observation_space(game, encoding))))
    if seen is None and trained and not (own_bounds or force):
        raise InputError(
            f"{name} was trained on observations with other bounds than the game's, as behind a wrapper such as "
            f"NormalizeObservation; {_WRAP}; or, if nothing changed them, pass --force, or force=True to agents.load"
        )
    return replace(agent, verified=False, made_for=None) if trained and last is None else agent
