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
MOST_BOARDS = 100  # a longer replay shows only its first and last moves


class Picture(np.ndarray):
    """An array of bytes, of the shape (height, width, 3), that a notebook shows as an image."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)  # what is computed from a picture is a plain array

    def _repr_html_(self) -> str | None:
        if self.ndim != 3 or self.shape[2] != 3 or not self.size or self.dtype != np.uint8:  # as in a slice of one
            return None
        return f'<img src="{data_uri(self)}" alt="A picture of a position">'


def data_uri(picture: np.ndarray) -> str:
    """A picture as a PNG of 256 colours, in a URI that an `img` tag can hold."""
    from PIL import Image  # which an env that draws nothing never loads

    file = io.BytesIO()
    Image.fromarray(picture).quantize(256, Image.Quantize.FASTOCTREE).save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def board(game: "Game", view: Any, width: int = BOARD_WIDTH) -> str:
    """The HTML of a view's picture or, in a game that has none, of its text."""
    text = escape(game.text(view))
    if not game.has_pictures:
        return f'<pre style="white-space: pre-wrap">{text}</pre>'
    return f'<img src="{data_uri(game.picture(view))}" alt="{text}" width="{width}">'


def strip(replay: "Replay") -> str:
    """The HTML of a replay: a heading, and its boards in a row that scrolls."""
    first, second = replay.players
    names = (f"{first} 0", f"{second} 1") if first == second else (first, second)
    seated = [name if name == f"player_{seat}" else f"{name} (player_{seat})" for seat, name in enumerate(names)]
    winner = replay.winner
    result = "Shared" if isinstance(winner, str) else f"Won by {names[winner]}"
    heading = f"{' against '.join(seated)}. {result}, in {len(replay.moves)} moves."
    scenes = _scenes(replay, names)
    if len(scenes) > MOST_BOARDS:
        heading += f" {len(scenes) - MOST_BOARDS} boards in the middle are left out."
        del scenes[MOST_BOARDS // 2 : -MOST_BOARDS // 2]
    return f"<p>{escape(heading)}</p>{cards((board(replay.game, view, STRIP_WIDTH), lines) for view, lines in scenes)}"


def _scenes(replay: "Replay", names: tuple[str, str]) -> list[tuple[Any, list[str]]]:
    """Each view of a replay that differs from the last, with a caption: the moves that led to it, and their story."""
    game = replay.game
    views = replay.views()
    scenes = [(views[0], ["The start"])]
    hidden_moves = []
    for number, (seat, move) in enumerate(replay.moves, 1):
        before, after = views[number - 1], views[number]
        hidden_moves.append(f"{number}. {names[seat]}: {game.action_name(move)}")
        if before != after or number == len(replay.moves):
            scenes.append((after, ["; ".join(hidden_moves), *game.guide().narrate(before, after, names, move)]))
            hidden_moves = []
    if replay.forfeit is not None:
        scenes.append((views[-1], [f"{names[replay.forfeit]} forfeits"]))
    return scenes


def cards(boards: Iterable[tuple[str, Sequence[str]]]) -> str:
    """The HTML of boards side by side, each above its lines of text."""
    return f'<div style="display: flex; gap: 12px; overflow-x: auto">{"".join(starmap(_card, boards))}</div>'


def _card(picture: str, lines: Sequence[str]) -> str:
    heading, *rest = map(escape, lines)
    caption = "<br>".join([f"<b>{heading}</b>", *rest])
    return f'<div style="flex: 0 0 {STRIP_WIDTH}px">{picture}<div style="font-size: 0.9em">{caption}</div></div>'
