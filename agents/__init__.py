"""Anything that plays, and how well: loading, matches, the ladder and exact grading."""

from agents.evaluation import evaluate, ladder
from agents.exact import best_response, solve
from agents.games import make_game
from agents.loading import export, load
from agents.network import Network
from agents.replays import load_replay
from agents.report import Ladder, Report
from duel_core import Agent

__all__ = [
    "Agent",
    "Ladder",
    "Network",
    "Report",
    "best_response",
    "evaluate",
    "export",
    "ladder",
    "load",
    "load_replay",
    "make_game",
    "solve",
]
