"""`model.zip`: a run's agent and critic as an ordinary stable-baselines3 file."""

import io

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from torch import nn

import agents
from agents.loading.sb3.stock_policies import GREEDY
from training.algorithms.protocol import Algorithm
from training.algorithms.self_play import SelfPlay
from training.recipe import at
from training.sb3.vec import DuelVecEnv

_PLACES = {"actor": ("policy_net", "action_net"), "critic": ("value_net", "value_net")}  # hidden layers, and the last
# For whoever trains the model further. The run's own rate and batches do not suit SB3's Adam and few games.
_UPDATES = {"learning_rate": 1e-4, "n_steps": 128, "batch_size": 256, "n_epochs": 4}


def sb3_names(role: str, depth: int) -> list[str]:
    """Return SB3's name for each weight and bias in turn, in an actor or a critic with so many hidden layers."""
    hidden, last = _PLACES[role]
    layers = [*(f"mlp_extractor.{hidden}.{2 * index}" for index in range(depth)), last]
    return [f"{layer}.{kind}" for layer in layers for kind in ("weight", "bias")]


def sb3_file(algorithm: Algorithm) -> bytes | None:
    """Return a zip for `PPO.load`, or with masks for `MaskablePPO.load`. Only stock MLPs have one: else return None."""
    if not isinstance(algorithm, SelfPlay):
        return None
    game = algorithm.game
    settings = algorithm.settings
    actor = algorithm.agent()
    if not isinstance(actor, agents.Network) or actor.activation != "relu" or actor.reads_mask:
        return None
    critic = algorithm.critic
    if critic.blueprint.builder is not None or critic.blueprint.both_seats or critic.blueprint.outputs != 1:
        return None
    widths = [len(bias) for _, bias in actor.layers[:-1]]
    with torch.random.fork_rng([]):
        model = (MaskablePPO if game.masked else PPO)(
            "MlpPolicy",
            DuelVecEnv(game, 2, opponent=game.rungs[0], encoding=settings.encoding),
            ent_coef=at(settings.entropy, 1),
            normalize_advantage=settings.normalise,
            clip_range=settings.clip,
            gamma=1.0,
            gae_lambda=settings.gae_lambda,
            policy_kwargs={
                "net_arch": {"pi": widths, "vf": list(critic.blueprint.hidden)},
                "activation_fn": nn.ReLU,
                "ortho_init": False,
            },
            device="cpu",
            **_UPDATES,  # type: ignore[arg-type]
        )
    names = sb3_names("actor", len(widths)) + sb3_names("critic", len(critic.blueprint.hidden))
    weights = [*map(torch.tensor, actor.weights), *critic.state_dict().values()]
    model.policy.load_state_dict(dict(zip(names, weights, strict=True)))
    setattr(model, GREEDY, settings.greedy)
    file = io.BytesIO()
    model.save(file)
    return file.getvalue()
