"""Mainspring, a programming duel. Importing this package registers its environments."""

from mainspring_env import mainspring_v0
from mainspring_env.game import Mainspring
from mainspring_env.view import MainspringView

__all__ = ["Mainspring", "MainspringView", "mainspring_v0"]
