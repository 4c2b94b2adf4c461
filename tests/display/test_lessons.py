"""Every lesson is what its text says: the position, the move, the refusals and the squares."""

import re
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from keyboards import Typist, any_game

import agents
from duel_cli.terminal import tutor
from duel_cli.terminal.human_game import HumanGame
from duel_core.engine.game_batch import GameBatch
from mainspring_env import Mainspring, mainspring_v0
from mainspring_env.view import gears_of
from sorts_env import Sorts, sorts_v0

SORTS, MAINSPRING = Sorts(), Mainspring()
GAMES = {"sorts": SORTS, "mainspring": MAINSPRING}
POSED = [pytest.param(game, n, id=f"{name}-{n}") for name, game in GAMES.items() for n in range(1, 6)]
ONLY = np.array([0])


def lesson(game, number):
    return game.lessons()[number - 1]


def all_text(taught):
    return f"{taught.text} {taught.reminder} {taught.moral}"


def says(taught, *phrases):
    return all(phrase in all_text(taught) for phrase in phrases)


def after(game, view, secrets, *moves):
    """The spectator's view after these moves, each made by the first seat that may move."""
    batch = GameBatch(game, 1)
    batch.begin(game.state_of(view), secrets)
    for move in moves:
        seat = int(batch.states[0]["board"]["movers"] == 2)
        assert not batch.act(ONLY, np.array([seat]), game.encoding(), np.array([game.parse_move(str(move))]))[0]
    return batch.view(0, None)


def outcome(game, taught, move=None):
    moves = [move or taught.accepted[0], *filter(None, [taught.reply])]
    return after(game, taught.view, taught.secrets, *moves)


def steps(view, house):
    return [(step.event, step.after[house]) for step in view.march if step.house == house]


def windings_for(taught, goal):
    names = map(MAINSPRING.action_name, range(64))
    return {name for name in names if goal(outcome(MAINSPRING, taught, name))}


@pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)
def test_there_are_five_positions_and_a_whole_game(game):
    *posed, whole = game.lessons()
    assert len(posed) == 5
    assert all(taught.view and taught.accepted and not taught.rival for taught in posed)
    assert (whole.view, whole.accepted) == (None, ())
    assert whole.rival in game.rungs and f"Your rival is {whole.rival}" in whole.text


@pytest.mark.parametrize(("game", "number"), POSED)
def test_the_text_names_the_move_that_is_accepted(game, number):
    taught = lesson(game, number)
    asking = r"\bturn place (\d+)" if game is SORTS else r"\bwind '([a-z ]+)'"
    for text in (taught.text, taught.reminder):
        assert re.findall(asking, text) == [taught.accepted[0]]
    assert game is MAINSPRING or len(taught.accepted) == 1


@pytest.mark.parametrize(("game", "number"), POSED)
def test_every_other_move_is_turned_away_with_a_reason(game, number):
    taught = lesson(game, number)
    others = [
        name for move in range(game.encoding().actions) if (name := game.action_name(move)) not in taught.accepted
    ]
    typist = Typist(*others)
    tutor.teach(game, number, terminal=typist)
    answers = re.split(r"Your (?:\w+ flip|gears): ", typist.words)[1:-1]
    assert len(answers) == len(others) and taught.moral not in typist.words
    for name, answer in zip(others, answers, strict=True):
        if game is MAINSPRING:
            end = outcome(game, taught, name)
            assert ("Coral would win" if end.winner == 1 else f"end on {end.couriers[0]}.") in answer
            assert end.winner == 1 or ("would burn" in answer) == ("burn" in dict(steps(end, 0)))
        else:
            face = taught.view.case[int(name)]
            fact = {"?": "dark", ".": "empty"}.get(face, f"the marked {face}")
            assert f"Place {name} is {'the sort that' if int(name) == taught.view.turned else fact}" in answer


@pytest.mark.parametrize(("game", "number"), POSED)
def test_every_accepted_move_passes(game, number):
    taught = lesson(game, number)
    for move in taught.accepted:
        typist = Typist("hint", move.upper())
        tutor.teach(game, number, terminal=typist)
        assert f"Hint: play {taught.accepted[0]}" in typist.words and taught.moral in typist.words
        assert typist.words.endswith(f"duel learn {game.name} --lesson {number + 1}")


@pytest.mark.parametrize(("game", "number"), POSED)
def test_the_position_starts_an_env(game, number):
    taught = lesson(game, number)
    env = (sorts_v0 if game is SORTS else mainspring_v0).env()
    env.reset(seed=0, options={"view": taught.view})
    assert env.agent_selection == "player_0"
    assert env.unwrapped.view("player_0").to_dict() | {"seat": None} == taught.view.to_dict() | {"seat": None}
    single = gymnasium.make(f"{game.name}_env:{game.name.title()}-v0", seat=0)
    single.reset(seed=0, options={"view": taught.view, game.secret_option: taught.secrets})
    assert not single.step(game.parse_move(taught.accepted[0]))[4]["illegal"]


@pytest.mark.parametrize("number", range(1, 6))
def test_sorts_texts_agree_with_the_case(number):
    taught = lesson(SORTS, number)
    view = taught.view
    assert all(int(place) < 16 for place in re.findall(r"place (\d+)", all_text(taught)))
    turned = re.findall(r"You have turned place (\d+), (and it is|a marked) (\w)\.", taught.text)
    stood = "and it is" if view.turned_dark else "a marked"
    assert turned == ([] if view.turned is None else [(str(view.turned), stood, view.case[view.turned])])


def test_sorts_lessons_are_moments_of_one_game():
    first, second, third, fourth, fifth, _ = SORTS.lessons()
    assert after(SORTS, first.view, first.secrets, 0) == second.view
    assert after(SORTS, second.view, second.secrets, 9, 5) == third.view
    three_turns_later = (6, 2, 1, 4, 12, 3, 7)
    assert after(SORTS, third.view, third.secrets, *three_turns_later, 2) == fourth.view
    assert after(SORTS, third.view, third.secrets, *three_turns_later, 10) == fifth.view


def test_the_turn_is_not_over_after_one_flip():
    taught = lesson(SORTS, 1)
    end = outcome(SORTS, taught)
    assert taught.view.case == "?" * 16 and (end.turned, end.mover) == (0, 0)


def test_the_found_match_scores_and_keeps_the_turn():
    end = outcome(SORTS, taught := lesson(SORTS, 2))
    assert (end.claimed, end.sticks, end.mover) == ("c", (3, 0), 0) and says(taught, "3 points", "another turn")


def test_the_miss_marks_both_sorts_and_passes_the_turn():
    end = outcome(SORTS, taught := lesson(SORTS, 3))
    assert (end.case[5:7], end.turned, end.sticks, end.mover) == ("he", None, taught.view.sticks, 1)


def test_bookkeeping_costs_the_turn_and_the_game():
    end = outcome(SORTS, taught := lesson(SORTS, 4))
    assert (end.sticks, end.mover) == ((3 + 7, 0), 1) and says(taught, "7 points", "the turn passes")
    dark = [taught.secrets[place] for place, face in enumerate(end.case) if face == "?"]
    assert all(letter in end.case for letter in dark)
    assert after(SORTS, end, taught.secrets, 8, 3, 10, 5, 11, 1, 13, 7, 14, 6, 15, 4).winner == 1


def test_exploring_keeps_the_turn_and_can_clear_the_case():
    end = outcome(SORTS, taught := lesson(SORTS, 5))
    assert (end.sticks, end.mover, end.case.count("g")) == ((3 + 8, 0), 0, 2) and says(taught, "8 points", "go again")
    assert after(SORTS, end, taught.secrets, 8, 3, 11, 1, 13, 7, 14, 6, 15, 4, 2, 12).sticks == (36, 0)


@pytest.mark.parametrize("number", range(1, 6))
def test_mainspring_squares_are_the_boards(number):
    """Each square in the text is one where the printed board, before or after the march, shows what is said."""
    taught = lesson(MAINSPRING, number)

    def printed(view):
        *rows, columns = (line.split() for line in MAINSPRING.text(view).splitlines()[:4])
        return {column + row[0]: mark for row in rows for column, mark in zip(columns, row[1:], strict=True)}

    start, end = printed(taught.view), printed(outcome(MAINSPRING, taught))
    claims = [
        (r"(?i:you are)(?: Ivory, the I)? on (\w\d)", start, "I"),
        (r"Coral(?:, the C on| is on| is in your way on| leads, from) (\w\d)", start, "C"),
        (r"(?:#|vise) on (\w\d)", start, "#"),
        (r"(?:brought you to|reached|step to|through to|delivered on) (\w\d)", end, "I"),
        (r"shove Coral onto (\w\d)", printed(outcome(MAINSPRING, taught, "left left left")), "C"),
    ]
    found = [
        (square, board, mark) for pattern, board, mark in claims for square in re.findall(pattern, all_text(taught))
    ]
    assert sorted(square for square, _, _ in found) == sorted(re.findall(r"\b[a-z]\d\b", all_text(taught)))
    assert all(board[square] == mark for square, board, mark in found)
    assert {mark for _, board, mark in found if board is start} >= {"I", "C"}


@pytest.mark.parametrize("number", range(1, 6))
def test_no_gear_burns_unless_that_is_the_subject(number):
    taught = lesson(MAINSPRING, number)
    for move in taught.accepted:
        burns = [step.house for step in outcome(MAINSPRING, taught, move).march if step.event == "burn"]
        assert burns == ([0, 0] if "burning" in taught.title else [])


def test_the_winding_goes_round_the_vise():
    end = outcome(MAINSPRING, taught := lesson(MAINSPRING, 1))
    assert steps(end, 0) == [("move", "a3"), ("move", "b3"), ("move", "c3")] and len(end.march) == 6
    assert MAINSPRING.action_name(MAINSPRING.parse_move("urr")) == taught.accepted[0]


def test_the_march_home_wins_before_the_third_gears():
    end = outcome(MAINSPRING, taught := lesson(MAINSPRING, 2))
    assert taught.view.lead == 1 and [step.house for step in end.march] == [1, 0, 1, 0] and end.winner == 0
    assert windings_for(taught, lambda view: view.winner == 0) == set(taught.accepted)


def test_the_wall_and_the_vise_each_burn_a_gear():
    taught = lesson(MAINSPRING, 3)

    def goal(view):
        told = " ".join(MAINSPRING.guide().narrate(taught.view, view, ("Ivory", "Coral")))
        return "the wall" in told and "the vise on c2" in told and steps(view, 0)[-1] == ("move", "d3")

    assert windings_for(taught, goal) == set(taught.accepted)
    assert [event for event, _ in steps(outcome(MAINSPRING, taught), 1)] == ["move"] * 3


def test_the_shove_goes_there_and_back_and_there():
    end = outcome(MAINSPRING, lesson(MAINSPRING, 4))
    assert [(step.house, step.event) for step in end.march[:3]] == [(0, "shove"), (1, "shove"), (0, "shove")]
    assert end.march[0].after == ("c3", "d3")


def test_the_gift_shove_loses_and_running_wins():
    taught = lesson(MAINSPRING, 5)
    lefts = {MAINSPRING.action_name(move) for move in range(64) if gears_of(move)[0] == "left"}
    assert windings_for(taught, lambda view: (view.winner, len(view.march)) == (1, 1)) == lefts
    assert windings_for(taught, lambda view: view.winner == 0) == set(taught.accepted)


@pytest.mark.parametrize("name", ["mainspring", pytest.param("sorts", marks=pytest.mark.slow)])
def test_the_whole_course_can_be_taken(name):
    game = GAMES[name]
    typist = Typist(*(taught.accepted[0] for taught in game.lessons()[:5]), *any_game(game))
    tutor.teach(game, seed=0, terminal=typist)
    assert re.findall(r"Lesson (\d) of 6", typist.words) == list("123456")
    next_rung = "reader" if name.startswith("sorts") else "racer"
    assert "costliest move" in typist.words and typist.words.endswith(f"duel play {name} --against {next_rung}")


def test_other_rules_apply_to_the_last_lesson_alone():
    game = agents.make_game("mainspring-crowded")
    typist = Typist("rrr")
    tutor.teach(game, 5, terminal=typist)
    gift, whole = typist.shown.split("Lesson 6")
    assert "1  . C I . . .\n" in gift and "2  I # . . . # C\n" in whole


def test_a_terminal_waits_between_lessons_and_says_how_to_go_on():
    typist = Typist("0", "", "9", KeyboardInterrupt(), interactive=True)
    tutor.teach(SORTS, terminal=typist)
    assert "Press Enter for lesson 3" in typist.words and "Lesson 3" not in typist.words
    assert typist.words.endswith("duel learn sorts --lesson 3")


@pytest.mark.parametrize("number", [0, 7, "two"])
def test_a_lesson_that_does_not_exist_is_refused(number):
    with pytest.raises(ValueError, match="from 1 to 6"):
        tutor.teach(SORTS, number, terminal=Typist())


def lesson_screens(number):
    """A Sorts lesson's screens up to its move, under two deals that differ only in the dark letters."""
    taught = lesson(SORTS, number)
    dark = [place for place, face in enumerate(taught.view.case) if face == "?"]
    twin = list(taught.secrets)
    for place, source in zip(dark, dark[1:] + dark[:1], strict=True):
        twin[place] = taught.secrets[source]
    screens = set()
    for deal in (taught.secrets, "".join(twin)):
        typist = Typist("hint", "help", "board", "", *(str(n) for n in range(17) if str(n) not in taught.accepted))
        with typist.until_left(""):
            tutor._one_move(SORTS, replace(taught, secrets=deal), typist)
        screens.add(typist.shown)
    return screens


@pytest.mark.parametrize("number", range(1, 6))
def test_no_lesson_screen_shows_a_dark_letter(number, monkeypatch):
    assert len(lesson_screens(number)) == 1
    monkeypatch.setattr(HumanGame, "draw", lambda self, *_: self.terminal.draw(SORTS.secrets(self.batch.states)))
    assert len(lesson_screens(number)) == 2
