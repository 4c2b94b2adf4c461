"""One game in the terminal, with a person in one seat or in both.

Everything on the screen is made from the spectator's view or a person's own, so no rival's secret can reach it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from agents.reports.review import review, to_review
from duel_cli import coach
from duel_cli.live_game import ONLY, LiveGame, Players
from duel_cli.terminal.console import Terminal
from duel_core import Agent, Game, InputError, View
from duel_core.compiled.functions import no_secret
from duel_core.engine.game_batch import GameBatch
from duel_core.engine.player import Player
from duel_core.engine.replay import Replay

HINT = ("hint", "h")
HELP = ("help", "?", "rules")
COMMANDS = "You can also type hint, help (for the rules), board or quit."
COMMANDS_WITHOUT_HINT = "You can also type help (for the rules), board or quit."


def _rehearse(game: Game) -> None:
    """Make a move in a game of no account, so that no compilation holds up a real one."""
    batch = GameBatch(game, 1, record=True)
    seat = np.array([0])
    batch.begin()
    batch.observe(ONLY, seat, game.encoding())
    Player(Agent(game.rungs[0]), batch).play(ONLY, seat)


class HumanGame(LiveGame):
    def __init__(
        self,
        game: Game,
        players: Players,
        terminal: Terminal,
        seed: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        with terminal.busy("Compiling the game. The first time, this takes a few seconds."):
            _rehearse(game)
        super().__init__(game, players, seed, options)
        self.terminal = terminal
        self.unseen = len(self.people) == 2 and game.functions.secret is not no_secret  # whether typing is hidden
        self.commands = COMMANDS if coach.has_hints(game, self.view) else COMMANDS_WITHOUT_HINT
        self._drawn: View | None = None

    def run(self) -> Replay:
        """Play to the end. Raises `Leave` if a person leaves first."""
        last = None
        while (seat := self.mover) is not None:
            if seat != last and not self.unseen:
                self.terminal.write()
            last = seat
            if seat in self.people:
                self.make(seat, self.ask(seat))
            else:
                self.let_move(seat)
        self.draw()
        return self.replay()

    def draw(self, seat: int | None = None) -> None:
        """Draw the board. Two people share the screen, so it shows a secret of theirs only if `seat` asks for it."""
        self._drawn = self._shown(None)
        self.terminal.draw(self.guide.board(self._shown(seat), self.names))

    def _shown(self, seat: int | None) -> View:
        return self.batch.view(0, self.people[0] if len(self.people) == 1 else seat)

    def _narrate(self, before: View, *notes: str) -> None:
        super()._narrate(before, *notes)
        for line in self.told:
            self.terminal.say(line)

    def ask(self, seat: int, hint: Callable[[], str] | None = None) -> int:
        """Return a person's legal move, however many tries it takes. Their commands are answered on the way."""
        view = self.view
        say = self.terminal.say
        if self._shown(None) != self._drawn:
            self.draw()
        whose = "Your" if len(self.people) == 1 else f"{self.names[seat]}, your"
        ending = " (unseen): " if self.unseen else ": "
        prompt = f"{whose} {self.guide.move_noun(view)}{ending}"
        while True:
            typed = self.terminal.ask(prompt, unseen=self.unseen)
            word = typed.lower()
            if word in HINT:
                say(hint() if hint else self.hint(seat))
            elif word in HELP:
                say(f"\n{self.guide.rules()}\n\n{self.guide.typing} {self.commands}")
                self.draw()
            elif word == "board":
                self.draw(seat)
            elif not typed:
                say(f"{self.guide.typing} {self.commands}")
            else:
                try:
                    return self.read_move(seat, typed)
                except InputError as error:
                    say(str(error))

    def solve(self) -> None:
        """Solve the game behind a spinner, if it can be solved."""
        game = coach.to_solve(self.game, self.view)
        if game.why_unsolvable() is None:
            with self.terminal.busy("Working out perfect play. The first time, this takes a while."):
                game.solve()

    def hint(self, seat: int) -> str:
        self.solve()
        return coach.hint(self.game, self.batch.view(0, seat), seat).text

    def look_back(self, replay: Replay) -> None:
        """Show each person's costliest move, and then the result again, as it may have scrolled away."""
        say = self.terminal.say
        replay = to_review(replay)
        if reason := coach.why_ungraded(replay.game):
            say(reason)
            return
        self.solve()
        turns = review(replay)
        for seat in self.people:
            back = coach.look_back(self.game, turns, seat, "your" if len(self.people) == 1 else f"{self.names[seat]}'s")
            if back.number is None:
                say(back.heading)
                continue
            say(f"\n{back.heading}, in this position:")
            self.terminal.draw(self.guide.board(turns[back.number - 1].before, self.names))
            say(f"{back.verdict}\n")
        if any(turn.cost for turn in turns if turn.seat in self.people):
            say("".join(self.told[-1:]))
