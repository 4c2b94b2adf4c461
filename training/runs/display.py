"""The trainer's live display, on standard error. Without a terminal it prints a line for each logged row."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from training.runs.checkpoints import History
from training.runs.process import in_main_thread


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))


def _pace(history: History) -> str:
    speed = history.steps / max(history.seconds, 1e-9)
    return f"{history.steps:,} steps in {_clock(history.seconds)}, {speed:,.0f} a second"


def _scores(row: Mapping[str, float]) -> str:
    return "  ".join(f"{key.removeprefix('score/')} {value:.2f}" for key, value in row.items() if "score/" in key)


def _grade(row: Mapping[str, float]) -> str:
    if "low" in row:
        return f"between {row['low']:.4f} and {row['high']:.4f}"
    held = f" (held out {row['held_out']:.4f})" if "held_out" in row else ""
    return f"{row['exploitability']:.4f}{held}" if "exploitability" in row else ""


class Display:
    def __init__(self, show: bool) -> None:
        self._console = Console(stderr=True, quiet=not show, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._live: Live | None = None
        self._printed = 0  # the steps of the last row printed

    def say(self, text: str) -> None:
        self._console.print(text)

    @contextmanager
    def running(self) -> Iterator[None]:
        """A live display takes over standard error, so only the main thread has one."""
        live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
        with live if self._console.is_terminal and in_main_thread() else nullcontext() as self._live:
            yield

    def update(self, history: History, progress: float, doing: str = "") -> None:
        row = history.rows[-1] if history.rows else {}
        if self._live is None:
            if row and row["steps"] == history.steps != self._printed:
                self._printed = history.steps
                gap = f" | exploitability {_grade(row)}" if _grade(row) else ""
                self.say(f"{progress:4.0%} {_pace(history)} | {_scores(row)}{gap}")
            return
        bar = Table.grid(padding=(0, 1))
        left = f"{_clock(history.seconds * (1 - progress) / progress)} left" if progress > 0.01 else ""
        bar.add_row(ProgressBar(1, progress, width=40), f"{progress:.0%}", doing or left)
        lines = [_pace(history), f"scores: {_scores(row) or 'not yet'}"]
        if graded := [row for row in history.rows if _grade(row)]:
            lines.append(f"exploitability: {_grade(graded[-1])} at {graded[-1]['steps']:,} steps")
        self._live.update(Group(bar, *map(Text, lines)), refresh=True)
