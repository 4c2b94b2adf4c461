"""The opponents of a learner: itself, its past selves, and any other agents."""

from collections.abc import Mapping
from typing import Any

import agents
from agents.loading.any_agent import UnknownAgentError
from duel_core import Agent, Game, InputError

SELF = "self"
PAST = "past"


def word_of(source: Any) -> str | None:
    """Return SELF or PAST if an opponent is a spelling of either, and otherwise None."""
    word = source.strip().lower() if isinstance(source, str) else None
    return word if word in (SELF, PAST) else None


def guest(game: Game, source: Any) -> Agent:
    """Load an opponent that is neither the learner nor a past self."""
    try:
        return agents.load(game, source)
    except UnknownAgentError as error:
        raise InputError(f"{error}; or, as an opponent, {SELF} or {PAST}, as in {SELF}=3") from None


def line_up(
    game: Game, opponents: Mapping[str, float], past_selves: int
) -> tuple[list[float], list[tuple[Agent | None, float]]]:
    """Return the weight of each past self; and the other opponents with their weights, where None is the learner."""
    past_weights = []
    others: list[tuple[Agent | None, float]] = []
    for name, weight in opponents.items():
        if word_of(name) == PAST:
            past_weights.append(weight)
        elif word_of(name) == SELF:
            others.append((None, weight))
        else:
            others.append((guest(game, name), weight))
    if not past_weights:
        return [], others
    return [sum(past_weights) / past_selves] * past_selves, others
