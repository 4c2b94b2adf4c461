"""A progress bar on standard error, so that standard output holds results alone."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

T = TypeVar("T")


def tracked(steps: Sequence[T], label: str, show: bool) -> Iterator[T]:
    """Iterate, with a bar if `show` is true and there is a terminal."""
    console = Console(stderr=True)
    if not (show and console.is_terminal):
        yield from steps
        return
    with Progress(console=console, transient=True, redirect_stdout=False) as progress:
        yield from progress.track(steps, description=escape(label))
