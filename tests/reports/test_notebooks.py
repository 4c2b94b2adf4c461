"""What a notebook shows of results, views, replays and pictures; and the tour, run in a real kernel."""

import base64
import io
import json
import pickle
import re
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import liars_dice
import numpy as np
import pytest
from PIL import Image

import agents
from duel_core.display import notebook
from mainspring_env import mainspring_v0
from sorts_env import sorts_v0

TOUR = Path(__file__).parents[2] / "examples" / "tour.ipynb"
GAME = agents.make_game("sorts", worths=[1, 2, 3])
NAME = "<b>x</b> & [red]"


def evenly(observations, masks):
    return masks / masks.sum(axis=1, keepdims=True)


evenly.encoding, evenly.name = "letters", NAME


def images(html):
    return [base64.b64decode(data) for data in re.findall(r'src="data:image/[\w+]+;base64,([^"]*)"', html)]


def looks_like(png, picture):
    return np.abs(np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), float) - picture).mean() < 3


@pytest.fixture(scope="module")
def report():
    return agents.evaluate(GAME, evenly, games=20)


@pytest.fixture(scope="module")
def ladder():
    return agents.ladder(GAME, evenly, evenly, games=20, rungs=["reader"])


def test_a_report_shows_its_table_its_charts_and_its_mistakes(report):
    html = report._repr_html_()
    assert html.count("<tr>") == 1 + len(report.rungs) and f"{report.exploitability:.4f}" in html
    scores, gaps, *boards = images(html)
    assert all(ElementTree.fromstring(chart).tag.endswith("}svg") for chart in (scores, gaps))
    assert len(boards) == 3 and looks_like(boards[0], GAME.picture(report.mistakes[0].view))
    assert len(repr(report)) < 100 and f"{report.exploitability:.4f}" in repr(report)
    assert agents.Report.from_dict(report.to_dict())._repr_html_() == html


def test_names_stay_text(report, ladder):
    for shown in (report, ladder, report.replays["lost"]):
        html = shown._repr_html_()
        assert "<b>x" not in html and NAME in unescape(html) and "<script" not in html and "<style" not in html


def test_a_report_with_no_exact_figure_claims_none():
    report = agents.evaluate(liars_dice.Dice(), "honest", games=10, exact=False)
    assert "not computed" in repr(report) and "not computed" in report._repr_html_()
    assert len(images(report._repr_html_())) == 1


def test_frames_have_a_row_for_each_rung_or_agent(report, ladder):
    pytest.importorskip("pandas")
    frame = report.to_frame()
    assert list(frame["rung"]) == list(GAME.rungs) and list(frame["exact"]) == [each.exact for each in report.rungs]
    assert tuple(frame.loc[0, ["low", "high"]]) == report.rungs[0].interval
    frame = ladder.to_frame()
    assert list(frame["agent"]) == ["reader", NAME, NAME] and np.isnan(frame.loc[0, "score/reader"])
    assert frame.loc[1, "score/reader"] == ladder.agents[1].results[0].exact
    assert frame.loc[2, f"score/{NAME} (2)"] == pytest.approx(0.5)
    assert agents.evaluate(GAME, "reader", games=2, exact=False).to_frame()["exact"].dtype == float


def test_a_view_and_a_picture_show_the_board_under_their_own_rules():
    for env in (
        sorts_v0.env(worths=[5, 9], render_mode="rgb_array"),
        mainspring_v0.env(floor="crowded", render_mode="rgb_array"),
    ):
        env.reset(seed=0)
        env.step(1)
        view, picture = env.view("player_1"), env.render()
        for shown in (view, pickle.loads(pickle.dumps(view)), picture):
            assert looks_like(*images(shown._repr_html_()), picture)
    assert type(picture / 255) is np.ndarray and isinstance(picture.mean(), float) and picture[0]._repr_html_() is None


def test_a_game_without_pictures_shows_text():
    env = liars_dice.env()
    env.reset(seed=0)
    assert env.game.text(env.view(0)) in unescape(env.view(0)._repr_html_())


def test_a_replay_shows_every_move_and_a_long_one_its_ends(report, monkeypatch):
    replay = report.replays["lost"]
    boards = images(replay._repr_html_())
    assert len(boards) == 1 + len(replay.moves) and looks_like(boards[-1], GAME.picture(replay.views()[-1]))
    monkeypatch.setattr(notebook, "MOST_BOARDS", 4)
    assert images(replay._repr_html_()) == boards[:2] + boards[-2:] and len(repr(replay)) < 100


def test_the_tour_is_stored_without_output():
    code = [cell for cell in json.loads(TOUR.read_text())["cells"] if cell["cell_type"] == "code"]
    assert code and not any(cell["outputs"] or cell["execution_count"] for cell in code)


@pytest.mark.slow
@pytest.mark.torch
def test_the_tour_runs_and_draws(tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    tour = nbformat.read(TOUR, 4)
    first, *rest = (cell for cell in tour.cells if cell.cell_type == "code")
    first.source += "\nMOVES, SEEDS, GAMES = 20_000, 1, 20"
    nbclient.execute(tour, cwd=str(tmp_path))
    nbformat.write(tour, tmp_path / "tour.ipynb")
    shown = [output for cell in rest for output in cell.outputs if output.output_type == "execute_result"]
    assert len(shown) == len(rest) - 1 and all("text/html" in output.data for output in shown)
    assert [output.text for cell in rest for output in cell.outputs if output.get("name") == "stderr"] == []
