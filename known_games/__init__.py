"""The games of the literature, beside the two duels. Importing this package registers them."""

from duel_core import register_envs
from duel_core.registry import register
from known_games.openspiel.game import OpenSpiel
from known_games.phantom.game import DarkHex, PhantomTicTacToe, PhantomView

__all__ = ["DarkHex", "PhantomTicTacToe", "PhantomView", "dark_hex_v0", "phantom_ttt_v0"]

register(OpenSpiel)
phantom_ttt_v0 = register_envs(PhantomTicTacToe, f"{__name__}.phantom_ttt_v0", {"phantom-ttt-abrupt": {"abrupt": True}})
dark_hex_v0 = register_envs(DarkHex, f"{__name__}.dark_hex_v0", {"dark-hex-abrupt": {"abrupt": True}})
