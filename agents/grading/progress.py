"""A progress bar on standard error, so that standard output holds results alone."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress, TextColumn

T = TypeVar("T")


@contextmanager
def progress_bar(label: str, show: bool, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar by so many steps. The bar is drawn if `show` and there is a terminal."""
    console = Console(stderr=True)
    if not (show and console.is_terminal):
        yield lambda steps: None
        return
    columns = TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:]
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(label, total=total)
        yield lambda steps: progress.advance(task, steps)


def tracked(steps: Iterable[T], label: str, show: bool, total: int | None = None) -> Iterator[T]:
    """Iterate over some steps, under a `progress_bar`."""
    with progress_bar(label, show, len(steps) if isinstance(steps, Sized) else total) as advance:
        for step in steps:
            yield step
            advance(1)
