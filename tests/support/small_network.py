"""The least network that is not the stock MLP. The stored run of format 4 was trained with it."""

from torch import nn


class Small(nn.Sequential):
    def __init__(self, encoding, outputs):
        super().__init__(nn.Linear(encoding.size, 4), nn.Tanh(), nn.Linear(4, outputs))
