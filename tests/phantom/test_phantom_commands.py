"""The phantom games in the terminal, on pages and in comparisons."""

import pytest
from keyboards import Typist

import agents
from duel_cli.terminal import human
from duel_core import InputError


def first_legal(observations, masks):
    return masks.argmax(axis=1)


def test_a_person_sees_each_stone_that_they_find_and_no_other(tmp_path):
    typist = Typist("0", "4", "5", "3", "6", "7", "8")
    game = agents.make_game("phantom-ttt")
    replay = human.play(game, first_legal, seat=1, save=tmp_path / "game.json", terminal=typist)
    assert "X 1 2 3 4 5 6 7 8 O has tried: 0 (taken) O to move" in typist.words
    assert "X 1 2 3 O 5 6 7 8 O has tried: 0 (taken), 4 O to move" in typist.words  # X has a stone on 1 by now
    assert "X X X 3 O O 6 7 8" in typist.words
    assert "GIF" not in typist.words
    with pytest.raises(InputError, match="phantom-ttt has no pictures"):
        agents.write_gif(replay, tmp_path / "game.gif")


def test_a_reports_page_steps_through_a_game_on_the_whole_board(tmp_path):
    report = agents.evaluate("dark-hex", "random", games=20, rows=2, progress=False)
    agents.write_page(report, tmp_path / "report.html")
    assert "placed a stone on" in (tmp_path / "report.html").read_text("utf-8")


def test_the_browser_refuses_them():
    pytest.importorskip("starlette")
    from duel_cli.web.menu import Menu

    with pytest.raises(InputError, match="no pages for dark-hex-abrupt; duel play takes it"):
        Menu([agents.make_game("dark-hex-abrupt")])


@pytest.mark.torch
def test_a_comparison_grades_less_often_than_in_a_duel():
    from training.algorithms.defaults import curve_points

    points = [curve_points(agents.make_game(name)) for name in ("sorts", "dark-hex", "dark-hex-abrupt")]
    assert points == [10, 3, 2]
