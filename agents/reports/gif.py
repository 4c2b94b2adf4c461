"""A replay as an animated GIF, with a caption under each picture."""

import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from agents.reports import commentary
from agents.reports.review import review
from duel_core import InputError
from duel_core.display.canvas import MARGIN, MUTED, PANEL, PAPER, Canvas, text_width
from duel_core.engine.replay import Replay
from duel_core.io import files, inputs

PACE = 0.8  # seconds a frame
MAX_PIXELS = 10**9  # over all frames, as Pillow holds a byte for each until it has them all
_CAPTION = 64  # its height
_FIRST_HOLD, _LAST_HOLD = 2, 4  # in frames


def write_gif(replay: Replay, path: str | Path, pace: float = PACE) -> None:
    """Write a game as a looping GIF, with a captioned frame for each flip or step.

    Args:
        replay: The game.
        path: The file to write.
        pace: The seconds for which a frame shows.
    """
    if not isinstance(pace, int | float) or not 0.02 <= pace <= 60:
        raise InputError(f"pace must be from 0.02 to 60 seconds, not {inputs.shown(pace)}")
    if Path(path).suffix.lower() not in (".gif", ""):
        raise InputError(f"a GIF's name must end in .gif, not {Path(path).suffix}")
    # One palette serves all frames, so that each need store only what changed. They wait for it compressed.
    packed, usage, seating = [], Counter[tuple[int, ...]](), commentary.seating(replay)
    with files.atomic(path) as file:
        for picture, caption in _scenes(replay):
            frame = Image.fromarray(np.vstack([picture, _caption(picture.shape[1], caption, seating)]))
            counts: list = frame.getcolors(frame.width * frame.height) or []
            usage |= Counter({colour: count for count, colour in counts})
            packed.append(zlib.compress(frame.tobytes(), 1))
        palette = Image.new("P", (1, 1))
        palette.putpalette([part for colour, _ in usage.most_common(255) for part in colour])
        unpacked = (Image.frombytes("RGB", frame.size, zlib.decompress(data)) for data in packed)
        frames = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in unpacked)
        holds = [_FIRST_HOLD, *[1] * (len(packed) - 2), _LAST_HOLD]
        durations = [10 * round(100 * pace * hold) for hold in holds]
        next(frames).save(file, "GIF", save_all=True, append_images=frames, duration=durations, loop=0)


def _scenes(replay: Replay) -> Iterator[tuple[np.ndarray, str]]:
    """Each frame with its line of narration. A move that a spectator cannot see has no frame."""
    game, views, names = replay.game, replay.views(), commentary.names(replay)
    turns = [turn for turn in review(replay, costs=False) if turn.before != turn.after]
    told = [game.guide().narrate(turn.before, turn.after, names, turn.move) for turn in turns]
    start = game.picture(views[0])
    height, width, _ = start.shape
    if (pixels := (sum(map(len, told)) + len(turns)) * (height + _CAPTION) * width) > MAX_PIXELS:
        raise InputError(f"this GIF would have about {pixels:,} pixels in all, and the limit is {MAX_PIXELS:,}")
    yield start, "The start."
    for turn, lines in zip(turns, told, strict=True):
        *steps, last = game.frames(turn.after, turn.before, turn.move)
        yield from zip(steps, lines + [""] * len(steps), strict=False)
        yield from ((last, line) for line in lines[len(steps) :] or lines[-1:] or [""])
    for line in commentary.forfeit(replay):
        yield game.picture(views[-1]), line


def _caption(width: int, line: str, seating: str) -> np.ndarray:
    canvas = Canvas(width, _CAPTION, PANEL)
    for text, y, size, colour in ((line, 22, 17, PAPER), (seating, 46, 13, MUTED)):
        text = _plain(text)
        fit = min(size, int(size * (width - 2 * MARGIN) / max(1, text_width(text, size))))
        canvas.text(MARGIN, y, text, max(fit, 9), colour, "l")
    return canvas.pixels()


def _plain(text: str) -> str:
    """The text in ASCII, which is all that Pillow's own font is sure to have. Accents go, and other letters are `?`."""
    letters = (char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return "".join(letters).encode("ascii", "replace").decode()
