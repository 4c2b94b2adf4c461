"""A network for Sorts that treats all letters alike, but for their worth. It reads the `letters` encoding.

duel train sorts --set network=examples/letter_network.py:LetterNetwork --steps 2M

No layer has weights for any one letter. Small networks make them from the letter's worth, so what is learned about one
letter serves the others too. Those run once for a whole batch, and so cost little.
"""

import torch
from torch import nn

from duel_core import InputError

FLAGS = ("both_dark", "one_marked", "both_marked", "turned_letter")  # the parts with a number for each letter
WIDTH = 96


def from_worth():
    """Return a small network from a letter's worth to a vector for each of its flags."""
    return nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, len(FLAGS) * WIDTH))


class LetterNetwork(nn.Module):
    def __init__(self, encoding, outputs):
        super().__init__()
        if encoding.name != "letters":
            raise InputError(f"LetterNetwork reads the encoding letters, not {encoding.name}")
        self.flags = [encoding.layout[name] for name in FLAGS]
        self.rest = slice(self.flags[-1].stop, encoding.layout["lead"].stop)  # the counts, the turn and the sticks
        self.per_action = outputs == encoding.actions  # logits or action values

        # An observation does not show the worths, so they are learned. They begin in the order of the standard game.
        (letters,) = encoding.shapes["turned_letter"]
        self.worths = nn.Parameter(torch.linspace(-2, 2, letters))
        self.reading = from_worth()
        self.read_rest = nn.Linear(self.rest.stop - self.rest.start, WIDTH)
        self.body = nn.Sequential(nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU())
        self.scoring = from_worth() if self.per_action else None
        self.head = nn.Linear(WIDTH, 1 if self.per_action else outputs)

    def forward(self, observations):
        flags = torch.stack([observations[:, part] for part in self.flags], dim=2)  # (rows, letters, flags)
        worths = self.worths[:, None]

        # A sum over the letters does not depend on their order.
        summed = flags.flatten(1) @ self.reading(worths).view(-1, WIDTH)
        position = self.body(summed / len(worths) + self.read_rest(observations[:, self.rest]))
        if not self.per_action:
            return self.head(position)

        # Each letter is scored by its own flags. The last action, which turns a dark sort, belongs to no letter.
        scores = position @ self.scoring(worths).view(-1, WIDTH).T / WIDTH**0.5
        by_letter = (scores.view_as(flags) * flags).sum(dim=2)
        return torch.cat([by_letter, self.head(position)], dim=1)
