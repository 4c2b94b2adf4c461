"""Grading a game on drawn floors, one floor at a time: on a sample of its own floors, and on the held-out ones.

The floor is public, so an agent's exploitability over some floors is the mean of theirs.
"""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from agents.grading import exact, strategies
from agents.results.report import BY_RESPONSE, Bounds, Floors
from duel_core import Agent, Game, InputError
from duel_core.game import PERFECT
from duel_core.grader import Variants
from duel_core.io import inputs

TOO_MANY = "a mixture is searched only where the floors are few enough to solve"


def by_default(game: Game, asked: str | Game, options: Mapping[str, Any], players: Sequence[Agent]) -> Game:
    """`game`, on the floors that these agents were all made for, unless what was `asked` for says which floors.

    Loading insists on every other rule option, so this is the only one that could differ unseen.
    """
    if (
        isinstance(asked, Game)
        or "floors" not in game.options
        or any(inputs.matching(key, ["floors"]) for key in options)
    ):
        return game
    members = [member for player in players for member, _ in strategies.members_of(player) if member.policy is not None]
    floors = [member.made_for.options.get("floors") if member.made_for else None for member in members]
    if not floors or floors[0] in (None, game.options["floors"]) or any(each != floors[0] for each in floors):
        return game
    return type(game).create(game.options | {"floors": floors[0]})


def why_not_exact(game: Game, agent: Agent) -> str | None:
    """What stops the agent from being asked about every decision: of the whole game or, failing that, of each floor."""
    if not (reason := game.why_ungradable()):
        return strategies.why_not_exact(game.grader(), agent)
    variants = game.solver().variants()
    return strategies.why_not_exact(variants.grader(variants.own[0]), agent) if variants else reason


def bounds(game: Game, agent: Agent, progress: bool = False) -> Bounds | None:
    """Over the sample of the game's own floors, for an agent that `why_not_exact` has passed. None in other games."""
    if not (variants := game.solver().variants()):
        return None
    low, high = exact.of_variants(game, agent, variants.own, progress).mean(axis=0).tolist()
    graded, count = len(variants.own), variants.total
    where = f"a fixed sample of {graded} of the {count:,} floors" if graded < count else f"each of the {count} floors"
    method = "below, a response to its members' mean; above, one that is told the member;"
    return Bounds(low, high, 1.0, f"{method if low < high else BY_RESPONSE} on {where}")


def _each(game: Game, agent: Agent, drawings: Sequence[str], progress: bool) -> dict[str, float]:
    """None at all, if the agent refuses floors that are not its game's, as `perfect` and a best response do."""
    if not drawings or any(
        member.policy is None and member.name == PERFECT for member, _ in strategies.members_of(agent)
    ):
        return {}
    try:
        return dict(zip(drawings, exact.of_variants(game, agent, drawings, progress)[:, 0].tolist(), strict=True))
    except InputError:
        return {}


def _variants_for(game: Game, agent: Agent) -> Variants | None:
    return None if agent.members else game.solver().variants()


def held_out(game: Game, agent: Agent) -> float | None:
    """The mean over the held-out floors, for an agent that is graded exactly."""
    each = _each(game, agent, variants.held_out, False) if (variants := _variants_for(game, agent)) else {}
    return fmean(each.values()) if each else None


def _trained_on(agent: Agent, variants: Variants) -> Sequence[str]:
    """A sample of the floors in its stamp. With none, those of the game in which it is graded."""
    home: Any = agent.made_for
    if home is None:
        return variants.training
    own = home.solver().variants()
    return own.training if own else home.floors.drawings[:1]  # it was made for one fixed floor


def both(game: Game, agent: Agent, own: float, progress: bool) -> Floors | None:
    """Both figures, of an agent whose exact exploitability in the game is `own`."""
    if not (variants := _variants_for(game, agent)):
        return None
    each = _each(game, agent, variants.held_out, progress)
    if tuple(trained_on := _trained_on(agent, variants)) != tuple(variants.own):
        if not (training := _each(game, agent, trained_on, progress)):
            return None
        own = fmean(training.values())
    return Floors(training=own, held_out=fmean(each.values()) if each else None, each=each)
