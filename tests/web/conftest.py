import pytest
from served import serving

from mainspring_env import Mainspring
from sorts_env import Sorts

GUESTS = """
import numpy as np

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
