"""Sizes that fit a run's budget, by one rule for every algorithm.

The default sizes suit long runs. In a short one they would leave few updates, and the last rollout would overshoot the
budget. So they shrink in step with the budget.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from duel_core.io.sources import is_ours
from training.algorithms.protocol import Algorithm
from training.recipe import Recipe

LONG = 10_000_000  # moves. A run of so many, or of its default length, has the default sizes
MOVES_A_MINUTE = 20_000_000  # at which a budget of time counts, whatever the machine
SMALLEST = {"envs": 16, "batch_size": 256, "samples": 256, "match_games": 4}  # the settings that shrink


def moves_of(recipe: Recipe) -> float:
    """By the nearest of its limits."""
    times = [minutes * MOVES_A_MINUTE for minutes in (recipe.minutes, recipe.cpu_minutes) if minutes]
    return min(filter(None, [recipe.steps, recipe.moves, *times]))


def fitted(kind: type[Algorithm], recipe: Any, default: Recipe, given: Collection[str]) -> Any:
    """The recipe with smaller sizes, but for those that were given, or that a class of the user's has written."""
    share = moves_of(recipe) / min(moves_of(default), LONG)
    if share >= 1:
        return recipe
    chosen = {*given, *_written_by_user(kind)}
    sizes = {}
    for name, smallest in SMALLEST.items():
        if hasattr(recipe, name) and name not in chosen:
            size = getattr(recipe, name)
            sizes[name] = min(size, max(round(size * share), smallest))
    if "envs" in sizes and "batch_size" in chosen:  # a rollout must be able to fill the batch that was asked for
        sizes["envs"] = min(recipe.envs, max(sizes["envs"], -(-recipe.batch_size // recipe.rollout)))
    return replace(recipe, **sizes)


def _written_by_user(kind: type[Algorithm]) -> set[str]:
    written: set[str] = set()
    for owner in (*kind.__mro__, *kind.Settings.__mro__):
        if not is_ours(owner.__module__):
            written.update(vars(owner), *vars(owner).get("defaults", {}).values())
    return written
