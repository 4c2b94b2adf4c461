"""Anything that plays, and how well: loading, matches, the ladder, exact grading, reports and replays."""

import importlib
from typing import TYPE_CHECKING, Any

import agents.displays.notebook  # noqa: F401 - it and the summaries register the displays of results
import known_games  # noqa: F401 - importing a game registers it
import mainspring_env  # noqa: F401
import sorts_env  # noqa: F401
from agents.grading.evaluation import evaluate, ladder
from agents.grading.exact import best_response, solve
from agents.loading.any_agent import export, load
from agents.loading.replays import load_replay
from agents.logits import from_logits
from agents.network import Network
from agents.reports.ladder import Ladder
from agents.reports.results import Report
from agents.reports.review import review
from agents.text.player import TextPlayer
from agents.text_tasks import move_reward, prompt_dataset, register_text_envs
from duel_core import Agent
from duel_core.registry import make_game

if TYPE_CHECKING:
    from agents.displays.gif import write_gif
    from agents.displays.heatmap import write_heatmap
    from agents.displays.page import write_page

__all__ = [
    "Agent",
    "Ladder",
    "Network",
    "Report",
    "TextPlayer",
    "best_response",
    "evaluate",
    "export",
    "from_logits",
    "ladder",
    "load",
    "load_replay",
    "make_game",
    "move_reward",
    "prompt_dataset",
    "register_text_envs",
    "review",
    "solve",
    "write_gif",
    "write_heatmap",
    "write_page",
]

# These load matplotlib or Pillow, so they are imported on first use.
_LAZY = {
    "write_gif": "agents.displays.gif",
    "write_heatmap": "agents.displays.heatmap",
    "write_page": "agents.displays.page",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
