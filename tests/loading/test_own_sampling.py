"""A stable-baselines3 model is graded by the probabilities with which its `predict` draws, or it is refused."""

import numpy as np
import pytest
from graded import SORTS
from sb3_models import KINDS, Squares, assert_plays_like, make_env, make_model, nn, saved, sb3, torch
from stable_baselines3.common.distributions import CategoricalDistribution
from stable_baselines3.common.policies import ActorCriticPolicy

import agents
import training
from agents import copies
from agents.loading.sb3.lstm import Recurrent

pytestmark = pytest.mark.torch


class Sharper(CategoricalDistribution):
    def proba_distribution(self, action_logits):
        return super().proba_distribution(5 * action_logits)


class Cold(CategoricalDistribution):
    def sample(self):
        return torch.distributions.Categorical(logits=self.distribution.logits / 0.9).sample()


class TopThree(CategoricalDistribution):
    def sample(self):
        probs, actions = self.distribution.probs.topk(3)
        return actions.gather(1, probs.multinomial(1))[:, 0]


class Exploring(CategoricalDistribution):
    def sample(self):
        drawn = super().sample()
        return torch.where(torch.rand(drawn.shape) < 0.05, 0, drawn)


class Chooses(ActorCriticPolicy):
    def __init__(self, *arguments, distribution, **options):
        super().__init__(*arguments, **options)
        self.action_dist = distribution(self.action_space.n)


def test_a_distribution_of_its_own_gives_its_own_probabilities(tmp_path):
    swapped, declared = make_model(), make_model(policy=Chooses, distribution=Sharper)
    swapped.policy.action_dist = Sharper(8)
    assert_plays_like(agents.load(SORTS, swapped), swapped)
    assert_plays_like(agents.load(SORTS, saved(declared, tmp_path), trust=True), declared)
    with pytest.raises(ValueError, match="differs from its copy"):
        agents.export(SORTS, swapped, tmp_path / "a.safetensors")


@pytest.mark.parametrize(
    ("distribution", "cause"),
    [(Cold, "does not sample from"), (TopThree, "in a way of its own"), (Exploring, "in a way of its own")],
)
def test_sampling_of_its_own_is_refused_even_while_it_is_nearly_uniform(distribution, cause, tmp_path):
    model = sb3.PPO(Chooses, make_env(), policy_kwargs={"distribution": distribution}, seed=0)
    for source in (model, saved(model, tmp_path)):
        with pytest.raises(ValueError, match=cause):
            agents.load(SORTS, source, trust=True)


@pytest.mark.parametrize("kind", ["PPO", "MaskablePPO", "RecurrentPPO"])
def test_an_algorithm_that_never_samples_is_refused(kind):
    class Sure(KINDS[kind]):
        def predict(self, observation, deterministic=False, **options):
            return super().predict(observation, deterministic=True, **options)

    model = make_model(kind)
    model.__class__ = Sure
    with pytest.raises(ValueError, match="in a way of its own"):
        agents.load(SORTS, model)


def test_a_zip_with_a_predict_of_its_own_is_refused(tmp_path):
    model = make_model()
    model.predict = lambda observation, **options: (np.zeros(len(observation), int), None)
    with pytest.raises(ValueError, match="a `predict` of its own"):
        agents.load(SORTS, saved(model, tmp_path))


def test_loading_draws_none_of_the_models_random_numbers():
    model = make_model()
    before = torch.get_rng_state()
    agents.load(SORTS, model)
    assert torch.equal(torch.get_rng_state(), before)


class Unusual(Squares):
    def __init__(self, space, kind):
        super().__init__(space)
        table = torch.rand(space.shape[0], space.shape[0])
        self.register_buffer("table", table.to_sparse() if kind == "sparse" else (9 * table).to(getattr(torch, kind)))
        self.scale = nn.Parameter(torch.tensor(0.01))

    def forward(self, observations):
        return self.scale * observations @ self.table.to_dense().float()


@pytest.mark.parametrize("kind", ["bfloat16", "sparse", "int8"])
def test_a_sound_zip_with_tensors_that_numpy_lacks_asks_for_trust_and_plays(kind, tmp_path):
    model = make_model(features_extractor_class=Unusual, features_extractor_kwargs={"kind": kind})
    with pytest.raises(ValueError, match="--trust"):
        agents.load(SORTS, saved(model, tmp_path))
    assert_plays_like(agents.load(SORTS, saved(model, tmp_path), trust=True), model)


def test_a_recurrent_model_plays_itself_and_its_past_with_their_memories():
    def rewards(env):
        env.seed(0)
        env.reset()
        return np.array([env.step(np.arange(16) * step % 64)[1] for step in range(40)])

    env = training.self_play_env("mainspring", 16, opponent={"self": 1, "past": 1}, past_selves=1, freeze_every=10**6)
    model = make_model("RecurrentPPO", env, lstm_hidden_size=8)
    env.play_as(model)
    agent = agents.load("mainspring", model)
    twins = {agent: 1, agents.Agent("past", env.past[0]): 1}
    played = rewards(env)
    assert played.any() and np.array_equal(played, rewards(training.vec_env("mainspring", 16, opponent=twins)))

    env.freeze_every = 64
    first = env.past[0]
    model.learn(256)
    assert isinstance(env.past[0], Recurrent)
    with pytest.raises(ValueError, match="probabilities differ"):
        copies.check(env.game, first, env.past[0])
