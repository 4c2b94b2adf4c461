"""A report's page in headless Chromium."""

import pytest
from browser import chromium, tab
from test_page import curves, evenly

import agents
from agents.displays.page import write_page
from agents.reports.review import review

pytestmark = pytest.mark.slow

NAME = "<b>x</b>"
GAMES = {"sorts": {"worths": [1, 2, 3, 4]}, "mainspring-crowded": {"winds": 4}}
VISIBLE = "[...document.querySelectorAll('.steps img')].flatMap((image, step) => image.checkVisibility() ? [step] : [])"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with tab(browser) as page:
        yield page


@pytest.fixture(scope="module", params=GAMES)
def written(request, tmp_path_factory):
    game = agents.make_game(request.param, **GAMES[request.param])
    report = agents.evaluate(game, agents.Agent(NAME, evenly, game.solve().encoding.name), games=40, mistakes=3)
    path = tmp_path_factory.mktemp("page") / "page.html"
    write_page(report, path, curves(report))
    return report, path


@pytest.mark.parametrize("width", [320, 1200])
def test_the_page_loads_offline_and_fits_the_screen(width, page, written):
    path = written[1]
    page.set_viewport_size({"width": width, "height": 900})
    page.goto(path.as_uri())
    assert page.faults == []
    assert [url for url in page.asked if not url.startswith("data:")] == [path.as_uri()]
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    charts = page.evaluate("[...document.querySelectorAll('svg')].map((svg) => svg.getBoundingClientRect().toJSON())")
    assert len(charts) == 4
    assert all(chart["width"] > 250 and chart["height"] > 140 and chart["right"] <= width for chart in charts)


def test_a_name_with_markup_is_shown_as_typed(page, written):
    report, path = written
    page.goto(path.as_uri())
    assert page.inner_text("h1") == f"{NAME} on {report.game}"
    assert page.title().startswith(NAME)
    for part in ("#exploitability svg", "#game > p", ".moves", ".stories"):
        assert NAME in page.text_content(part)
    assert not page.evaluate("[...document.querySelectorAll('b')].some((bold) => bold.textContent == 'x')")


def test_buttons_keys_and_the_list_of_moves_step_through_the_game(page, written):
    report, path = written
    turns, press = review(report.replays["lost"]), page.keyboard.press
    page.goto(path.as_uri())
    last = page.locator(".steps img").count() - 1
    for act, what, step in [
        (press, "ArrowLeft", 0),
        (press, "ArrowRight", 1),
        (page.click, "[data-go=next]", 2),
        (press, "ArrowRight", 3),
        (page.click, "[data-go=back]", 2),
        (page.click, "[data-go=last]", last),
        (press, "ArrowRight", last),
        (press, "ArrowLeft", last - 1),
        (page.click, "[data-go=first]", 0),
        (page.click, ".moves button:nth-child(3)", 2),
    ]:
        act(what)
        assert page.evaluate(VISIBLE) == [step], what
    assert page.inner_text(".stories").splitlines()[0].endswith(f": {turns[1].name}")
    assert page.inner_text("[aria-current=true]").startswith("2")

    page.click("input")
    (middle,) = page.evaluate(VISIBLE)
    assert abs(middle - last / 2) <= 1
    press("ArrowRight")  # the slider has the focus, and must not take a step of its own
    assert page.evaluate(VISIBLE) == [middle + 1]
    page.click("[data-go=last]")
    assert page.get_attribute(".steps > :not([hidden]) img", "alt") == report.replays["lost"].game.text(turns[-1].after)
