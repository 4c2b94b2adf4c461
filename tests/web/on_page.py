"""Driving the page of `duel web`. Nothing here sleeps: each step waits until the page is no longer busy."""

import json
from contextlib import contextmanager

from browser import tab

PHONE = {"width": 320, "height": 568, "is_mobile": True, "has_touch": True}
DESKTOP = {"width": 1200, "height": 800}


def set_pace(page, milliseconds):
    style = f"document.documentElement.style.setProperty('--pace', {milliseconds})"
    page.add_init_script(f"addEventListener('DOMContentLoaded', () => {style})")


@contextmanager
def watched(browser, **device):
    """A page in which nothing may go wrong, but for a refused request."""
    with tab(browser, reduced_motion="reduce", **device) as page:
        set_pace(page, 0)
        yield page
        assert [fault for fault in page.faults if "status of 40" not in fault] == []
        assert [url for url in page.asked if not url.startswith("http://127.0.0.1:")] == []


def settle(page, shown="h1"):
    page.wait_for_selector(f"main:not([data-busy]) {shown}")


def visit(page, site, *parts):
    """Load the page at this address. A game may be given by its path."""
    page.goto(f"{site.url}?{len(page.asked)}#/{'/'.join(str(part).removeprefix('games/') for part in parts)}")
    settle(page)


def press(page, selector):
    page.click(selector)
    settle(page)


def choose(page, **choices):
    for name, value in choices.items():
        page.locator(f"label:has(input[name={name}][value={json.dumps(value)}])").click()


def asking(page):
    """Wait until the page wants a move, or the game is over."""
    settle(page, ".status")
    return page.get_attribute(".status", "data-kind") == "asking"


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


def figures(page):
    return page.locator(".figures strong").all_inner_texts()
