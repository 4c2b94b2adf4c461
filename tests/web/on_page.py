"""Driving the page of `duel web`. Nothing here sleeps: each step waits until the page is no longer busy."""

import json
from contextlib import contextmanager

from browser import tab

DEVICES = {
    "desktop": {"width": 1200, "height": 800},
    "phone": {"width": 320, "height": 568, "is_mobile": True, "has_touch": True},
    "narrow": {"width": 320, "height": 700},  # and with a keyboard
}
PACE = "document.documentElement.style.setProperty('--pace', {})"


@contextmanager
def hurried(browser, device):
    with tab(browser, reduced_motion="reduce", **DEVICES[device]) as page:
        page.add_init_script(f"addEventListener('DOMContentLoaded', () => {PACE.format(0)})")
        yield page


def settle(page, shown="h1"):
    page.wait_for_selector(f"main:not([data-busy]) {shown}")


def visit(page, site, *parts):
    """Open this address afresh, without the time that a reload takes. A game may be given by its path."""
    address = f"#/{'/'.join(str(part).removeprefix('games/') for part in parts)}"
    if page.url.startswith(site.url):
        page.evaluate("async (to) => (document.activeElement.blur(), (await import('./js/api.js')).goTo(to))", address)
    else:
        page.goto(site.url + address)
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
