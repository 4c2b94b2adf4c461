"""Libraries such as skrl tell an env's kind from the direct bases of its class."""

import gymnasium
import pytest

IDS = ["sorts_env:Sorts-v0", "mainspring_env:Mainspring-v0", "liars_dice:Dice-v0"]


@pytest.mark.parametrize("env_id", IDS)
def test_a_direct_base_is_gymnasiums(env_id):
    assert gymnasium.Env in type(gymnasium.make(env_id)).__bases__
    assert gymnasium.vector.VectorEnv in type(gymnasium.make_vec(env_id, 2)).__bases__


def test_a_subclass_keeps_its_methods_and_its_kind():
    class Doubled(type(gymnasium.make(IDS[0]))):
        def reset(self, **arguments):
            observation, info = super().reset(**arguments)
            return 2 * observation, info

    assert gymnasium.Env in Doubled.__bases__
    assert Doubled().reset(seed=0)[0].max() == 2
