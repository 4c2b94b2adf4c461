"""`duel report`."""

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

    stored = [StoredComparison.read(folder) for folder in folders]
    if len(stored) > 1:
        table = games.GamesTable(stored)
        if out:
            outputs.write_copy(table.contents(), out, games.JSON, common.note)
        common.show_result(table, as_json)
        return
    (only,) = stored
    if only.warning:
        common.note(only.warning)
    if out:
        outputs.write_copy(contents(only.comparison), out, outputs.JSON, common.note)
    common.show_result(only.comparison, as_json)
