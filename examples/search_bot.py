"""A Sorts agent that searches: it tries each move on many redrawn copies of its view, and plays them to the end.

`reset(options={"view": view})` deals the dark letters afresh in each copy, so the search cannot see the real ones. The
playouts read observations alone, so they do not act on a copy's secrets either.
"""

import argparse

import numpy as np

import agents
from sorts_env import sorts_v0


class Search:
    encoding = "view"  # be handed a list of views, and answer with moves
    name = "search"

    def __init__(self, copies=256, seed=0):
        self.games = sorts_v0.batch_env(copies, autoreset=False, reward="margin")
        self.games.reset(seed=seed)

    def __call__(self, views, masks):
        return [self.move(view, np.flatnonzero(mask)) for view, mask in zip(views, masks, strict=True)]

    def move(self, view, legal):
        dark = [place for place in legal if view.case[place] == "?"]
        marked = {view.case[place]: place for place in legal if view.case[place] != "?"}
        moves = np.array([*marked.values(), *dark[:1]])  # sorts that look alike are the same move
        if len(moves) == 1:
            return moves[0]

        tried = np.arange(self.games.num_envs) % len(moves)  # the index of each copy's first move
        self.games.reset(options={"view": view})
        step = self.games.step([moves[tried]] * 2)  # the waiting seat's action is ignored
        margins = step.rewards[view.mover].copy()
        while step.to_move.any():
            step = self.games.step([self.playout(step.observations[0])] * 2)
            margins += step.rewards[view.mover]
        mean_margins = np.bincount(tried, margins) / np.bincount(tried)
        return moves[np.argmax(mean_margins)]

    def playout(self, observations):
        """Return each copy's move, by a simple rule.

        It finishes a pair if it can see one, and begins the dearest marked pair unless a dark sort is likely to match.
        """
        part = {name: observations[:, columns] for name, columns in self.games.layouts[0].items()}
        first_flip = 1 - part["turned_dark"] - part["turned_marked"]
        match_unlikely = 2 * part["one_marked"].sum(axis=1) <= part["place_dark"].sum(axis=1)
        in_a_pair = part["place_matches"] + first_flip * match_unlikely[:, None] * part["place_paired"]
        preferences = in_a_pair * (1 + part["place_letter"]) + part["place_dark"]
        return np.argmax(preferences, axis=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=256, help="playouts for each decision")
    parser.add_argument("--games", type=int, default=100, help="against each rung")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    report = agents.evaluate("sorts", Search(args.copies, args.seed), games=args.games, exact=False)
    print(report)
