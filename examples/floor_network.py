"""A network for drawn floors. It mirrors each position into one form, and looks round both couriers.

duel train mainspring-drawn --set network=examples/floor_network.py:FloorNetwork --steps 2M
"""

import torch
from torch import nn

from duel_core import InputError

GRIDS = ("own_courier", "rival_courier", "vises")
GEARS = torch.tensor([[0, 1, 2, 3], [1, 0, 2, 3], [0, 1, 3, 2], [1, 0, 3, 2]])  # up, down, left, right, in each mirror


class FloorNetwork(nn.Module):
    def __init__(self, encoding, outputs):
        super().__init__()
        if "vises" not in encoding.layout:
            raise InputError(f"FloorNetwork needs to see the vises: use the encoding plan, not {encoding.name}")
        self.layout = encoding.layout
        self.shape = encoding.shapes["vises"]
        self.per_action = outputs == encoding.actions  # logits or action values, which are mirrored back

        # For each square, the 5 × 7 squares round it. All those beyond a wall have the number after the last square's.
        squares = self.shape[0] * self.shape[1]
        numbers = nn.functional.pad(torch.arange(squares).view(self.shape), (3, 3, 2, 2), value=squares)
        self.register_buffer("windows", numbers.unfold(0, 5, 1).unfold(1, 7, 1).reshape(squares, 35))
        windings = 16 * GEARS[:, :, None, None] + 4 * GEARS[:, None, :, None] + GEARS[:, None, None, :]
        self.register_buffer("windings", windings.flatten(1))  # what each mirror makes of each winding

        inputs = 3 * squares + 3 * 35 + encoding.shapes["lead"][0] + encoding.shapes["wind"][0]
        self.body = nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU())
        self.head = nn.Linear(128, 4 + 16 + 64 if self.per_action else outputs)

    def forward(self, observations):
        parts = {name: observations[:, part] for name, part in self.layout.items()}
        grids = torch.stack([parts[name] for name in GRIDS], dim=1).unflatten(2, self.shape)

        # The mover always races to the right. The first square that differs from its image decides which way is up.
        coral = parts["house"][:, 1] > 0
        grids = torch.where(coral[:, None, None, None], grids.flip(3), grids)
        difference = (grids - grids.flip(2)).flatten(1)
        upended = difference.gather(1, difference.abs().argmax(dim=1, keepdim=True))[:, 0] > 0
        grids = torch.where(upended[:, None, None, None], grids.flip(2), grids)

        own, rival, vises = grids.flatten(2).unbind(1)
        own_window = self.windows[own.argmax(dim=1)]
        rival_window = self.windows[rival.argmax(dim=1)]
        blocked = nn.functional.pad(vises, (0, 1), value=1) - 0.5
        near = nn.functional.pad(rival, (0, 1)).gather(1, own_window)
        windows = [near, blocked.gather(1, own_window), blocked.gather(1, rival_window)]
        outputs = self.head(self.body(torch.cat([own, rival, vises, *windows, parts["lead"], parts["wind"]], dim=1)))
        if not self.per_action:
            return outputs

        # Windings that begin alike share a term for their first gear, and one for their first two.
        first, first_two, whole = outputs.split([4, 16, 64], dim=1)
        logits = first.repeat_interleave(16, dim=1) + first_two.repeat_interleave(4, dim=1) + whole
        return logits.gather(1, self.windings[2 * coral.long() + upended.long()])
