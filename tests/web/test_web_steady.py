"""Refusals, double presses, focus, memory and a phone's layout, in Chromium."""

import json

import pytest
from on_page import PACE, asking, choose, fits, press, settle, visit

import agents

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow

CROWDED = "mainspring-crowded"
ON_A_DESKTOP = pytest.mark.parametrize("device", ["desktop"], indirect=True)  # for what no layout can change


def refusal(page):
    """What it says, which must be in view."""
    settle(page)
    expect(page.locator("#refusal:not(:empty)")).to_be_in_viewport(ratio=1)
    return page.inner_text("#refusal")


def focused(page):
    return page.evaluate("document.activeElement.id || document.activeElement.className")


def held_back(page, path):
    """The requests to this path, each of which waits until it is let through."""
    routes = []
    page.route(f"**/api/{path}", lambda route: routes.append(route))
    return routes


def let_through(page, routes):
    while not routes:
        page.evaluate("0")  # during which Playwright takes in what has happened
    with page.expect_response(routes[0].request.url):
        routes[0].continue_()


def a_match(studio):
    return studio.begin("matches", game=CROWDED, players=["drifter", "drifter"])


@pytest.mark.parametrize("pressed", ["text=Hint", "[data-place='5']"])
def test_a_tab_that_is_behind_is_told_so_and_catches_up(device, studio, pressed):
    path = studio.begin("games", game="sorts", rival="random")
    visit(device, studio, "play", path)
    studio.move(path, "3")
    device.click(pressed)
    assert refusal(device).startswith("The game has moved on")
    assert device.get_attribute("[data-state=turned]", "data-place") == "3"
    assert (device.inner_text(".advice"), device.locator(".advised").count()) == ("", 0)
    press(device, "text=Hint")
    assert (device.inner_text("#refusal"), device.inner_text(".advice")[:5]) == ("", "Hint:")


def test_a_file_that_is_no_replay_is_named(device, studio):
    report = agents.evaluate(studio.api.menu.game("sorts"), "random", games=2, exact=False)
    files = {
        "report.json": json.dumps(report.to_dict()).encode(),
        "<b>#1?.png": b"\x89PNG\xff",
        "big.gif": bytes(10**5),
    }
    visit(device, studio, "inside")
    for name, content in files.items():
        device.locator("label:has([type=file])").scroll_into_view_if_needed()
        device.set_input_files("[type=file]", {"name": name, "mimeType": "text/plain", "buffer": content})
        assert refusal(device).startswith(f"{name} is not a replay")


def test_a_wrong_winding_is_refused_and_the_right_one_can_be_typed_wherever_the_focus_is(device, studio):
    visit(device, studio, "learn", studio.begin("lessons", game=CROWDED, number=1))
    for _ in range(3):
        device.click("[data-gear=left]")
    device.click(".release")
    assert refusal(device).endswith("wind 'up right right'.")
    device.focus("text=Rules")
    device.keyboard.type("up right right\n")
    assert not asking(device)
    assert device.locator("dialog[open]").count() == 0
    expect(device.locator(".moral button")).to_be_focused()


@ON_A_DESKTOP
def test_a_double_click_makes_one_game_and_one_search(device, studio):
    visit(device, studio, "play")
    choose(device, game="sorts")
    games = held_back(device, "games")
    device.dblclick("form button")
    let_through(device, games)
    assert asking(device)
    assert len(games) == 1

    visit(device, studio, "inside", a_match(studio))
    searches = held_back(device, "mistakes")
    device.dblclick("text=Search all its positions")
    let_through(device, searches)
    settle(device, "#mistake-1")
    device.mouse.down(click_count=2)  # a second half that comes after the answer, and lands on the first mistake
    device.mouse.up(click_count=2)
    assert device.get_attribute("main", "data-busy") is None
    assert len(searches) == 1


@ON_A_DESKTOP
def test_an_answer_does_not_pull_you_off_the_screen_that_you_went_to(device, studio):
    visit(device, studio, "play")
    games = held_back(device, "games")
    device.click("form button")
    device.click("nav >> text=Learn")
    settle(device, ".lessons")
    let_through(device, games)
    expect(device.locator("#working")).to_be_hidden()
    assert device.evaluate("location.hash") == "#/learn"
    assert device.inner_text("#refusal") == ""


@ON_A_DESKTOP
def test_a_mistake_is_searched_for_anew_after_a_restart(device, studio):
    visit(device, studio, "inside", a_match(studio))
    press(device, "text=Search all its positions")
    studio.restart()
    press(device, "#mistake-1")
    assert device.get_attribute("#mistake-1", "aria-current") == "true"
    assert device.inner_text("#mistake-1 b") == device.locator(".figures strong").nth(1).inner_text()


def test_the_focus_stays_where_it_is(device, studio):
    visit(device, studio, "inside", a_match(studio))
    device.focus("#agent")
    for name in ("racer", "walker"):
        device.keyboard.press("ArrowDown")
        settle(device, f".moves th[title={name}]")
        assert focused(device) == "agent"
    for start, key, end in (
        ("#mistake-0", "Enter", "mistake-0"),  # the search
        ("#mistake-1", "Enter", "mistake-1"),
        ("#row-2", "ArrowRight", "row-2"),
        ("text=All 64 moves", "Enter", "row-5"),
        ("#row-40", "End", "decision"),
        ("text=Play on from here", "Home", "primary"),
    ):
        device.press(start, key)
        settle(device)
        assert focused(device) == end


@ON_A_DESKTOP
def test_a_finished_game_opens_at_its_end(device, studio):
    path = studio.begin("games", game=CROWDED, rival="random")
    frames = studio.finish(path)["frames"]
    visit(device, studio, "learn")
    device.evaluate(PACE.format(10**9))
    visit(device, studio, "play", path)
    assert not asking(device)
    assert device.locator(".log li").count() == sum(len(frame["told"]) for frame in frames)


@ON_A_DESKTOP
def test_the_lobby_remembers_and_leads_back_to_an_unfinished_game(device, studio):
    def chosen():
        settle(device, "form.panel")
        return [radio.get_attribute("value") for radio in device.locator(":checked").all()]

    visit(device, studio, "play")
    choose(device, game=CROWDED, rival="walker", seat="1")
    press(device, "form button")
    playing = device.url
    device.keyboard.type("lll\n")
    assert asking(device)
    device.go_back()
    assert chosen() == [CROWDED, "walker", "1"]
    assert device.inner_text(".unfinished small").startswith("wind 2 of 12")
    device.click(f"text={CROWDED}, against walker")
    assert (asking(device), device.url) == (True, playing)
    device.click("text=New game")
    assert chosen() == [CROWDED, "walker", "1"]

    choose(device, game="sorts")
    lesson = studio.begin("lessons", game=CROWDED, number=6)
    studio.finish(lesson)
    visit(device, studio, "learn", lesson)
    press(device, "text=Face a stronger rival")
    assert device.inner_text(".heading p") == "against racer"
    device.click("text=New game")
    assert chosen() == [CROWDED, "walker", "1"]
    assert device.locator(".unfinished a").count() == 1


SMALLEST = """() => Math.min(...[...document.querySelectorAll(".marks b, .marks .cost")]
  .map((each) => parseFloat(getComputedStyle(each).fontSize)))"""


@pytest.mark.parametrize("device", ["phone"], indirect=True)
@pytest.mark.parametrize("width", [320, 375])
@pytest.mark.parametrize(("game", "board"), [("sorts", ".case"), (CROWDED, ".tiles")])
def test_on_a_phone_it_is_readable_together_and_in_words_that_fit(device, studio, width, game, board):
    def edges(selector):
        box = device.locator(selector).first.bounding_box()
        return box["y"], box["y"] + box["height"]

    device.set_viewport_size({"width": width, "height": (height := 568)})
    visit(device, studio, "inside", studio.begin("matches", game=game, players=["random"] * 2), 1)
    assert device.evaluate(SMALLEST) >= 11
    assert edges(".told li")[1] - edges(board)[0] < height
    assert board == ".case" or edges(".marks")[0] > edges(board)[1]  # off the floor, and so off the couriers
    assert fits(device)

    visit(device, studio, "play", studio.begin("games", game=game, rival="random", seat=1))
    assert edges(".told")[1] <= height

    visit(device, studio, "learn", studio.begin("lessons", game=game, number=1))
    assert not any(word in device.inner_text("main").lower() for word in ("type", "typing", "enter", "keys"))
    assert fits(device)
