"""Sorts as a tree: chance gives a dark sort its letter when it is turned."""

from collections import Counter

from duel_core.chance import Chance
from duel_core.compiled.jit import Record
from sorts_env.game import Sorts
from sorts_env.view import DARK, GONE, SortsView


class SortsChance(Chance):
    kind = Sorts
    game: Sorts

    def names(self) -> str:
        return self.game.letters

    def _unseen(self, view: SortsView) -> Counter[str]:
        """How many sorts of each letter are still dark."""
        return Counter(2 * self.game.letters) - Counter(view.case + 2 * view.claimed)

    def odds(self, board: Record, move: int | None) -> list[tuple[int, float]]:
        if move is None or not int(board["dark"]) >> move & 1:
            return []
        unseen = self._unseen(self.game.view(board, None, 0))
        return [(self.game.letters.index(letter), count / unseen.total()) for letter, count in unseen.items()]

    def settle(self, state: Record, move: int | None, outcome: int) -> None:
        state["deal"][move] = outcome

    def guesses(self, board: Record, later: Record, encoding: str) -> list[tuple[int, ...]]:
        now = self.game.view(board, None, 0)
        then = self.game.view(later, None, 0)
        if set(now.claimed) - set(then.claimed) or self._unseen(then) - self._unseen(now):
            return []  # the later board cannot follow from this one
        if encoding == "letters":
            return [(action,) for action in reversed(range(self.game.pairs + 1))]
        claimed, shown, marked = [], [], []
        for place, (face, later_face) in enumerate(zip(now.case, then.case, strict=True)):
            if face != DARK and later_face not in (face, GONE):
                return []
            if face not in (DARK, GONE):
                marked.append(place)
            elif face == DARK and later_face == GONE:
                claimed.append(place)
            elif face == DARK and later_face != DARK:
                shown.append(place)
        return [(place,) for place in claimed[:1] + shown + marked]  # one dark sort that was claimed stands for all
