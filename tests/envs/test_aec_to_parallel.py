"""PettingZoo's own conversion of the AEC env."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from pettingzoo.utils.conversions import aec_to_parallel

from mainspring_env import mainspring_v0
from sorts_env import sorts_v0


def test_mainspring_converted_plays_the_games_of_its_parallel_env():
    converted, native, rng = (
        aec_to_parallel(mainspring_v0.env()),
        mainspring_v0.parallel_env(),
        np.random.default_rng(0),
    )
    for seed in range(3):
        assert data_equivalence(converted.reset(seed=seed)[0], native.reset(seed=seed)[0], exact=True)
        while native.agents:
            actions = {agent: rng.integers(64) for agent in native.agents}
            ours, theirs = converted.step(actions), native.step(actions)
            assert data_equivalence(ours[0], theirs[0], exact=True) and ours[1:4] == theirs[1:4]
        assert not converted.agents


def test_sorts_is_refused_as_its_turns_are_no_cycle():
    with pytest.raises(AssertionError, match="is_parallelizable"):
        aec_to_parallel(sorts_v0.env())
