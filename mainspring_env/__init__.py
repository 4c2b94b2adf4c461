"""Mainspring, a programming duel. Importing this package registers its environments."""

from duel_core.registry import register
from mainspring_env import mainspring_v0
from mainspring_env.game import Mainspring
from mainspring_env.view import MainspringView

_PRESETS = {"mainspring-crowded": {"floor": "crowded"}, "mainspring-drawn": {"floor": "drawn"}}
register(Mainspring, "mainspring_env.mainspring_v0", presets=_PRESETS)

__all__ = ["Mainspring", "MainspringView", "mainspring_v0"]
