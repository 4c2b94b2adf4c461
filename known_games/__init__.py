"""The games of the literature, beside the two duels. Importing this package registers them."""

from duel_core.registry import register
from known_games import dark_hex_v0, phantom_ttt_v0
from known_games.openspiel.game import OpenSpiel
from known_games.phantom.game import DarkHex, PhantomTicTacToe, PhantomView

__all__ = ["DarkHex", "PhantomTicTacToe", "PhantomView", "dark_hex_v0", "phantom_ttt_v0"]

register(OpenSpiel)
