"""The names of the files in a comparison's folder, and how its reports are replaced without losing the earlier ones."""

import os
from collections.abc import Callable, Collection, Mapping
from itertools import chain, count
from pathlib import Path

from duel_core.io import files

LEDGER = "ledger.json"
JSON = "results.json"
TEXT = "results.txt"
LATEX = "results.tex"
RUNS_CSV = "results.csv"
CURVES_CSV = "curves.csv"
STANDINGS_CSV = "standings.csv"
PAGE = "report.html"
FIGURES = "figures"
WINNERS = "winners.toml"
SUPERSEDED = "superseded"  # the folder that keeps whatever is replaced
REPORT = (TEXT, JSON, RUNS_CSV, CURVES_CSV, LATEX, STANDINGS_CSV, PAGE, FIGURES)

Say = Callable[[str], None]
Contents = Mapping[str, bytes | None]  # by a file's name in the folder; None for a file that must not be there


def write_report(contents: Contents, folder: Path, say: Say) -> None:
    """Write a report's files, and say where those of an earlier report have gone."""
    if aside := _supersede(folder, contents, "report"):
        say(f"The earlier report's files that differ from this one's are now in {aside}")


def write_winners(text: bytes, folder: Path, given: Collection[Path], say: Say) -> None:
    """Write a search's winners, but never over a file that the command was `given`, so that it can be repeated."""
    names = chain([WINNERS], (WINNERS.replace(".", f"-{number}.") for number in count(2)))
    name = next(name for name in names if (folder / name).resolve() not in given)
    if aside := _supersede(folder, {name: text}, "winners"):
        say(f"The earlier {name} is now in {aside}")
    say(f"The winners are in {folder / name}")


def _supersede(folder: Path, contents: Contents, title: str) -> Path | None:
    """Give the files these contents. Return the folder that keeps those which were replaced, if any were."""
    present = {name: _read(folder / name) for name in contents}
    changed = {name: data for name, data in contents.items() if present[name] != data}
    replaced = {name: present[name] for name in changed if present[name] is not None}
    for number in count(1):
        aside = folder / SUPERSEDED / f"{title}-{number}"
        if not os.path.lexists(aside) or all(_read(aside / name) == data for name, data in replaced.items()):
            break
    _write(aside, replaced)
    _write(folder, changed)
    return aside if replaced else None


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _write(folder: Path, contents: Contents) -> None:
    for name, data in contents.items():
        if data is None:
            (folder / name).unlink()
        else:
            with files.atomic(folder / name) as file:
                file.write(data)
