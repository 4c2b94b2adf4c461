"""Stepping through pages of text in a terminal, a key at a time."""

import re
import sys
from collections.abc import Sequence

import typer
from rich.console import Console

_HELP = "b or Left: back   g, G: first, last   q: leave"
_KEY = re.compile(r"\x1b[\[O][0-9;]*.|[\x00\xe0].|.", re.DOTALL)  # a held key can arrive many times in one read
_ESCAPE = "\x1b"
_ON, _BACK, _FIRST, _LAST = 1, -1, -sys.maxsize, sys.maxsize
_STRIDES = {  # letters, then what terminals send for the arrows, Home and End, then what Windows does
    **dict.fromkeys(("\r", "\n", " ", "n", "\x1b[C", "\x1b[B", "\x1bOC", "\x1bOB", "\xe0M", "\xe0P"), _ON),
    **dict.fromkeys(("b", "p", "\x7f", "\b", "\x1b[D", "\x1b[A", "\x1bOD", "\x1bOA", "\xe0K", "\xe0H"), _BACK),
    **dict.fromkeys(("g", "\x1b[H", "\x1bOH", "\x1b[1~", "\xe0G"), _FIRST),
    **dict.fromkeys(("G", "\x1b[F", "\x1bOF", "\x1b[4~", "\xe0O"), _LAST),
}


def show(pages: Sequence[str]) -> None:
    """Step through the pages if a person is at the terminal, and otherwise print them all."""
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()) or console.is_dumb_terminal:
        print(*pages, sep="\n\n")
        return
    index = 0
    leaving = False
    with console.screen():
        while not leaving:
            console.clear()
            console.print(pages[index], end="\n\n")
            onward = "Enter or Right: on" if index < len(pages) - 1 else "The end."
            console.print(f"{onward}   {_HELP}", style="dim", end="")
            for key in _keys():
                leaving |= key in ("q", "Q", _ESCAPE)
                index = min(max(index + _STRIDES.get(key, 0), 0), len(pages) - 1)
    console.print(pages[index])


def _keys() -> list[str]:
    """Wait for a key, and return all that have come. Ctrl-C and the end of input count as Escape."""
    try:
        return _KEY.findall(typer.getchar()) or [_ESCAPE]
    except (KeyboardInterrupt, EOFError):
        return [_ESCAPE]
