"""`duel learn`: taking a person through a game's lessons."""

from duel_cli import coach
from duel_cli.terminal.console import Terminal
from duel_cli.terminal.human import offer_to_save
from duel_cli.terminal.human_game import COMMANDS, HumanGame
from duel_core import Agent, Game, InputError
from duel_core.display.guide import Lesson
from duel_core.io import inputs
from duel_core.registry import command_name, name_of


def teach(game: Game, first: int | str = 1, *, seed: int | None = None, terminal: Terminal | None = None) -> None:
    """Give the lessons from number `first` on. Those that pose a position use the game's default rules."""
    terminal = terminal or Terminal()
    lessons = game.lessons()
    if not lessons:
        raise InputError(f"{game.name} has no lessons")
    first = inputs.whole_number(first, "the lesson", 1, len(lessons))
    seed = None if seed is None else inputs.whole_number(seed, "seed", 0)
    usual = type(game)()
    if game != usual:
        terminal.say(f"The lessons are set in {name_of(usual)}. Only the whole game at the end is {name_of(game)}.")
    for number, lesson in enumerate(lessons[first - 1 :], first):
        passed = False
        with terminal.until_left(f"To go on from here another time: duel learn {command_name(game)} --lesson {number}"):
            if number > first and terminal.interactive:
                terminal.ask(f"Press Enter for lesson {number}. ")
            heading = f"Lesson {number} of {len(lessons)}: {lesson.title}"
            terminal.say(f"\n{heading}\n{'=' * len(heading)}\n{lesson.text}\n")
            if number == first or lesson.rival:
                terminal.say(f"{game.guide().typing} {COMMANDS}")
            if lesson.rival:
                _whole_game(game, Agent(lesson.rival), terminal, seed)
            else:
                _one_move(usual, lesson, terminal)
            terminal.say(f"\n{lesson.moral}\n")
            passed = True
        if not passed:
            return
    if rung := coach.next_rung(game, lessons[-1]):
        terminal.say(f"When you are ready for a stronger rival: duel play {command_name(game)} --against {rung}")


def _one_move(game: Game, lesson: Lesson, terminal: Terminal) -> None:
    """Pose a lesson's position, and ask for a move until the person makes one that the lesson accepts."""
    human_game = HumanGame(game, coach.LESSON_PLAYERS, terminal, 0, coach.lesson_options(game, lesson))
    hint = coach.lesson_hint(game, lesson).text
    while refusal := coach.try_lesson(human_game, lesson, human_game.ask(0, lambda: hint)):
        terminal.say(refusal)
    human_game.draw()


def _whole_game(game: Game, rival: Agent, terminal: Terminal, seed: int | None) -> None:
    human_game = HumanGame(game, (None, rival), terminal, seed)
    replay = human_game.run()
    with terminal.until_left("The look back was cut short."):
        human_game.look_back(replay)
    if terminal.interactive:
        offer_to_save(replay, terminal)
