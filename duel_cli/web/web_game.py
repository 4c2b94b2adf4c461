"""A person's game or lesson on the page. Until it is over, all that is sent comes from that person's own view."""

import logging
from typing import Any

import numpy as np

from agents.reports.review import review, to_review
from duel_cli import coach
from duel_cli.live_game import LiveGame, Players
from duel_cli.web.scenes import describe, scenery
from duel_core import Agent, Game, InputError, View
from duel_core.display.guide import Guide, Lesson
from duel_core.io import inputs
from duel_core.registry import name_of


class MovedOnError(InputError):
    """A request comes from a page that has not seen the latest moves."""


class WebGame(LiveGame):
    """A game between a person and an agent, with the `frames` that the page shows of it so far."""

    def __init__(
        self, game: Game, players: Players, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> None:
        super().__init__(game, players, seed, options)
        (self.seat,) = self.people
        self.scenery = scenery(game)
        self._own = self.batch.view(0, self.seat)  # the person's latest view
        welcome = self._taking_over() if options else self.guide.welcome(self.seat)
        self.frames = [{**self.scenery.scene(self._own, self.names), "told": [welcome]}]
        self.has_hints = coach.has_hints(game, self._own)
        self.own_moves = 0  # the person's, in a whole game
        self.failure: str | None = None  # set while the rival is to move, and failed to when last asked

    def _taking_over(self) -> str:
        """The welcome to a game that goes on from a replay's position."""
        name = self.guide.seats[self.seat]
        if self.guide.seats == Guide.seats:
            name = f"the {name.lower()}"
        return f"You take over here, as {name}."

    def _narrate(self, before: View, *notes: str) -> None:
        super()._narrate(before, *notes)
        last = self._own
        self._own = self.batch.view(0, self.seat)
        move = self.batch.moves(0)[-1][1]
        frames = self.scenery.frames(last, self._own, self.names, move, self.told[len(notes) :])
        frames[0]["told"][:0] = notes
        self.frames += frames

    @property
    def asking(self) -> bool:
        """Whether the game waits for the person's move."""
        return self.mover == self.seat

    def check(self, seen: int) -> None:
        """Refuses a page that has seen so many frames, unless it shows a position in which the person is to move."""
        if seen != len(self.frames):
            raise MovedOnError("The game has moved on since this page last heard of it. This is the position now.")
        if not self.asking:
            raise InputError("There is no move to make.")

    def play(self, move: int) -> None:
        """Make the person's move, and then the rival's."""
        self.make(self.seat, move)
        self.own_moves += 1
        self.let_agents_move()

    def let_agents_move(self) -> None:
        """Let the rival move. If it raises, the game stays at its turn, and the error's text is never sent."""
        self.failure = None
        try:
            super().let_agents_move()
        except Exception:
            rival = self.names[1 - self.seat]
            logging.getLogger(__name__).exception("%s failed on its turn", rival)
            self.failure = f"{rival} failed on its turn. The terminal that runs duel web shows how."

    def progress(self) -> str:
        return self.scenery.progress(self._own, self.seat, self.own_moves)

    def hint(self) -> coach.Hint:
        return coach.hint(self.game, self._own, self.seat)

    def to_dict(self) -> dict[str, Any]:
        over = self.mover is None
        return {
            "game": describe(self.game),
            "names": self.names,
            "seat": self.seat,
            "frames": self.frames,
            "prompt": self.guide.move_noun(self._own) if self.asking else None,
            "moves": self.scenery.moves(self._own, self.seat, self.legal(self.seat)) if self.asking else [],
            "hints": self.has_hints,
            "failure": self.failure,
            "winner": self.replay().winner if over else None,
        }

    def look_back(self) -> dict[str, Any]:
        """The cost of each of the person's moves, and the costliest in words. Raises `InputError` before the end."""
        replay = to_review(self.replay())
        turns = review(replay)
        if reason := coach.why_ungraded(replay.game):
            return {"heading": reason, "number": None, "verdict": "", "moves": []}
        actions = np.arange(self.game.encoding().actions)
        moves = []
        for number, turn in enumerate(turns, 1):
            if turn.seat == self.seat:
                (played,) = self.scenery.moves(turn.before, self.seat, actions == turn.move)
                scene = self.scenery.scene(turn.before, self.names)
                wind = coach.wind_of(turn.before)
                moves.append({"number": number, "wind": wind, "cost": turn.cost, **played, "scene": scene})
        return {**vars(coach.look_back(self.game, turns, self.seat)), "moves": moves}


class WebLesson(WebGame):
    """One of a game's lessons. Those that pose a position use the game's default rules, and end after one move."""

    def __init__(self, game: Game, number: int, seed: int | None = None) -> None:
        lessons = game.lessons()
        if not lessons:
            raise InputError(f"{game.name} has no lessons")
        self.course = name_of(game)
        self.count = len(lessons)
        self.number = inputs.whole_number(number, "the lesson", 1, self.count)
        self.lesson: Lesson = lessons[self.number - 1]
        self.answered = False
        if self.lesson.rival:
            super().__init__(game, (None, Agent(self.lesson.rival)), seed)
        else:
            usual = type(game)()
            super().__init__(usual, coach.LESSON_PLAYERS, 0, coach.lesson_options(usual, self.lesson))
            self.frames[0]["told"] = []
            self.has_hints = True

    @property
    def asking(self) -> bool:
        return super().asking and not self.answered

    def let_agents_move(self) -> None:
        if self.lesson.rival:
            super().let_agents_move()

    def play(self, move: int) -> None:
        if self.lesson.rival:
            super().play(move)
        elif refusal := coach.try_lesson(self, self.lesson, move):
            raise InputError(refusal)
        else:
            self.answered = True

    def hint(self) -> coach.Hint:
        return super().hint() if self.lesson.rival else coach.lesson_hint(self.game, self.lesson)

    def to_dict(self) -> dict[str, Any]:
        lesson = self.lesson
        about = {"course": self.course, "number": self.number, "count": self.count, "posed": not lesson.rival}
        about["stronger"] = coach.next_rung(self.game, lesson)
        return {
            **super().to_dict(),
            "lesson": {**about, "title": lesson.title, "text": lesson.text, "moral": lesson.moral},
        }
