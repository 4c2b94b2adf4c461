"""What a game must offer, and every environment adapter, written once. This package knows no game."""

from duel_core.agent import Agent, Policy
from duel_core.checks.playing import check_game
from duel_core.game import Game
from duel_core.io.inputs import InputError
from duel_core.view import View

__all__ = ["Agent", "Game", "InputError", "Policy", "View", "check_game"]
