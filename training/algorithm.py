"""PPO with a magnet: the update that makes self-play settle instead of cycling.

The magnet is a running average of the learner's weights. The loss pulls the learner toward the magnet's policy, as in
magnetic mirror descent (Sokota et al., 2023), which damps the circling of two players who chase each other. The magnet
follows the learner, so the pull leaves no bias at the end; and being an average, it is the better player of the two.
"""

import copy
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from torch import Tensor, nn

from training.recipe import Recipe, at


def _log_probabilities(policy: Any, observations: Tensor, illegal: Tensor | None) -> Tensor:
    logits = policy.action_net(policy.mlp_extractor.forward_actor(observations))
    return (logits if illegal is None else logits.masked_fill(illegal, -1e8)).log_softmax(dim=1)


class Magnetic:
    """Replaces the update of PPO or MaskablePPO. Rollouts, advantages and files stay stable-baselines3's own."""

    policy: Any
    rollout_buffer: Any
    logger: Any
    device: Any

    def adopt(self, recipe: Recipe) -> None:
        self.recipe, self.progress = recipe, 0.0  # the trainer moves `progress` from 0 to 1
        self.magnet = copy.deepcopy(self.policy).requires_grad_(False)

    def train(self) -> None:
        recipe, policy, buffer = self.recipe, self.policy, self.rollout_buffer
        entropy_bonus, pull = at(recipe.entropy, self.progress), at(recipe.pull, self.progress)
        policy.optimizer.param_groups[0]["lr"] = at(recipe.learning_rate, self.progress)

        def flat(array: Any) -> Tensor:
            return torch.as_tensor(array, device=self.device).flatten(0, 1)

        observations, actions = flat(buffer.observations), flat(buffer.actions).long()
        old, advantages, returns = flat(buffer.log_probs), flat(buffer.advantages), flat(buffer.returns)
        illegal = flat(buffer.action_masks) == 0 if hasattr(buffer, "action_masks") else None

        for _ in range(recipe.epochs):
            for rows in torch.randperm(len(actions)).to(self.device).split(recipe.batch_size):
                seen, masked = observations[rows], None if illegal is None else illegal[rows]
                logs = _log_probabilities(policy, seen, masked)
                chances = logs.exp()
                ratio = (logs.gather(1, actions[rows]).squeeze(1) - old[rows]).exp()
                clipped = ratio.clamp(1 - recipe.clip, 1 + recipe.clip)
                gain = torch.minimum(ratio * advantages[rows], clipped * advantages[rows]).mean()
                entropy = -(chances * logs).sum(dim=1).mean()
                values = policy.value_net(policy.mlp_extractor.forward_critic(seen)).squeeze(1)
                value_loss = nn.functional.mse_loss(values, returns[rows])
                loss = value_loss / 2 - gain - entropy_bonus * entropy
                if pull:
                    cross_entropy = -(chances * _log_probabilities(self.magnet, seen, masked)).sum(dim=1).mean()
                    loss = loss + pull * (cross_entropy - entropy)
                policy.optimizer.zero_grad()
                loss.backward()
                policy.optimizer.step()

        share = min(len(actions) / at(recipe.averaging, self.progress), 1.0)
        with torch.no_grad():
            for average, current in zip(self.magnet.parameters(), policy.parameters(), strict=True):
                average.lerp_(current, share)
        self.logger.record("train/entropy", entropy.item())
        self.logger.record("train/value_loss", value_loss.item())


class MagneticPPO(Magnetic, PPO):  # type: ignore[misc]
    pass


class MagneticMaskablePPO(Magnetic, MaskablePPO):  # type: ignore[misc]
    pass


def make_model(recipe: Recipe, env: Any, seed: int) -> Any:
    model = (MagneticMaskablePPO if env.game.masked else MagneticPPO)(
        "MlpPolicy",
        env,
        n_steps=recipe.rollout,
        batch_size=recipe.batch_size,
        n_epochs=recipe.epochs,
        learning_rate=recipe.learning_rate[0],
        ent_coef=recipe.entropy[0],
        clip_range=recipe.clip,
        gamma=1.0,
        gae_lambda=recipe.gae_lambda,
        policy_kwargs={
            "net_arch": {"pi": list(recipe.actor), "vf": list(recipe.critic)},
            "activation_fn": nn.ReLU,
            "optimizer_kwargs": {"eps": 1e-8, "fused": True},
        },
        seed=seed,
        device=recipe.device,
    )
    model.adopt(recipe)
    return model
