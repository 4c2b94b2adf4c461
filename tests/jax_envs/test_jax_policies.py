"""A policy that uses JAX is graded as its NumPy copy is, and meets few sizes of batch."""

import numpy as np
import pytest

jax = pytest.importorskip("jax")

import agents  # noqa: E402
from duel_core import InputError  # noqa: E402
from duel_core.jax_policy import LARGE, SMALL  # noqa: E402

GAME = "sorts-small"
SCORES = np.random.default_rng(0).integers(1, 100, (43, 6)).astype(np.float32)


def choose(observations, masks, turns=0):
    """In NumPy or in JAX, as its arguments are. Its sums are of whole numbers, so both round alike."""
    return (((observations == 1) @ SCORES + turns) % 97 * masks + masks).argmax(axis=1)


class Plain:
    encoding, deterministic = "letters", True

    def __init__(self, answer):
        self.answer, self.sizes = answer, set()

    def __call__(self, observations, masks):
        self.sizes.add(len(masks))
        return self.answer(observations, masks)


class Remembering(Plain):
    def __init__(self, answer, zeros):
        super().__init__(answer)
        self.zeros, self.first_sizes = zeros, set()

    def initial_state(self, games):
        self.first_sizes.add(games)
        return (self.zeros((games, 1), np.float32),)

    def __call__(self, observations, masks, state):
        self.sizes.add(len(masks))
        return self.answer(observations, masks, state[0]), (np.asarray(state[0]) + 1,)


def graded(policy, **options):
    return agents.evaluate(GAME, policy, games=600, rungs=["random", "reader"], progress=False, **options)


@pytest.fixture(scope="module")
def numpy_copy():
    copy = Plain(choose)
    return copy, graded(copy).to_dict()


@pytest.mark.parametrize(
    "returned", [lambda answer: answer, np.asarray, lambda answer: answer.tolist()], ids=["jax", "numpy", "list"]
)
def test_whatever_it_returns_it_gets_three_sizes_and_the_grade_of_its_numpy_copy(returned, numpy_copy):
    jitted = jax.jit(lambda *given: choose(*given))
    ours = Plain(lambda *given: returned(jitted(*given)))
    copy, expected = numpy_copy
    assert graded(ours).to_dict() == expected
    assert len(ours.sizes) <= 3 < 20 < len(copy.sizes)


def test_so_does_one_with_memory():
    ours, copy = Remembering(jax.jit(choose), jax.numpy.zeros), Remembering(choose, np.zeros)
    assert graded(ours, exact=False).to_dict() == graded(copy, exact=False).to_dict()
    assert max(len(ours.sizes), len(ours.first_sizes)) <= 3 < 20 < len(copy.sizes)


@pytest.mark.parametrize("first", [1, 10, 300, 5000])
def test_every_row_gets_its_own_answer(first):
    policy = Plain(lambda *given: jax.device_put(choose(*given).astype(np.int32)))
    agent, rng = agents.load(GAME, policy), np.random.default_rng(0)
    for games in (first, 0, 1, 7, SMALL, SMALL + 1, LARGE - 1, LARGE, 2 * LARGE + 3, first):
        given = rng.integers(2, size=(games, 43)).astype(np.float32), np.ones((games, 6), bool)
        assert np.array_equal(agent.answer(*given), choose(*given))
    assert policy.sizes == {first, 0, SMALL, LARGE}


def test_a_costly_policy_is_asked_about_its_games_alone():
    policy = Plain(lambda *given: jax.device_put(choose(*given).astype(np.int32)))
    policy.costly = True
    agent = agents.load(GAME, policy)
    for games in (5, 3):
        agent(np.zeros((games, 43), np.float32), np.ones((games, 6)))
    assert policy.sizes == {5, 3}


def test_a_bad_answer_is_still_refused():
    agent = agents.load(GAME, Plain(lambda observations, masks: jax.device_put(np.int32(0))))
    for games in (2, 3):
        with pytest.raises(InputError, match="bad answer"):
            agent(np.zeros((games, 43), np.float32), np.ones((games, 6)))


@pytest.mark.parametrize("framework", ["jax.numpy", "torch"])
def test_probabilities_may_be_bfloat16(framework):
    arrays = pytest.importorskip(framework)
    agent = agents.load(GAME, Plain(lambda _, masks: arrays.asarray(masks / 2, dtype=arrays.bfloat16)))
    masks = np.arange(6)[None] < 2
    assert np.array_equal(agent(np.zeros((1, 43), np.float32), masks), masks / 2)


def test_a_network_for_another_encoding_is_told_which_it_was_shown():
    agent = agents.load(GAME, lambda seen, masks: jax.numpy.dot(seen, np.ones((43, 6))))
    with pytest.raises(TypeError, match="saw the default encoding"):
        agent(np.zeros((1, 93), np.float32), np.ones((1, 10)))
