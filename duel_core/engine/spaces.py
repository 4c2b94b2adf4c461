"""How an env describes itself: its agents' names, its encoding and its observation space."""

from typing import Any

import numpy as np
from gymnasium import spaces

from duel_core.game import Game
from duel_core.io.inputs import InputError, one_of, shown
from duel_core.view import Encoding

AGENTS = ("player_0", "player_1")
STAMP = "duel_stamp"  # the attribute of an observation space that holds `Game.stamp`


def seat_of(agent: Any) -> int:
    """A seat, from its agent's name or its number."""
    if isinstance(agent, str) and agent in AGENTS:
        return AGENTS.index(agent)
    if isinstance(agent, int | np.integer) and agent in (0, 1):
        return int(agent)
    raise InputError(f"unknown agent {shown(agent)}; choose from: {', '.join(AGENTS)}")


def stamped(space: Any, game: Game, encoding: Encoding) -> Any:
    """The same space, with the game's stamp as an attribute. SB3 copies that into its checkpoints."""
    setattr(space, STAMP, game.stamp(encoding.name))
    return space


def observation_space(game: Game, encoding: Encoding) -> spaces.Box:
    """The space of one seat's flat observation."""
    low = np.full(encoding.size, encoding.span[0], np.float32)
    high = np.full(encoding.size, encoding.span[1], np.float32)
    for name in encoding.signed:
        low[encoding.layout[name]] = -1
    return stamped(spaces.Box(low, high, dtype=np.float32), game, encoding)


def env_encoding(game: Game, name: Any) -> Encoding:
    """The encoding of this name. Unlike `Game.encoding`, it refuses "view", as an env's observations are arrays."""
    return game.encoding(None if name is None else one_of(name, game.encodings, f"{game.name} encoding"))
