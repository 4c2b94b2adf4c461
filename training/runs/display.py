"""The trainer's live display, on standard error. Without a terminal it prints a line for each logged row."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from agents.displays.wording import exact_text
from training.runs.checkpoints import History
from training.runs.process import in_main_thread


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}"


def _pace(history: History) -> str:
    speed = history.steps / max(history.seconds, 1e-9)
    return f"{history.steps:,} steps in {_clock(history.seconds)}, {speed:,.0f} a second"


def _scores(row: Mapping[str, float]) -> str:
    return "  ".join(f"{key.removeprefix('score/')} {value:.2f}" for key, value in row.items() if "score/" in key)


def _grade(row: Mapping[str, float]) -> str:
    """Write a logged row's exploitability or its bounds, or nothing if the row was not graded."""
    if "low" in row:
        return f"between {exact_text(row['low'])} and {exact_text(row['high'])}"
    if "exploitability" not in row:
        return ""
    held_out = f" (held out {exact_text(row['held_out'])})" if "held_out" in row else ""
    return exact_text(row["exploitability"]) + held_out


class Display:
    def __init__(self, show: bool) -> None:
        self._console = Console(stderr=True, quiet=not show, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._live: Live | None = None
        self._printed_steps = 0  # of the last row that was printed

    def say(self, text: str) -> None:
        self._console.print(text)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Show the live display in a terminal. It takes over standard error, so only the main thread has one."""
        live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
        with live if self._console.is_terminal and in_main_thread() else nullcontext() as self._live:
            yield

    def update(self, history: History, progress: float, doing: str = "") -> None:
        """Show how far the run is. `progress` goes from 0 to 1, and `doing` takes the place of the time left."""
        row = history.rows[-1] if history.rows else {}
        if self._live is not None:
            self._live.update(_panel(history, row, progress, doing), refresh=True)
        elif row and row["steps"] == history.steps and history.steps != self._printed_steps:
            self._printed_steps = history.steps
            grade = f" | exploitability {_grade(row)}" if _grade(row) else ""
            self.say(f"{progress:4.0%} {_pace(history)} | {_scores(row)}{grade}")


def _panel(history: History, last_row: Mapping[str, float], progress: float, doing: str) -> Group:
    """Return the live display: a progress bar above the pace, the latest scores and the latest grade."""
    time_left = f"{_clock(history.seconds * (1 - progress) / progress)} left" if progress > 0.01 else ""
    bar = Table.grid(padding=(0, 1))
    bar.add_row(ProgressBar(1, progress, width=40), f"{progress:.0%}", doing or time_left)
    lines = [_pace(history), f"scores: {_scores(last_row) or 'not yet'}"]
    if graded := next((row for row in reversed(history.rows) if _grade(row)), None):
        lines.append(f"exploitability: {_grade(graded)} at {graded['steps']:,} steps")
    return Group(bar, *map(Text, lines))
