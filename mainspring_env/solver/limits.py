"""Which rules of Mainspring can be solved, and how drawn floors that are too many to solve are graded one by one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from duel_core.grader import HELD_OUT, OWN, TRAINING, Grader
from duel_core.solution import Solution, Solver
from duel_core.view import View
from mainspring_env import floors
from mainspring_env.floor import VISE
from mainspring_env.view import MainspringView

if TYPE_CHECKING:
    from mainspring_env.game import Mainspring

MAX_SOLVED_SQUARES = 64
MAX_SOLVED_STAGES = 100_000
HELD_OUT_SIZE = (7, 3)  # the width and height of the held-out floors


class MainspringSolver(Solver):
    """Mainspring's solver. A variant of the game is one floor, named by its drawing."""

    game: "Mainspring"
    variants_option = "floors"

    def why_unsolvable(self) -> str | None:
        free = self.game.floors.squares - self.game.floors.vises.sum(axis=1)  # [floor]: its free squares
        if free.max() > MAX_SOLVED_SQUARES:
            return f"the solver's limit is {MAX_SOLVED_SQUARES} free squares, and this floor has {free.max()}"
        stages = 2 * self.game.winds * (free * (free - 1)).sum()
        if stages > MAX_SOLVED_STAGES:
            subject = f"these {len(free):,} floors" if len(free) > 1 else "these rules"
            return (
                f"the solver's limit is {MAX_SOLVED_STAGES:,} matrix games (2 × winds × ways to place the couriers), "
                f"and {subject} have {stages:,}"
            )
        return None

    def solve(self, reward: str) -> Solution:
        from mainspring_env.solver.solution import MainspringSolution

        return MainspringSolution(self.game)

    def variant_names(self) -> Sequence[str]:
        return self.game.floors.drawings

    def splits(self) -> dict[str, Sequence[str]]:
        if not self.game.drawn:
            return {}
        own = self.game.floors.drawings[: floors.SAMPLE]
        size = self.game.floors.width, self.game.floors.height
        held_out = floors.held_out() if size == HELD_OUT_SIZE else ()
        emptiest = min([*own, *held_out], key=lambda drawing: drawing.count(VISE))
        if self._on_floor(emptiest).why_unsolvable():
            return {}
        training = tuple(drawing for drawing in own if not floors.is_held_out(drawing))
        return {OWN: own, TRAINING: training or floors.training()[: floors.SAMPLE], HELD_OUT: held_out}

    def variant_grader(self, name: str) -> Grader:
        from mainspring_env.solver.grader import MainspringGrader

        return MainspringGrader(self._on_floor(name))

    def game_for(self, view: View) -> "Mainspring":
        if isinstance(view, MainspringView) and view.floor is not None and self.why_unsolvable():
            return self._on_floor(view.floor)
        return self.game

    def _on_floor(self, drawing: str) -> "Mainspring":
        """The game under the same rules, with this one floor to draw from."""
        return self.game.create(self.game.options | {"floors": [drawing]})
