import pytest
from browser import chromium
from liars_dice import Dice
from on_page import DESKTOP, PHONE, watched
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
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Narrow, and with a keyboard."""
    with watched(browser, width=320, height=700) as page:
        yield page


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def device(browser, request):
    with watched(browser, **request.param) as page:
        yield page
