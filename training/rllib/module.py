"""The RLModule that plays both seats: an actor with masks, and a critic."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import nn

from agents import Network

MASKED_OUT = -1e9  # finite, as the entropy multiplies each logit by its probability


def _mlp(*sizes: int) -> nn.Sequential:
    layers = [layer for shape in pairwise(sizes) for layer in (nn.Linear(*shape), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class DuelModule(TorchRLModule, ValueFunctionAPI):
    """An actor and a critic. The model config holds `hidden`, their layers' sizes, and the game's `masked`."""

    def setup(self) -> None:
        size = self.observation_space.shape[0]
        hidden = self.model_config["hidden"]
        self.actor = _mlp(size, *hidden, int(self.action_space.n))
        self.critic = _mlp(size, *hidden, 1)

    def _forward(self, batch: Mapping[str, Any], **kwargs: Any) -> dict[str, torch.Tensor]:
        observations = batch[Columns.OBS]
        logits = self.actor(observations)
        if self.model_config["masked"]:
            logits = logits.masked_fill(observations[:, : logits.shape[1]] == 0, MASKED_OUT)
        return {Columns.ACTION_DIST_INPUTS: logits}

    def compute_values(self, batch: Mapping[str, Any], embeddings: Any = None) -> torch.Tensor:
        return self.critic(batch[Columns.OBS]).squeeze(-1)

    @torch.no_grad()
    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return the probabilities that RLlib's own inference gives, against which the NumPy copy is checked."""
        seen = np.hstack([masks, observations]) if self.model_config["masked"] else observations
        batch = {Columns.OBS: torch.as_tensor(seen, dtype=torch.float32, device=next(self.parameters()).device)}
        return self.forward_inference(batch)[Columns.ACTION_DIST_INPUTS].softmax(dim=1).cpu().numpy()

    def network(self) -> Network:
        """Return the actor as it is now, to be played or exported without Ray or PyTorch."""
        tensors = {name: tensor.cpu().numpy() for name, tensor in self.actor.state_dict().items()}
        names = [name for name, layer in self.actor.named_children() if isinstance(layer, nn.Linear)]
        masked = self.model_config["masked"]
        return Network.of(tensors, names, "relu", masked=masked, reads_mask=masked)
