"""Comparisons that cost almost nothing, in the current folder."""

from pathlib import Path

import training

TESTS = Path(__file__).parents[1]
RULES = {"worths": [1, 2, 3]}
TOY = "toy.py:Leaning"


def compare(*algorithms, game="sorts", out="out", **changes):
    usual = {"seeds": 1, "moves": "1k", "jobs": 1, "gradings": 2, "options": RULES, "progress": False}
    return training.compare(game, algorithms, out, **usual | changes)


def stamps(pattern):
    return {path: path.stat().st_mtime_ns for path in Path("out").glob(pattern)}


def forbid_work(monkeypatch):
    """From now on, nothing may be trained, and no duel played."""
    from training.comparison.jobs import Surveying
    from training.comparison.workers import Pool

    each = Pool.each

    def only_surveys(pool, jobs):
        assert all(isinstance(job, Surveying) for job in jobs), "work was done again"
        return each(pool, jobs)

    monkeypatch.setattr(Pool, "each", only_surveys)
