"""Sorts as text."""

import math

from sorts_env.view import SortsView


def columns(places: int) -> int:
    """The width of the case: as near to a square as can be."""
    return math.ceil(math.sqrt(places))


def draw(view: SortsView) -> str:
    """Each place's number and face, with the turned sort in brackets."""
    cells = [f"{place:2}{f'[{face}]' if place == view.turned else f' {face} '}" for place, face in enumerate(view.case)]
    width = columns(len(cells))
    lines = ["  ".join(cells[start : start + width]).rstrip() for start in range(0, len(cells), width)]
    lines.append(f"sticks: player_0 {view.sticks[0]}, player_1 {view.sticks[1]}; claimed: {view.claimed or 'none'}")
    if view.mover is None:
        lines.append("shared" if view.winner == "shared" else f"player_{view.winner} wins")
    else:
        stood = "dark" if view.turned_dark else "marked"
        flip = "first flip" if view.turned is None else f"second flip (the first sort was {stood})"
        lines.append(f"player_{view.mover} to move: {flip}{', after an idle turn' if view.after_idle else ''}")
    return "\n".join(lines)
