"""Sorts under one set of rule options: its parts, gathered for `duel_core`."""

from collections.abc import Mapping, Sequence
from string import ascii_lowercase
from typing import Any

import numpy as np

from duel_core import inputs
from duel_core.game import Functions, Game
from duel_core.jit import Record
from duel_core.lesson import Guide
from duel_core.solution import Solution
from sorts_env import observation, positions, rules, rungs, text, view
from sorts_env.guide import SortsGuide
from sorts_env.view import DARK, GONE, SortsView

MAX_SOLVED_PAIRS = 9
MAX_SOLVED_DECISIONS = 30_000_000


class Sorts(Game):
    name = "sorts"
    version = 0
    functions = Functions(
        deal=rules.deal,
        play=rules.play,
        allowed=observation.allowed,
        decode=observation.decode,
        observe=observation.observe,
        rung=rungs.choices,
        margin=rules.margin,
    )
    state_dtype = rules.STATE
    book = rungs.EMPTY_BOOK
    rungs = rungs.RUNGS
    rewards = ("outcome", "margin")
    secret_option = "deal"

    def __init__(self, worths: Sequence[int] | str = range(1, 9), bookkeeping: bool = True, idle: str = "once") -> None:
        given = inputs.items(worths, "worths")
        if not 2 <= len(given) <= rules.MAX_PAIRS:
            raise ValueError(f"worths must name from 2 to {rules.MAX_PAIRS} pairs, not {len(given)}")
        self.worths = [inputs.whole_number(worth, "a worth", 1, rules.MAX_WORTH) for worth in given]
        self.pairs = len(self.worths)
        self.letters = ascii_lowercase[: self.pairs]
        bookkeeping, idle = inputs.flag(bookkeeping, "bookkeeping"), inputs.one_of(idle, rules.IDLE_RULES, "idle rule")
        self.options = {"worths": self.worths, "bookkeeping": bookkeeping, "idle": idle}
        padded = self.worths + [0] * (rules.MAX_PAIRS - self.pairs)
        record = (self.pairs, sum(self.worths), rules.IDLE_RULES.index(idle), bookkeeping, padded)
        self.rules = np.array([record], rules.RULES)
        self.encodings = observation.encodings(self.pairs)
        self.longest = 12 * self.pairs + 4  # a letter's standing rises three times, each time after an idle turn
        self._opening = self.pose(SortsView(DARK * 2 * self.pairs, None, False, "", (0, 0), 0, False).to_dict())

    def opening(self) -> np.ndarray:
        return self._opening.copy()

    def pose(self, data: Mapping[str, Any]) -> np.ndarray:
        state = view.to_state(data, self.worths)
        if state[0]["board"]["after_idle"] and self.options["idle"] == "never":
            raise ValueError("after_idle is true, but the rule idle='never' allows no idle turn")
        return state

    def view(self, board: Record, seat: int | None, secret: int) -> SortsView:
        return view.from_board(board, self.pairs)

    def secrets(self, state: np.ndarray) -> str:
        return "".join(self.letters[letter] for letter in state[0]["deal"][: 2 * self.pairs])

    def fix_secrets(self, state: np.ndarray, secrets: Any) -> None:
        deal = view.spelled(secrets, "a deal", self.letters, 2 * self.pairs)
        if sorted(deal) != sorted(2 * self.letters):
            raise ValueError(f"a deal must hold each of {self.letters!r} twice, which {deal!r} does not")
        shown = self.view(state[0]["board"], None, 0)
        for place, (letter, face) in enumerate(zip(deal, shown.case, strict=True)):
            if (face == GONE) != (letter in shown.claimed) or face not in (DARK, GONE, letter):
                raise ValueError(f"the deal has {letter!r} at place {place}, which contradicts the view's {face!r}")
        state[0]["deal"][: len(deal)] = [self.letters.index(letter) for letter in deal]

    def text(self, view: SortsView) -> str:
        return text.draw(view)

    def picture(self, view: SortsView) -> np.ndarray:
        from sorts_env import picture

        return picture.draw(self, view)

    def frames(self, view: SortsView, before: SortsView | None = None, move: int | None = None) -> list[np.ndarray]:
        from sorts_env import picture

        return picture.frames(self, view, before, move)

    def narrate(
        self, before: SortsView, after: SortsView, names: tuple[str, str], move: int | None = None
    ) -> list[str]:
        return text.narrate(self, before, after, names, move)

    def guide(self) -> Guide:
        return SortsGuide(self)

    def parse_move(self, typed: str) -> int:
        return text.parse_move(self, typed)

    def action_name(self, action: int, encoding: str | None = None) -> str:
        if self.encoding(encoding).name == "case":
            return str(action)
        return "a dark sort" if action == self.pairs else f"marked {self.letters[action]}"

    def points(self, boards: np.ndarray) -> np.ndarray:
        return boards["sticks"]

    def random_position(self, rng: np.random.Generator) -> dict[str, Any]:
        standings = rng.choice(4, self.pairs, p=rng.dirichlet([2.0] * 4))
        standings[rng.integers(self.pairs)] %= 3
        faces, claimed, sticks = "", "", [0, 0]
        for letter, worth, standing in zip(self.letters, self.worths, standings, strict=True):
            faces += (2 * DARK, letter + DARK, 2 * letter, 2 * GONE)[standing]
            if standing == 3:
                claimed += letter
                sticks[rng.integers(2)] += worth
        case = "".join(rng.permutation(list(faces)))
        return SortsView(case, None, False, claimed, (sticks[0], sticks[1]), int(rng.integers(2)), False).to_dict()

    def why_unsolvable(self) -> str | None:
        if self.pairs > MAX_SOLVED_PAIRS:
            return f"the solver's limit is {MAX_SOLVED_PAIRS} pairs, and these rules have {self.pairs}"
        if (decisions := positions.count_decisions(self.worths)) > MAX_SOLVED_DECISIONS:
            return f"the solver's limit is {MAX_SOLVED_DECISIONS:,} decisions, and these worths give {decisions:,}"
        return None

    def _solve(self, reward: str) -> Solution:
        from sorts_env.solver import SortsSolution

        return SortsSolution(self, reward)
