"""`duel report`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from duel_cli.commands import common
from duel_cli.commands.common import Json


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="FOLDER...", help="Folders that `duel compare` wrote.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also write it there, as text, a page, CSV, LaTeX and JSON.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show a stored comparison, or several as one table of algorithms by games. It trains nothing."""
    from training.comparison import games, outputs
    from training.comparison.reading import StoredComparison
    from training.comparison.report import contents

    say = partial(print, file=sys.stderr)
    stored = [StoredComparison.read(folder) for folder in folders]
    result = stored[0].comparison if len(stored) == 1 else games.GamesTable(stored)
    if isinstance(result, games.GamesTable):
        if out is not None:
            outputs.write_copy(result.contents(), out, games.JSON, say)
    else:
        if stored[0].warning:
            say(stored[0].warning)
        if out is not None:
            outputs.write_copy(contents(result), out, outputs.JSON, say)
    if as_json:
        common.show_json(result.to_dict())
    else:
        common.show(result)
