"""Anything that plays, and how well: loading, matches, the ladder, exact grading, reports and replays."""

import importlib
from typing import TYPE_CHECKING, Any

from agents.evaluation import evaluate, ladder
from agents.exact import best_response, solve
from agents.games import make_game
from agents.loading import export, load
from agents.network import Network
from agents.report import Ladder, Report
from agents.watch.replays import load_replay
from agents.watch.review import review
from duel_core import Agent

if TYPE_CHECKING:
    from agents.pages.charts import write_heatmap
    from agents.pages.page import write_page
    from agents.watch.gif import write_gif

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
    "review",
    "solve",
    "write_gif",
    "write_heatmap",
    "write_page",
]

# These load matplotlib or Pillow, so they are imported on first use.
_LAZY = {"write_gif": "agents.watch.gif", "write_heatmap": "agents.pages.charts", "write_page": "agents.pages.page"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'agents' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)
