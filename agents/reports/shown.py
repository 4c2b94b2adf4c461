"""How a result shows itself without importing its display.

A display registers with `for_terminal` and `for_notebook` for its type of result. The package that exports a result
imports its display, so both are registered before any result exists, even one that is unpickled.
"""

import io
from functools import singledispatch

from rich.console import Console, RenderableType


@singledispatch
def for_terminal(result: object) -> RenderableType:
    """Return what Rich prints for a result."""
    raise NotImplementedError(f"a {type(result).__name__} has no display for the terminal")


@singledispatch
def for_notebook(result: object) -> str:
    """Return the HTML that a notebook shows for a result."""
    raise NotImplementedError(f"a {type(result).__name__} has no display for a notebook")


def as_text(renderable: RenderableType) -> str:
    """Return what Rich would print, without colours or trailing spaces."""
    file = io.StringIO()
    Console(file=file, width=100, color_system=None, force_jupyter=False).print(renderable)
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines())


class Shown:
    """A result that `print`, Rich and notebooks show through its registered display."""

    def __rich__(self) -> RenderableType:
        return for_terminal(self)

    def __str__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return for_notebook(self)
