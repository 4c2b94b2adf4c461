"""A scripted Sorts bot that reads views, not observations. Also: duel eval sorts examples/scripted_bot.py:policy

It takes the dearest pair that it can see. When it turns a new letter it flips a marked sort next, not a dark one, so
as to show its rival nothing more.
"""

import argparse

import numpy as np

import agents


def move(view, legal):
    """Return the place to flip. In `view.case`, `?` is dark, `.` is claimed, and a letter is marked or turned."""
    dark = [place for place in legal if view.case[place] == "?"]
    marked = [place for place in legal if view.case[place] != "?"]
    if view.turned is None:
        paired = [place for place in marked if view.case.count(view.case[place]) == 2]
        return max(paired, key=lambda place: view.case[place]) if paired else dark[0]
    partner = [place for place in marked if view.case[place] == view.case[view.turned]]
    return [*partner, *marked, *dark][0]  # in order of preference


def policy(views, masks):
    return [move(view, np.flatnonzero(mask)) for view, mask in zip(views, masks, strict=True)]


policy.encoding = "view"  # be handed a list of views, and answer with moves
policy.name = "scripted bot"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=2000, help="against each rung")
    args = parser.parse_args()

    report = agents.evaluate("sorts", policy, games=args.games, exact=False)
    print(report)
