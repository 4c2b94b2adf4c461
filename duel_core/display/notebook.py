"""Pictures, boards and replays as a notebook shows them. There is no script, so they show in an untrusted one too."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from itertools import starmap
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from duel_core.engine.replay import Replay
    from duel_core.game import Game

BOARD_WIDTH, STRIP_WIDTH = 480, 300  # pixels
MOST_BOARDS = 100  # of a replay: its first and last moves


class Picture(np.ndarray):
    """An array of bytes, of the shape (height, width, 3), that a notebook shows as an image."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)  # what is computed from a picture is a plain array

    def _repr_html_(self) -> str | None:
        whole = self.ndim == 3 and self.shape[2] == 3 and self.size and self.dtype == np.uint8  # a slice may not be
        return f'<img src="{data_uri(self)}" alt="A picture of a position">' if whole else None


def data_uri(picture: np.ndarray) -> str:
    from PIL import Image  # which an env that draws nothing never loads

    file = io.BytesIO()
    Image.fromarray(picture).quantize(256, Image.Quantize.FASTOCTREE).save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def board(game: "Game", view: Any, width: int = BOARD_WIDTH) -> str:
    """A view's picture or, in a game that has none, its text."""
    text = escape(game.text(view))
    try:
        return f'<img src="{data_uri(game.picture(view))}" alt="{text}" width="{width}">'
    except NotImplementedError:
        return f'<pre style="white-space: pre-wrap">{text}</pre>'


def strip(replay: "Replay") -> str:
    """The board after each move that a spectator sees, with its narration, in a row that scrolls."""
    game, views = replay.game, replay.views()
    first, second = replay.players
    names = (f"{first} 0", f"{second} 1") if first == second else (first, second)
    scenes, unseen = [(views[0], ["The start"])], []
    for number, ((seat, move), before, after) in enumerate(zip(replay.moves, views, views[1:], strict=False), 1):
        unseen.append(f"{number}. {names[seat]}: {game.action_name(move)}")
        if before != after or number == len(replay.moves):
            told = game.guide().narrate(before, after, names, move)
            scenes.append((after, ["; ".join(unseen), *told]))
            unseen = []
    if replay.forfeit is not None:
        scenes.append((views[-1], [f"{names[replay.forfeit]} forfeits"]))
    left_out = len(scenes) - MOST_BOARDS
    if left_out > 0:
        del scenes[MOST_BOARDS // 2 : -MOST_BOARDS // 2]
    result = "Shared" if isinstance(winner := replay.winner, str) else f"Won by {names[winner]}"
    seated = (name if name == f"player_{seat}" else f"{name} (player_{seat})" for seat, name in enumerate(names))
    heading = f"{' against '.join(seated)}. {result}, in {len(replay.moves)} moves."
    heading += f" {left_out} boards in the middle are left out." * (left_out > 0)
    return f"<p>{escape(heading)}</p>{cards((board(game, view, STRIP_WIDTH), lines) for view, lines in scenes)}"


def cards(boards: Iterable[tuple[str, Sequence[str]]]) -> str:
    """Boards side by side, each above its lines of text."""
    return f'<div style="display: flex; gap: 12px; overflow-x: auto">{"".join(starmap(_card, boards))}</div>'


def _card(picture: str, lines: Sequence[str]) -> str:
    heading, *rest = map(escape, lines)
    caption = "<br>".join([f"<b>{heading}</b>", *rest])
    return f'<div style="flex: 0 0 {STRIP_WIDTH}px">{picture}<div style="font-size: 0.9em">{caption}</div></div>'
