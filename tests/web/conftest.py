from contextlib import ExitStack
from functools import cache

import pytest
from browser import chromium
from liars_dice import Dice
from on_page import PACE, hurried
from served import serving

from mainspring_env import Mainspring
from sorts_env import Sorts

GUESTS = """
import numpy as np
import agents

def lowest(observations, masks):
    return masks.argmax(axis=1)

lowest.deterministic = True

class Counter:
    "Winds its nth winding at its nth move."
    encoding = "view"

    def initial_state(self, games):
        return np.zeros(games, int)

    def __call__(self, views, masks, count):
        return count + 0 * views[0].wind, count + 1

counter = Counter()

def uniform(observations, masks):
    return np.full(masks.shape, 1 / masks.shape[1])

uniform.encoding = "letters"

def always(move):
    return agents.Agent(str(move), lambda observations, masks: [move] * len(masks), deterministic=True)

mixture = agents.load("mainspring-crowded", {always(0): 3, always(21): 1})
greedy = agents.load("mainspring-crowded", "champion", greedy=True)
"""


@pytest.fixture(scope="session")
def guests(tmp_path_factory):
    """The names of two agents, which have markup in them. The second plays only Mainspring."""
    path = tmp_path_factory.mktemp("guests") / "<b>x<" / "b>.py"
    path.parent.mkdir()
    path.write_text(GUESTS)
    return f"{path}:lowest", f"{path}:counter"


@pytest.fixture(scope="module")
def site(guests):
    """Both games under small rules. Every game has the same deal."""
    pytest.importorskip("starlette")
    pytest.importorskip("uvicorn")
    with serving([Sorts([1, 2, 3, 4]), Mainspring(winds=4)], guests) as site:
        yield site


@pytest.fixture(scope="module")
def served_studio(guests):
    pytest.importorskip("starlette")
    pytest.importorskip("uvicorn")
    file = guests[0].rpartition(":")[0]
    names = [f"{file}:{name}" for name in ("counter", "uniform", "mixture", "greedy")]
    with serving([Sorts([1, 2, 3, 4]), Mainspring(floor="crowded"), Dice()], names) as site:
        yield site


@pytest.fixture
def studio(served_studio):
    """A server with an agent of each kind and a user's game, which holds no games yet."""
    served_studio.restart()
    return served_studio


@pytest.fixture(scope="module")
def tabs():
    """A device's tab, by its name. Tests share it, as a new one takes longer than most of them do."""
    with chromium() as browser, ExitStack() as opened:
        yield cache(lambda device: opened.enter_context(hurried(browser, device)))


def borrowed(page):
    """Nothing may go wrong in it, but for a refused request."""
    size, page.faults[:] = page.viewport_size, []
    yield page
    page.unroute_all()
    page.set_viewport_size(size)
    page.evaluate(f"localStorage.clear(); {PACE.format(0)}")
    assert [fault for fault in page.faults if "status of 40" not in fault] == []
    assert [url for url in page.asked if not url.startswith("http://127.0.0.1:")] == []


@pytest.fixture
def page(tabs):
    yield from borrowed(tabs("narrow"))


@pytest.fixture(params=["desktop", "phone"])
def device(tabs, request):
    yield from borrowed(tabs(request.param))
