"""Grading a game that draws a variant of its rules for each deal, one variant at a time, over its solver's splits.

The variant is public, so an agent's exploitability over some variants is the mean of theirs.
"""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from agents.grading.strategies import in_threads, is_perfect, is_thread_safe, members_of, strategy_of
from agents.reports.results import BY_RESPONSE, Bounds, Floors, Sample
from duel_core import Agent, Game, InputError
from duel_core.grader import HELD_OUT, OWN, TRAINING, Grader
from duel_core.io import inputs
from duel_core.io.cache import Arrays, cached


def on_own_variants(game: Game, asked: str | Game, options: Mapping[str, Any], players: Sequence[Agent]) -> Game:
    """The game on the variants that these agents were all made for, unless the user's request says which variants.

    `game` was made from `asked` and `options`. Loading insists on every other rule option, so only this one can differ.
    """
    option = game.solver().variants_option
    if isinstance(asked, Game) or option not in game.options or any(inputs.matching(key, [option]) for key in options):
        return game
    members = [member for player in players for member, _ in members_of(player) if not member.is_rung]
    stamped = [member.made_for.options.get(option) if member.made_for else None for member in members]
    if not stamped or stamped[0] in (None, game.options[option]) or any(other != stamped[0] for other in stamped):
        return game
    return game.create(game.options | {option: stamped[0]})


def _bounds_on_variant(grader: Grader, agent: Agent) -> tuple[float, float]:
    """Bounds on an agent's exploitability in one variant. They differ only for a mixture, which is not searched."""
    members, weights = zip(*members_of(agent), strict=True)
    strategies = [strategy_of(grader, member, threaded=False) for member in members]
    high = float(np.dot(weights, [grader.respond(strategy)[0] for strategy in strategies]))
    if not agent.members:
        return high, high
    _, actions = grader.respond(np.tensordot(weights, strategies, 1))
    response = grader.pure(actions)
    earned = float(np.dot(weights, [grader.duel(response, strategy) for strategy in strategies]))
    return min(max(earned, 0.0), high), high


def bounds_of_each(game: Game, agent: Agent, variants: Sequence[str], progress: bool = False) -> np.ndarray:
    """A row for each variant, with the lower and the upper bound on the agent's exploitability there."""
    solver = game.solver()

    def grade_variant(name: str) -> tuple[float, float]:
        return _bounds_on_variant(solver.variant_grader(name), agent)

    def compute() -> Arrays:
        label = f"Grading {agent.name} on {len(variants)} {solver.variants_option}"
        return {"all": np.array(in_threads(grade_variant, variants, label, progress, is_thread_safe(agent)))}

    arrays = cached(game, f"{agent.name} on {variants}", compute) if agent.is_rung else compute()
    return arrays["all"]


def bounds(game: Game, agent: Agent, progress: bool) -> Bounds:
    """Bounds on an agent's mean exploitability over the sample of the game's own variants."""
    solver = game.solver()
    variants = solver.splits()[OWN]
    low, high = bounds_of_each(game, agent, variants, progress).mean(axis=0).tolist()
    sample = Sample(solver.variants_option, len(variants), len(solver.variant_names()))
    method = BY_RESPONSE
    if low < high:
        method = "below, a response to its members' mean; above, one that is told the member;"
    return Bounds(low, high, 1.0, f"{method} on {sample}", "split", sample)


def _exploitabilities(game: Game, agent: Agent, variants: Sequence[str], progress: bool) -> dict[str, float]:
    """The exploitability in each variant, or none if the agent is tied to its game's, as a best response is."""
    if not variants or is_perfect(agent):
        return {}
    try:
        return dict(zip(variants, bounds_of_each(game, agent, variants, progress)[:, 0].tolist(), strict=True))
    except InputError:
        return {}


def held_out(game: Game, agent: Agent) -> float | None:
    """The mean exploitability over the held-out variants of an agent that is graded exactly, or None."""
    variants = () if agent.members else game.solver().splits().get(HELD_OUT, ())
    by_variant = _exploitabilities(game, agent, variants, False)
    return fmean(by_variant.values()) if by_variant else None


def training_and_held_out(game: Game, agent: Agent, exploitability: float, progress: bool) -> Floors | None:
    """An agent's figures on both splits, given its exact exploitability in the game. A mixture has none.

    Its training variants are those of the game in its stamp or, if it has no stamp, of this game.
    """
    splits = game.solver().splits()
    if agent.members or not splits:
        return None
    by_variant = _exploitabilities(game, agent, splits[HELD_OUT], progress)
    home = (agent.made_for or game).solver()
    trained_on = home.splits().get(TRAINING, home.variant_names()[:1])  # a game without splits has one fixed variant
    if tuple(trained_on) == tuple(splits[OWN]):
        training = exploitability
    elif trained := _exploitabilities(game, agent, trained_on, progress):
        training = fmean(trained.values())
    else:
        return None
    return Floors(training=training, held_out=fmean(by_variant.values()) if by_variant else None, each=by_variant)
