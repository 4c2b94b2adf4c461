"""A weighted mixture of agents. One member is drawn for each game, and plays all of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from agents.translated import speaking
from duel_core import Agent, Game, translation
from duel_core.agent import shares
from duel_core.engine import policy_state
from duel_core.view import VIEW_ENCODING


class Mixture:
    """The policy of a mixture that is called from Python. Envs and matches seat its members themselves."""

    def __init__(self, game: Game, members: Sequence[tuple[Agent, float]], encoding: str) -> None:
        self.members = [speaking(game, member, encoding) for member, _ in members]
        self.weights = [weight for _, weight in members]

    def initial_state(self, games: int, rng: np.random.Generator) -> tuple[Any, ...]:
        """Each game's member, and then each member's own state."""
        drawn = rng.choice(len(self.members), games, p=self.weights)
        return drawn, *(member.initial_state(games, rng) if member.stateful else () for member in self.members)

    def __call__(self, observations: Any, masks: np.ndarray, state: tuple[Any, ...]) -> tuple[np.ndarray, Any]:
        state = policy_state.owned(tuple(state), len(masks), "mixture")
        odds = np.empty(masks.shape, np.float32)
        for index in np.unique(state[0]):
            member, own, rows = self.members[index], state[1 + index], np.flatnonzero(state[0] == index)
            seen = [observations[row] for row in rows] if member.encoding == VIEW_ENCODING else observations[rows]
            if member.stateful:
                odds[rows], new = member(seen, masks[rows], policy_state.take(own, rows))
                policy_state.put(own, rows, new, member.name)
            else:
                odds[rows] = member(seen, masks[rows])
        return odds, state


def mix(game: Game, agents: Sequence[Agent], weights: Sequence[Any], name: str | None = None) -> Agent:
    """Mixtures among the agents give their members. An agent that has all the weight is returned as it is."""
    members = [
        (member, share * weight)
        for agent, share in zip(agents, shares(weights), strict=True)
        for member, weight in agent.members or [(agent, 1.0)]
    ]
    if len(drawn := [member for member, weight in members if weight]) == 1:
        return drawn[0]
    policies = [member for member, _ in members if member.policy is not None]
    encoding = next(
        name
        for name in (*(member.encoding or game.encoding().name for member in policies), *game.encodings, VIEW_ENCODING)
        if all(translation.holds(game, name, member.encoding) for member in policies)
    )
    policy: Any = Mixture(game, members, encoding)
    return Agent(
        name or " + ".join(f"{weight:.0%} {member.name}" for member, weight in members),
        policy,
        encoding,
        game=game,
        verified=all(member.verified for member, _ in members),
        members=tuple(members),
    )
