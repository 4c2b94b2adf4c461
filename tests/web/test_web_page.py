"""The page of `duel web`, in headless Chromium."""

import pytest
from on_page import asking, choose, fits, press, settle, visit

import agents
from agents.reports.review import review
from duel_core.engine.replay import Replay
from sorts_env import Sorts

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow

WATCH_THE_MARCH = """() => {
  window.seen = [];
  new MutationObserver(() => {
    const step = document.querySelector(".march [aria-current]");
    if (step) seen.push(step.dataset.event);
  }).observe(document.querySelector(".march"), { childList: true });
}"""


def move(page, *keys, click=None):
    lines = page.locator(".log li").count()
    for key in keys:
        page.keyboard.press(key)
    if click:
        click.click()
    page.locator(".log li").nth(lines).wait_for()
    return asking(page)


def downloaded(page, folder):
    with page.expect_download() as download:
        page.click("text=Download replay")
    download.value.save_as(folder / "game.json")
    return agents.load_replay(folder / "game.json")


def test_a_whole_game_of_sorts_with_a_hint_a_reload_and_the_look_back(page, site, guests, tmp_path):
    visit(page, site, "play")
    choose(page, game="sorts", rival=guests[0], seat="1")
    assert fits(page)
    page.click("form button")
    assert asking(page)
    expect(page.locator(".heading b")).to_have_text(guests[0])
    assert page.locator("b", has_text="x").count() == 1  # the name's own markup made no element

    place = page.locator(".place[data-state=dark]").last
    number = place.get_attribute("data-place")
    move(page, click=place)
    before = page.inner_text(".log")
    page.reload()
    assert asking(page)
    assert page.inner_text(".log") == before
    assert page.get_attribute(".place[data-state=turned]", "data-place") == number

    page.keyboard.type(f"{number}\n")
    expect(page.locator("#refusal")).to_contain_text("just turned")
    page.keyboard.press("?")
    expect(page.locator(".advice")).to_contain_text("a perfect player")
    move(page, click=page.locator(".place.advised").first)
    while asking(page):
        move(page, click=page.locator(".place[aria-disabled=false]").last)

    replay = downloaded(page, tmp_path)
    own = [turn for turn in review(replay) if turn.seat == 1]
    assert replay.players == (guests[0], "human")
    shown = [float(text.lstrip("<")) for text in page.locator(".costs b").all_inner_texts()]
    assert shown == pytest.approx([50 * turn.cost for turn in own], abs=0.1)
    assert fits(page)
    page.focus(".costs a")
    assert page.locator(".place[data-state=dark]").count() == own[0].before.case.count("?") > 0


def test_a_whole_game_of_mainspring_by_keyboard_alone(page, site, tmp_path):
    site.restart()  # so that no unfinished game comes first
    visit(page, site, "play")
    for key in ("Tab", "ArrowRight", "Tab", "ArrowRight", "ArrowRight", "Enter"):  # the game, then the rival
        page.keyboard.press(key)
    assert asking(page)
    expect(page.locator(".heading")).to_contain_text("Mainspring")
    page.keyboard.press("?")
    page.wait_for_selector(".plan.perfect", state="attached")
    assert move(page, "ArrowUp", "ArrowLeft", "Backspace", "ArrowRight", "d", "Backspace", "r", "Enter")
    while asking(page):
        move(page, *"rrr", "Enter")
    replay = downloaded(page, tmp_path)
    assert replay.players == ("human", "random")
    assert review(replay)[0].name == "up right right"
    expect(page.locator(".status")).to_have_text(f"{('You', 'random')[replay.winner]} won")
    assert fits(page)


def test_a_lesson_of_sorts_turns_a_wrong_move_away(page, site):
    visit(page, site, "learn")
    expect(page.locator(".lesson-link")).to_have_count(12)
    assert fits(page)
    page.click("text=The found match")
    assert asking(page)
    for key in ("ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#refusal")).to_contain_text("Place 4 is dark")
    assert not move(page, "9", "Enter")
    expect(page.locator(".moral")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("The mark")
    page.click("text=All lessons")
    expect(page.locator(".lesson-link:has(.done)")).to_contain_text("The found match")


def test_a_lesson_of_mainspring_marches_step_by_step_and_the_last_is_a_whole_game(page, site):
    visit(page, site, "learn")
    page.click("text=The shove")
    assert asking(page)
    for gear in ("right", "left", "right"):
        page.click(f"[data-gear={gear}]")
    page.locator(".slot").nth(1).click()
    page.click("[data-gear=right]")
    page.evaluate(WATCH_THE_MARCH)
    assert not move(page, click=page.locator(".release"))
    assert page.evaluate("seen") == ["shove"] * 3 + ["move"] * 3
    assert fits(page)

    page.click("text=All lessons")
    page.click("text=A whole floor")
    while asking(page):
        move(page, *"urr", "Enter")
    expect(page.locator(".moral")).to_contain_text("That is all of Mainspring.")
    expect(page.locator(".costs li").first).to_be_visible()


def test_a_saved_game_is_stepped_through_and_played_on_and_shared_is_said_plainly(page, site, tmp_path):
    moves = [(0, 0), (0, 1), (0, 2), (0, 3), (0, 4), (0, 6), (1, 4), (1, 5), (1, 6), (1, 7)]
    Replay(Sorts([1, 2, 3, 4]), None, "aaddbbcc", tuple(moves), ("<i>me</i>", "[red]")).save(tmp_path / "even.json")
    (tmp_path / "bad.json").write_text("{")
    visit(page, site, "inside")
    page.set_input_files("[type=file]", tmp_path / "bad.json")
    expect(page.locator("#refusal")).to_contain_text("bad.json is not a replay")
    page.set_input_files("[type=file]", tmp_path / "even.json")
    expect(page.locator(".heading p")).to_have_text("<i>me</i> against [red]")
    page.keyboard.press("End")
    expect(page.locator(".where")).to_have_text("Shared: nobody wins")
    page.keyboard.press("ArrowLeft")
    page.reload()
    expect(page.locator(".where")).to_contain_text("Move 10 of 10")
    assert page.inner_text(".place.played .marks").split() == ["best", "100%", "100%"]
    assert fits(page)
    page.click("text=Play on from here")
    assert asking(page)
    assert not move(page, "7", "Enter")
    expect(page.locator(".status")).to_have_text("Shared: nobody wins")


def test_two_agents_game_leads_to_the_costliest_mistakes(page, site):
    visit(page, site, "inside")
    choose(page, game="mainspring")
    page.select_option("select >> nth=0", "drifter")
    press(page, "text=Watch their game")
    settle(page, ".moves th[title=drifter]")
    jump = page.locator(".jumps button:not(.quiet)").first
    cost, _, number = jump.inner_text().split()
    jump.click()
    expect(page.locator(".where")).to_contain_text(f"Move {number} of")
    assert page.locator(".figures strong").nth(1).inner_text() == cost
    assert page.locator(".plan.agent").count() > page.locator(".plan.perfect").count() > 0
    press(page, "text=Search all its positions")
    press(page, "#mistake-0")
    expect(page.locator(".where")).to_contain_text("drifter")
    assert fits(page)


def test_a_game_that_is_gone_says_so(page, site):
    visit(page, site, "play", "none")
    expect(page.locator(".lost")).to_contain_text("This game is gone")


def test_a_game_of_the_users_own_is_played_through_its_text(page, studio):
    visit(page, studio, "play")
    choose(page, game="dice")
    page.click("form button")
    assert asking(page)
    expect(page.locator(".plain")).to_contain_text("your die")
    while asking(page):
        move(page, click=page.locator(".choices button").last)
    page.click(".look-back >> text=Look inside")
    expect(page.locator(".moves")).to_contain_text("played")
