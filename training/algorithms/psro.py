"""Policy-space response oracles (Lanctot et al., arXiv 1711.00832), with a Nash meta-solver.

Each round, PPO learns a response to the equilibrium mixture of the population, and joins it. Matches against the other
members fill in the table of payoffs, whose equilibrium is the next mixture, and the agent. Their moves are counted.

Departures: one population plays both seats; each response goes on from the last one's weights, with its last layer
shrunk so that it explores, and its schedules begun anew; and a round is a share of the run.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from agents.grading import match, nash
from duel_core import Agent, Game, InputError
from training.algorithms.parts.networks import alike
from training.algorithms.self_play import SelfPlay
from training.recipe import Count, Schedule, at

SHRINK = 0.1  # a response that has become sure of its moves would never try another


class PSRO(SelfPlay):
    @dataclass(frozen=True)
    class Settings(SelfPlay.Settings):
        entropy: Schedule = (0.1, 0.01)
        rounds: Count = 16  # responses in the whole run
        match_games: Count = 1000  # for each entry of the table of payoffs

        def __post_init__(self) -> None:
            super().__post_init__()
            if self.opponents != {"self": 1}:
                raise InputError("psro trains against its own population, so it takes no opponents")

    defaults: ClassVar = {
        "sorts": {
            "learning_rate": (0.018, 0.002),
            "entropy": (0.052, 0.00085),
            "gae_lambda": 0.25,
            "rounds": 6,
            "clip": 0.2,
        },
        "mainspring": {
            "learning_rate": (0.014, 0.0029),
            "entropy": (0.084, 0.044),
            "gae_lambda": 0.29,
            "rounds": 10,
            "clip": 0.2,
        },
        "openspiel": {
            "envs": 1024,
            "learning_rate": (0.022, 0.0089),
            "entropy": (0.39, 0.13),
            "gae_lambda": 0.27,
            "balance": 0.3,
            "rounds": 23,
            "match_games": 4000,
        },
        "openspiel:kuhn_poker": {
            "envs": 1024,
            "learning_rate": (0.02, 0.005),
            "entropy": (0.2, 0.02),
            "rounds": 12,
            "match_games": 10_000,
        },
    }

    search: ClassVar = {"rounds": (4, 40)}

    def __init__(self, game: Game, settings: Any, seed: int) -> None:
        super().__init__(game, settings, seed)
        self.population = [self.actor.copy().state_dict()]  # each member's weights
        self.payoffs = np.zeros((1, 1))
        self._members: list[Agent] = []
        self._meet_population()

    def scheduled(self, setting: Schedule | float) -> float:
        return at(setting, self.round_progress(self.settings.rounds))

    def learn(self, progress: float) -> dict[str, float]:
        figures = super().learn(progress)
        if self.round_ends(self.settings.rounds):
            figures["moves"] += self._add_response()
        return figures | {"members": len(self.population)}

    def _add_response(self) -> int:
        """Returns the number of moves in its matches."""
        self.population.append(self.actor.copy().state_dict())
        self._seat_members()
        *others, response = self._members
        games, seed = match.even_count(self.settings.match_games), int(self.rng.integers(2**62))
        matches = [match.play(self.game, (response, other), games, seed, other.name) for other in others]
        earned = np.array([each.results.mean() for each in matches])
        self.payoffs = np.pad(self.payoffs, (0, 1))
        self.payoffs[-1, :-1], self.payoffs[:-1, -1] = earned, -earned
        self._unsettle_actor()
        self.actor_optimiser.state.clear()
        self._meet_population()
        return sum(each.moves for each in matches)

    def _unsettle_actor(self) -> None:
        """The last layer is the one whose shrinking shrinks the logits. With no such layer, the actor begins anew."""
        actor = self.actor
        probes = actor.probes()
        wanted = SHRINK * actor.infer(probes)
        for name, _ in reversed(list(actor.named_modules())):
            shrunk = actor.copy()
            for weights in shrunk.get_submodule(name).parameters(recurse=False):
                weights.mul_(SHRINK)
            if alike(shrunk.infer(probes), wanted):
                actor.load_state_dict(shrunk.state_dict())
                return
        actor.load_state_dict(self.new_actor().state_dict())

    def _seat_members(self) -> None:
        """Make an agent of each member that has none yet."""
        for number in range(len(self._members), len(self.population)):
            member = self.actor.holding(self.population[number]).to_agent(f"member {number}")
            self._members.append(replace(member, greedy=self.settings.greedy))

    def _meet_population(self) -> None:
        self._seat_members()
        self.play_against(list(self.agent().items()))

    def agent(self) -> Any:
        weights = nash.weights(self.payoffs)
        return {member: weight for member, weight in zip(self._members, weights, strict=True) if weight > 1e-6}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self._members = []
        self._meet_population()

    def start_from(self, agent: Agent, state: Mapping[str, Any] | None = None) -> None:
        super().start_from(agent, state)
        self.population = [self.actor.copy().state_dict()]
        self._members = []
        self._meet_population()
