"""The games of the literature, beside the two duels. Importing this package registers them."""

from duel_core.registry import register
from known_games.openspiel.game import OpenSpiel

register(OpenSpiel)
