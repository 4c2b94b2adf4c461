"""`duel replay`."""

from pathlib import Path
from typing import Annotated

import typer


def replay(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A saved game.")],
    gif: Annotated[Path | None, typer.Option(metavar="FILE", help="Write an animated GIF instead.")] = None,
    pace: Annotated[float, typer.Option(metavar="SECONDS", help="How long each frame of the GIF shows.")] = 0.8,
    costs: Annotated[bool, typer.Option(help="Solve the game, to show what each move cost.")] = True,
) -> None:
    """Step through a saved game, with each move's cost by the solver, or turn it into a GIF."""
    from agents.watch import commentary, stepping
    from agents.watch.replays import load_replay

    saved = load_replay(file)
    if gif is None:
        stepping.show(commentary.pages(saved, costs=costs))
        return
    from agents.watch.gif import write_gif

    if gif.expanduser().exists() and gif.expanduser().samefile(file.expanduser()):
        raise ValueError(f"--gif names the replay itself, {file}; name another file")
    write_gif(saved, gif, pace)
    print(f"wrote {gif}")
