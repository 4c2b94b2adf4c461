"""`act` sees that a new game has begun, even if its seat moved only once in the last."""

import numpy as np
import pytest

import agents
from duel_core.view import observe


def always(action):
    return lambda observations, masks: np.full(len(masks), action)


@pytest.mark.parametrize(("name", "options"), [("openspiel:kuhn_poker", {}), ("mainspring", {"winds": 1})])
def test_a_mixture_draws_its_member_for_each_game(name, options):
    if name.startswith("openspiel"):
        pytest.importorskip("pyspiel")
    game, rng = agents.make_game(name, **options), np.random.default_rng(0)
    mixture = agents.load(game, {always(0): 1, always(1): 1})
    state = (
        game.grader().states(np.arange(1))[0]
        if name.startswith("openspiel")
        else game.state_of(game.random_position(rng))
    )
    observation = observe(game, state, np.zeros(1, np.int64), game.encoding())[0][0]
    assert 30 < sum(mixture.act(observation, rng=rng) for _ in range(100)) < 70
