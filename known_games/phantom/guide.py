"""The phantom games in words, with a board of text."""

from typing import TYPE_CHECKING, Any

from duel_core.display.guide import Guide

if TYPE_CHECKING:
    from known_games.phantom.game import Phantom, PhantomView

MARKS = ("X", "O")


class PhantomGuide(Guide):
    game: "Phantom"
    seats = MARKS
    typing = "Type the number of a cell."
    goal: str
    slant = 0  # the spaces by which each row lies further right than the one above

    def rules(self) -> str:
        cost = "your turn is lost" if self.game.abrupt else "you try again"
        return (
            f"X and O take turns to place a stone, and X begins. {self.goal}\n\n"
            "You cannot see your rival's stones, nor which cells your rival tries. "
            f"If you try a cell that holds such a stone, you find it, and {cost}."
        )

    def welcome(self, seat: int) -> str:
        return f"You are {MARKS[seat]}."

    def text(self, view: "PhantomView") -> str:
        if view.winner is None:
            state = f"{MARKS[view.mover or 0]} to move"
        else:
            state = "A draw" if isinstance(view.winner, str) else f"{MARKS[view.winner]} has won"
        lines = self._grid(view)
        if view.seat is not None:
            tries = [f"{cell} (taken)" if cell in view.found else str(cell) for cell in view.tries]
            lines.append(f"{MARKS[view.seat]} has tried: {', '.join(tries) or 'nothing'}")
        return "\n".join([*lines, state])

    def _grid(self, view: "PhantomView") -> list[str]:
        """Each cell shows a stone that is known to be there, or else its number."""
        marks = {}
        if view.seat is not None:
            marks = {cell: MARKS[view.seat ^ (cell in view.found)] for cell in view.tries}
        for seat, stones in enumerate(view.stones or ()):
            marks |= dict.fromkeys(stones, MARKS[seat])
        lines = []
        for row in range(self.game.rows):
            cells = range(row * self.game.columns, (row + 1) * self.game.columns)
            lines.append(" " * self.slant * row + "   ".join(marks.get(cell, str(cell)) for cell in cells))
        return lines

    def narrate(self, before: Any, after: Any, names: tuple[str, str], move: int | None = None) -> list[str]:
        """A replay tells of each try. A game in play tells only its result: even the number of tries is hidden."""
        lines = []
        if before.stones is not None and move is not None:
            if before.stones != after.stones:
                lines.append(f"{names[before.mover]} placed a stone on {move}.")
            else:
                cost = "lost the turn" if self.game.abrupt else "must try again"
                lines.append(f"{names[before.mover]} found a stone on {move}, and {cost}.")
        if after.winner is not None:
            lines.append("The game is a draw." if after.winner == "shared" else f"{names[after.winner]} won.")
        return lines

    def why_illegal(self, view: Any, move: int) -> str:
        return f"You have tried cell {move} already."


class TicTacToeGuide(PhantomGuide):
    goal = "Three stones in a row, a column or a diagonal win. A full board without them is a draw."


class HexGuide(PhantomGuide):
    goal = (
        "X wins by a chain of stones from the top row to the bottom row, and O by one from the left edge to the right. "
        "A cell touches the two beside it, and the nearest two in the rows above and below."
    )
    slant = 2
