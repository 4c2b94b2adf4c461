"""A report's page, a ladder's heat map, and the flags that write them."""

import base64
import html
import io
import json
import os
import re
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import agents
from agents.displays import charts, page
from agents.loading import replays
from agents.reports.review import review
from duel_cli.app import app
from duel_core import Game
from duel_core.display.guide import Guide
from sorts_env import Sorts
from sorts_env.display.guide import SortsGuide

WORTHS = [1, 2, 3]
SMALL = ["--option", "worths=1,2,3", "--games", "40"]
NAMES = ["<b>x</b>[red]", "$a$ & $\\b{$ 試作", '"><i>{{7*7}}']


def evenly(observations, masks):
    return masks / masks.sum(axis=1, keepdims=True)


def evaluate(name="mine", encoding="letters", **options):
    agent = agents.Agent(name, evenly, encoding)
    return agents.evaluate("sorts", agent, games=40, **{"worths": WORTHS, "mistakes": 2, **options})


def curves(report, graded=True):
    rows = [{"steps": 1000 * row, "seconds": 2.0 * row} for row in range(1, 6)]
    for row in rows:
        row |= {f"score/{rung.name}": rung.score * row["steps"] / 5000 for rung in report.rungs}
    if graded:
        rows[0]["exploitability"], rows[1]["exploitability"], rows[4]["exploitability"] = None, 0.9, 0.0
    return rows


@pytest.fixture(scope="module")
def report():
    return evaluate()


@pytest.fixture
def write(tmp_path):
    def write(report, rows=()):
        page.write_page(report, tmp_path / "page.html", rows)
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return write


def section(text, name):
    found = re.search(f'<section id="{name}">.*?</section>', text, re.DOTALL)
    return found and found[0]


def drawn_text(markup):
    """The words of the first chart, which has to be well-formed."""
    svg = re.search("<svg.*?</svg>", markup, re.DOTALL)[0].replace("xlink:href", "href")
    return [element.text for element in ElementTree.fromstring(svg).iter() if element.tag.endswith("text")]


def pictures(markup):
    found = re.findall('src="data:image/png;base64,([^"]*)"', markup)
    return [np.array(Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB")) for data in found]


def assert_alike(shown, drawn):
    """Equal, but for the page's smaller palette."""
    assert len(shown) == len(drawn)
    for one, other in zip(shown, drawn, strict=True):
        assert np.abs(one.astype(int) - other).max() < 64


def duel(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_the_page_holds_the_figures_and_needs_nothing_else(report, write):
    text = write(report, curves(report))
    for rung in report.rungs:
        row = re.search(f'<th scope="row"[^>]*>{rung.name}</th>.*?</tr>', text, re.DOTALL)[0]
        low, high = rung.interval
        expected = [
            rung.wins,
            rung.losses,
            rung.shared,
            f"{rung.score:.3f}",
            f"{low:.3f}–{high:.3f}",
            f"{rung.exact:.4f}",
        ]
        assert re.sub("<.*?>", " ", row).split()[1:7] == list(map(str, expected))
    assert f"<strong>{report.exploitability:.4f}</strong> exact" in text
    gaps = {**Sorts(WORTHS).solve().rung_exploitabilities(), "mine": report.exploitability}
    assert {*gaps, *(f"{gap:z.4f}" for gap in gaps.values())} <= set(drawn_text(section(text, "exploitability")))
    assert section(text, "learning").count("<svg") == 2
    assert "lower bound" not in text
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src="|href="|url\()(.{5})', text))


def test_the_same_report_gives_the_same_page_whatever_matplotlib_is_set_to(report, write):
    first = write(report)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        assert write(report) == first
        assert matplotlib.rcParams["font.size"] == 30
    assert section(first, "learning") is None


def test_a_bar_is_coloured_only_by_a_result_that_is_not_luck(report):
    def colours(**figures):
        chart = charts.scores(replace(report, rungs=(replace(report.rungs[0], **figures),)))
        return [colour for colour in (charts.BLUE, charts.RUST) if colour in chart]

    ahead, behind = {"score": 0.7, "interval": (0.6, 0.8)}, {"score": 0.3, "interval": (0.2, 0.4)}
    assert colours(**ahead, exact=0.7) == [charts.BLUE]
    assert colours(**behind, exact=0.3) == [charts.RUST]
    assert colours(**ahead, exact=0.5) == colours(**behind, exact=0.5) == []


def test_mistakes_are_drawn_in_order(report, write):
    game = Sorts(WORTHS)
    views = [game.view(game.state_of(mistake.view)[0]["board"], None, 0) for mistake in report.mistakes]
    assert len(views) == 2
    assert_alike(pictures(section(write(report), "mistakes")), [game.picture(view) for view in views])


def test_a_lost_game_shows_every_step_of_every_march_with_the_costs(write):
    report = agents.evaluate("mainspring", "drifter", games=20, floor="I#./..C", winds=3)
    replay, shown = report.replays["lost"], section(write(report), "game")
    game, turns = replay.game, review(replay)
    drawn = [game.picture(turns[0].before)]
    for first, second in zip(turns[::2], turns[1::2], strict=True):
        drawn += [game.picture(first.before), *game.frames(second.after)]
    assert "A lost game" in shown
    assert_alike(pictures(shown), drawn)
    assert shown.count("Costs nothing") == sum(turn.cost == 0 for turn in turns)
    assert shown.count("Best: ") == sum(turn.cost > 0 for turn in turns)


def test_an_estimate_is_a_lower_bound_and_never_exact(write):
    report = evaluate(encoding="case")
    text = write(report, curves(report, graded=False))
    assert f"within {int(1000 * report.bounds.low) / 1000:.3f}-1.000" in drawn_text(section(text, "exploitability"))
    assert "Exploitability, lower bound" in text
    assert report.not_exact in text
    assert "</strong> exact" not in text
    assert "<th>exact</th>" not in text
    assert "exact" not in drawn_text(section(text, "ladder"))
    assert section(text, "learning").count("<svg") == 1


@pytest.mark.parametrize("options", [{"exact": False}, {"worths": [1] * 10}], ids=["off", "unsolvable"])
def test_without_exact_grading_the_page_solves_nothing(options, write, monkeypatch):
    report = evaluate(**options)
    monkeypatch.setattr(Game, "solve", lambda *_: pytest.fail("the page solved the game"))
    text = write(report)
    assert report.not_exact in html.unescape(section(text, "exploitability"))
    assert "<svg" not in section(text, "exploitability")
    flips = len(report.replays["lost"].moves)
    assert len(pictures(section(text, "game"))) == 1 + flips + flips // 2  # a second flip has two pictures
    assert "Costs" not in section(text, "game")


def test_a_report_from_json_has_all_but_the_game(report, write):
    text = write(agents.Report.from_dict(report.to_dict()))
    assert section(text, "mistakes") == section(write(report), "mistakes")
    assert section(text, "game") is None
    with pytest.raises(ValueError, match="sorts version 7"):
        write(replace(report, version=7))


def test_a_game_without_pictures_is_shown_as_text(report, write, monkeypatch):
    monkeypatch.setattr(SortsGuide, "picture", Guide.picture)
    monkeypatch.setattr(SortsGuide, "frames", Guide.frames)
    text = write(report)
    assert f"<pre>{report.mistakes[0].board}</pre>" in html.unescape(text)
    assert not pictures(text)


def test_an_agent_that_lost_none_shows_another_game(report, write):
    text = write(replace(report, verified=False, replays={"won": report.replays["won"]}))
    assert "A won game" in text
    assert "It lost none" in text
    assert "unverified" in text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
def test_names_are_shown_as_typed(name, report, write):
    text = write(replace(report, agent=name, mistakes=(), replays={}))
    heading = re.search("<h1>([^<]*) <span>", text)[1]
    assert html.unescape(heading) == name
    assert name in drawn_text(section(text, "exploitability"))


def test_a_name_that_is_not_valid_text_loses_no_page(report, write):
    assert "<h1>run?" in write(replace(report, agent=os.fsdecode(b"run\xff\x01"), mistakes=(), replays={}))


def test_the_heat_map_has_every_score_in_its_cell(tmp_path):
    ladder = agents.ladder("sorts", agents.Agent("$a$ <b>x</b>", evenly), games=40, worths=WORTHS)
    agents.write_heatmap(ladder, tmp_path / "map.svg")
    words = drawn_text((tmp_path / "map.svg").read_text())
    results = [result for agent in ladder.agents for result in agent.results if result]
    expected = [f"~{result.score:.3f}" if result.exact is None else f"{result.exact:.3f}" for result in results]
    assert [word for word in words if re.fullmatch(r"~?\d\.\d{3}", word)] == expected
    assert words.count("$a$ <b>x</b>") == 2


def test_eval_writes_its_files_and_keeps_standard_output_for_json(tmp_path):
    html_file, replay_file = tmp_path / "new" / "page.html", tmp_path / "game.json"
    result = duel("eval", "sorts", "grabber", *SMALL, "--json", "--html", html_file, "--save-replay", replay_file)
    assert f"{json.loads(result.stdout)['exploitability']:.4f}" in html_file.read_text()
    replay = replays.load_replay(replay_file)
    assert replay.players[1 - replay.winner] == "grabber"
    assert "a game that it lost" in result.stderr


@pytest.mark.parametrize(("name", "magic"), [("map.PNG", b"\x89PNG"), ("map.pdf", b"%PDF")])
def test_ladder_draws_a_heat_map(name, magic, tmp_path):
    result = duel("ladder", "sorts", *SMALL, "--json", "--heatmap", tmp_path / name)
    assert json.loads(result.stdout)["games"] == 40
    assert (tmp_path / name).read_bytes().startswith(magic)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("eval sorts reader --html .", "is a folder"),
        ("eval sorts reader --html file/page.html", "Not a directory"),
        ("eval sorts reader --save-replay pipe", "not a plain file"),
        ("eval sorts reader --html same --save-replay ./same", "two outputs"),
        ("ladder sorts --heatmap map.bmp", r"\.png, \.svg, \.pdf"),
        ("ladder sorts --heatmap file/map.png", "Not a directory"),
    ],
)
@pytest.mark.posix
def test_a_bad_output_is_refused_before_any_game_is_played(arguments, reason, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(agents.grading.match, "play", lambda *_, **__: pytest.fail("the games began"))
    (tmp_path / "file").touch()
    os.mkfifo("pipe")
    with pytest.raises(ValueError, match=reason):
        duel(*arguments.split())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "pipe"]
