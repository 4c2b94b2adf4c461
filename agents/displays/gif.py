"""A replay as an animated GIF, with a caption under each picture."""

import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from agents.displays import commentary
from agents.reports.review import review
from duel_core import InputError
from duel_core.display.canvas import MARGIN, MUTED, PANEL, PAPER, Canvas, text_width
from duel_core.engine.replay import Replay
from duel_core.io import files, inputs

PACE = 0.8  # seconds a frame
MAX_PIXELS = 10**9  # over all frames, as Pillow holds a byte for each until it has them all
_CAPTION_HEIGHT = 64
_FIRST_HOLD, _LAST_HOLD = 2, 4  # the first and the last picture show for so many frames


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
    if not replay.game.has_pictures:
        raise InputError(f"{replay.game.name} has no pictures to make a GIF of")
    seating = commentary.seating(replay)
    with files.atomic(path) as file:
        count, frames = _in_one_palette(_captioned(picture, line, seating) for picture, line in _scenes(replay))
        holds = [_FIRST_HOLD, *[1] * (count - 2), _LAST_HOLD]
        milliseconds = [10 * round(100 * pace * hold) for hold in holds]  # a GIF counts hundredths of a second
        next(frames).save(file, "GIF", save_all=True, append_images=frames, duration=milliseconds, loop=0)


def _in_one_palette(frames: Iterator[Image.Image]) -> tuple[int, Iterator[Image.Image]]:
    """Return the number of frames, and the frames in their 255 commonest colours.

    With one palette, each frame of a GIF need store only what changed. The frames wait for it compressed.
    """
    compressed = []
    pixel_counts = Counter[tuple[int, ...]]()
    for frame in frames:
        colours: list = frame.getcolors(frame.width * frame.height) or []
        pixel_counts |= Counter({colour: count for count, colour in colours})  # the most in any one frame
        compressed.append((frame.size, zlib.compress(frame.tobytes(), 1)))
    palette = Image.new("P", (1, 1))
    palette.putpalette([channel for colour, _ in pixel_counts.most_common(255) for channel in colour])
    restored = (Image.frombytes("RGB", size, zlib.decompress(data)) for size, data in compressed)
    return len(compressed), (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in restored)


def _scenes(replay: Replay) -> Iterator[tuple[np.ndarray, str]]:
    """Yield each picture with its line of narration. A move that a spectator cannot see has no picture."""
    game = replay.game
    views = replay.views()
    names = commentary.names(replay)
    turns = [turn for turn in review(replay, costs=False) if turn.before != turn.after]
    narrations = [game.guide().narrate(turn.before, turn.after, names, turn.move) for turn in turns]
    opening = game.picture(views[0])
    height, width, _ = opening.shape
    pixels = (sum(map(len, narrations)) + len(turns)) * (height + _CAPTION_HEIGHT) * width
    if pixels > MAX_PIXELS:
        raise InputError(f"this GIF would have about {pixels:,} pixels in all, and the limit is {MAX_PIXELS:,}")
    yield opening, "The start."
    for turn, lines in zip(turns, narrations, strict=True):
        *steps, last = game.frames(turn.after, turn.before, turn.move)
        for index, picture in enumerate(steps):
            yield picture, lines[index] if index < len(lines) else ""
        # The move's last picture shows once for each line that is left, or else under the last line again.
        for line in lines[len(steps) :] or lines[-1:] or [""]:
            yield last, line
    for line in commentary.forfeit(replay):
        yield game.picture(views[-1]), line


def _captioned(picture: np.ndarray, line: str, seating: str) -> Image.Image:
    """Return a picture above a line of narration and the players' names, each in a font small enough to fit."""
    width = picture.shape[1]
    canvas = Canvas(width, _CAPTION_HEIGHT, PANEL)
    for text, y, size, colour in ((_ascii(line), 22, 17, PAPER), (_ascii(seating), 46, 13, MUTED)):
        fitting_size = int(size * (width - 2 * MARGIN) / max(1, text_width(text, size)))
        canvas.text(MARGIN, y, text, max(9, min(size, fitting_size)), colour, "l")
    return Image.fromarray(np.vstack([picture, canvas.pixels()]))


def _ascii(text: str) -> str:
    """Return the text in ASCII, all that Pillow's font is sure to have. Accents go, and other letters become `?`."""
    letters = (char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return "".join(letters).encode("ascii", "replace").decode()
