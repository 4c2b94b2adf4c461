"""Finding the move in a language model's reply. The game's `parse_move` says what a move looks like.

The answer is the `move` of the JSON object with which a reply ends, or else the marked move with which it ends: in
brackets, in a box or answer tags, after a label, or alone on its line. Earlier text is never read, and a last line that
marks two different moves is unreadable.
"""

import json
import re
import unicodedata
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duel_core.game import Game

_THINK = r"(?:think|thinking|thought|reasoning|scratchpad)"
_THOUGHTS = re.compile(rf"\A.*(?:[<\[]/{_THINK}[>\]]|<\|channel\|>final)", re.I | re.S)  # a prompt may hold the opening
_OPEN_THOUGHT = re.compile(rf"[<\[]{_THINK}[>\]]|<\|channel\|>", re.I)
# A reply that was cut short ends within JSON, within brackets, or at the number of a list's next item.
_CUT_SHORT = re.compile(r'(?:\{\s*"[^{}]*|\[[^\[\]\n]*|\n[ *]*\d+[.)]\**|\n\d+\. .*\n\d+)\Z')
_TOKENS = re.compile(r"<\|\w+\|>|</?s>|```(?:json)?|[\ufeff\u200b]")
_LATEX = re.compile(r"\\(?:text|math)[a-z]*\{([^{}]*)\}|\\[ ,;!\[\]()]|\$", re.I)
_BOXES = re.compile(r"\\boxed\{+([^{}]*)\}+", re.I), re.compile(r"<(?:answer|move|action)>([^<]*)</\w+>", re.I)
_MARKS = (
    re.compile(r"\[([^\[\]]*)\]+"),
    re.compile(r"\b(?:answer|move|action|choice)[*_ ]*(?::|is\b:?)([^.!;:]*)", re.I),
    re.compile(r"^(?! *[-*•] )(.+)"),  # alone, but not as an item of a list
)
_DECORATION = " \t*_`\"'“”‘’.!"  # noqa: RUF001


def read_move(game: "Game", reply: str) -> int | None:
    """The move that a reply gives, legal or not. None if it gives none."""
    text = _THOUGHTS.sub("", unicodedata.normalize("NFKC", reply)).strip()
    if _OPEN_THOUGHT.search(text):
        return None
    if re.fullmatch(r"\[[^\[\]]*\]", text):  # as TextArena's ActionFormattingWrapper leaves a whole reply
        text = text[1:-1]
    text = _TOKENS.sub("\n", text).strip()
    for start in re.finditer(r'\{\s*"', text):
        with suppress(ValueError, RecursionError):
            return _parse(game, str(json.loads(text[start.start() :]).get("move")))
    return _marked_move(game, text)


def _marked_move(game: "Game", text: str) -> int | None:
    """The marked move with which a text ends, unless the text was cut short or its last line marks another too."""
    text = _LATEX.sub(lambda match: f" {match[1] or ''} ", text)
    for box in _BOXES:
        text = box.sub(lambda match: f"[{' '.join(match[1].split())}]", text)
    text = text.strip()
    if _CUT_SHORT.search(text):
        return None
    line = text.rpartition("\n")[2].rstrip(_DECORATION)
    marked = [(_parse(game, match[1]), match.end()) for mark in _MARKS for match in mark.finditer(line)]
    if len({move for move, _ in marked} - {None}) > 1:
        return None
    return next((move for move, end in marked if move is not None and end == len(line)), None)


def refused_cost(game: "Game") -> float:
    """What an unreadable or illegal reply costs. A legal move costs at most twice the largest payoff."""
    return 3.0 * game.largest_payoff


def _parse(game: "Game", words: str) -> int | None:
    """The move that these words name, as they are or without their decoration; or None."""
    bare = re.sub(r"[*`\[\]]", " ", words).lstrip(f"{_DECORATION}<(").rstrip(f"{_DECORATION}>)")
    for spelling in (words, bare):
        with suppress(ValueError):
            return game.parse_move(spelling.strip())
    return None
