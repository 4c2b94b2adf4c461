"""Small stable-baselines3 models. Importing this skips a test module if the train extra is missing."""

import gymnasium
import numpy as np
import pytest
from graded import ENV_IDS, SORTS

from sorts_env import sorts_v0

torch = pytest.importorskip("torch")
sb3 = pytest.importorskip("stable_baselines3")
contrib = pytest.importorskip("sb3_contrib")

from stable_baselines3.common.torch_layers import BaseFeaturesExtractor  # noqa: E402

nn = torch.nn
KINDS = {name: getattr(sb3, name) for name in ("PPO", "A2C", "DQN")}
KINDS |= {name: getattr(contrib, name) for name in ("MaskablePPO", "TRPO", "QRDQN", "ARS", "RecurrentPPO")}
GREEDY = ("DQN", "QRDQN", "ARS")
QUICK = dict.fromkeys(("DQN", "QRDQN"), {"buffer_size": 64, "learning_starts": 4, "batch_size": 4})  # noqa: RUF024
QUICK |= {"A2C": {}, "TRPO": {"n_steps": 8, "batch_size": 8, "n_critic_updates": 1}, "ARS": {"n_delta": 2}}


class Squares(BaseFeaturesExtractor):
    """It has no weights, so nothing in the tensors betrays it."""

    def __init__(self, space):
        super().__init__(space, space.shape[0])

    def forward(self, observations):
        return observations**2


class Normed(Squares):
    def __init__(self, space):
        super().__init__(space)
        self.norm = nn.BatchNorm1d(space.shape[0])

    def forward(self, observations):
        return self.norm(observations)


def make_env(game=SORTS, **options):
    return gymnasium.make(ENV_IDS[game.name], opponent="random", **game.options, **options)


def dict_env():
    """One seat in the Parallel env's own space."""
    env, space = make_env(), sorts_v0.parallel_env(**SORTS.options).observation_space("player_0")
    return gymnasium.wrappers.TransformObservation(
        env, lambda seen: {"observation": seen, "action_mask": env.action_masks().astype(np.int8)}, space
    )


def make_model(kind="PPO", env=None, steps=0, policy=None, **policy_kwargs):
    env = env or make_env()
    inputs = "MultiInput" if isinstance(env.observation_space, gymnasium.spaces.Dict) else "Mlp"
    policy = policy or f"{inputs}{'Lstm' * (kind == 'RecurrentPPO')}Policy"
    quick = QUICK.get(kind, {"n_steps": 8, "batch_size": 8, "n_epochs": 1})
    model = KINDS[kind](policy, env, policy_kwargs=policy_kwargs, seed=0, device="cpu", **quick)
    if steps:
        model.learn(steps)
    with torch.no_grad():  # an untrained policy is nearly uniform, which would hide any mistake
        for weights in model.policy.parameters():
            weights += 0.2 * torch.randn_like(weights)
    return model


def saved(model, folder):
    model.save(folder / "model.zip")
    return folder / "model.zip"


def assert_plays_like(agent, model, game=SORTS, games=32):
    """Over whole games, and the beginnings of the next ones."""
    env = gymnasium.make_vec(
        ENV_IDS[game.name], games, encoding=agent.encoding, autoreset_mode="SameStep", opponent="random", **game.options
    )
    (observations, info), rng = env.reset(seed=0), np.random.default_rng(0)
    policy, space, normaliser = model.policy, model.observation_space, model.get_vec_normalize_env()
    ours = agent.policy.initial_state(games) if agent.stateful else None
    theirs, began, finished = None, np.ones(games, bool), np.zeros(games, bool)
    while not finished.all():
        masks, seen = info["action_mask"].astype(bool), observations
        if isinstance(space, gymnasium.spaces.Dict):
            seen = {key: {"observation": observations, "action_mask": info["action_mask"]}[key] for key in space}
        seen = seen if normaliser is None else normaliser.normalize_obs(seen)
        extra = {"action_masks": masks} if isinstance(model, contrib.MaskablePPO) else {}
        if agent.stateful:
            before = [torch.tensor(part * ~began[:, None, None]) for part in ours]
            answer, ours = agent.policy(observations, masks, tuple(part.numpy() for part in before))
            extra = {"lstm_states": [part.swapaxes(0, 1) for part in before], "episode_starts": torch.zeros(games)}
            chosen, theirs = model.predict(seen, theirs, began, deterministic=True)
            np.testing.assert_allclose(np.swapaxes(ours, 1, 2), theirs, atol=1e-4)
        else:
            answer, chosen = agent(observations, masks), model.predict(seen, deterministic=True, **extra)[0]
        np.testing.assert_allclose(answer[np.arange(games), chosen], answer.max(axis=1), atol=2e-5)
        if hasattr(policy, "get_distribution"):
            with torch.no_grad():
                choice = policy.get_distribution(policy.obs_to_tensor(seen)[0], **extra)
            np.testing.assert_allclose(answer, (choice[0] if agent.stateful else choice).distribution.probs, atol=2e-5)
        else:
            assert set(answer.flat) == {0, 1}
        observations, _, began, _, info = env.step((rng.random(masks.shape) * masks).argmax(axis=1))
        finished |= began
