"""Prompts and replies as JSON Lines, each with the exact cost of its move."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from duel_core import Game, InputError, View
from duel_core.display.replies import read_move
from duel_core.io import inputs, stored
from duel_core.registry import name_of
from duel_core.view import observe

FORMAT = 1
_OPENING = '{"format": '


@dataclass(frozen=True)
class Line:
    player: str
    game: str
    version: int  # the env's
    options: dict[str, Any]
    seat: int
    view: dict[str, Any]
    prompt: str
    reply: str
    move: str | None  # by name
    verdict: Literal["legal", "illegal", "unreadable"]
    cost: float | None  # None where the game cannot be solved

    @classmethod
    def of(cls, player: str, game: Game, view: Any, seat: int, prompt: str, reply: str) -> "Line":
        """Return the line for one reply, with its move read, judged and costed."""
        state = game.state_of(view)
        move = read_move(game, reply)
        _, masks = observe(game, state, np.array([seat]), game.encoding())
        verdict: Any = "unreadable"
        if move is not None:
            verdict = "legal" if masks[0, move] else "illegal"
        cost = None
        if not game.why_unsolvable():
            cost = game.solve().cost(state, seat, move if verdict == "legal" else None)
        shown = view.to_dict() if isinstance(view, View) else dict(view)
        name = None if move is None else game.action_name(move)
        return cls(player, name_of(game), game.version, game.options, seat, shown, prompt, reply, name, verdict, cost)


def append(path: Path, lines: Iterable[Line]) -> None:
    """Add to the file, on a new line even if a crash has cut its last one short."""
    text = "".join(f"{json.dumps({'format': FORMAT, **asdict(line)})}\n" for line in lines)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab+") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        if file.read(1) not in (b"", b"\n"):
            text = "\n" + text
        file.write(text.encode())


def read(path: Path) -> Iterator[Line]:
    """Yield the lines of a log, but for any that a crash cut short."""
    for number, text in enumerate(inputs.read_text(path, path.stat().st_size).split("\n"), 1):
        what = f"line {number} of {path}"
        try:
            data = inputs.parse_json(text, what)
        except InputError:
            if _OPENING.startswith(text.strip()[: len(_OPENING)]):  # it is blank, or was cut short
                continue
            raise
        yield stored.read(data, Line, what, FORMAT)
