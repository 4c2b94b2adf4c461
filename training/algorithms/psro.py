"""Policy-space response oracles (Lanctot et al., arXiv 1711.00832), with a Nash meta-solver.

Each round, PPO learns a response to the equilibrium mixture of the population, and joins it. Matches against the other
members fill in the table of payoffs, whose equilibrium is the next mixture, and the agent. Their moves are counted.

Departures: one population plays both seats; each response goes on from the last one's weights, with its last layer
shrunk so that it explores, and its schedules begun anew; and a round is a share of the run.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np

from agents.grading import match, nash
from duel_core import Agent, Game, InputError
from training.algorithms.parts.network_checks import same_outputs
from training.algorithms.self_play import SelfPlay
from training.recipe import Count, Schedule, at

SHRINK = 0.1  # the factor on a new response's logits, as one that is sure of its moves would never try another


class PSRO(SelfPlay):
    @dataclass(frozen=True)
    class Settings(SelfPlay.Settings):
        entropy: Schedule = (0.1, 0.01)
        rounds: Annotated[Count, "responses in the whole run"] = 16
        match_games: Annotated[Count, "games for each entry of the table of payoffs"] = 1000

        def __post_init__(self) -> None:
            super().__post_init__()
            if self.opponents != {"self": 1}:
                raise InputError("psro trains against its own population, so it takes no opponents")

    settings: Settings
    search: ClassVar = {"rounds": (4, 40)}

    def __init__(self, game: Game, settings: Settings, seed: int) -> None:
        super().__init__(game, settings, seed)
        self.population = [self.actor.copy().state_dict()]  # each member's weights
        self.payoffs = np.zeros((1, 1))  # what the row's member earns against the column's
        self._agents: list[Agent] = []
        self._play_the_equilibrium()

    def scheduled(self, setting: Schedule | float) -> float:
        """Return a setting's present value. Its schedule begins anew in each round."""
        return at(setting, self.round_progress(self.settings.rounds))

    def learn(self, progress: float) -> dict[str, float]:
        figures = super().learn(progress)
        if self.round_ends(self.settings.rounds):
            figures["moves"] += self._add_response()
        return figures | {"members": len(self.population)}

    def _add_response(self) -> int:
        """Add the actor to the population, and begin the next round. Return the number of moves in its matches."""
        self.population.append(self.actor.copy().state_dict())
        *others, response = self._members()
        games = match.even_count(self.settings.match_games)
        seed = int(self.rng.integers(2**62))
        matches = [match.play(self.game, (response, other), games, seed, other.name) for other in others]
        payoffs = np.array([played.results.mean() for played in matches])
        self.payoffs = np.pad(self.payoffs, (0, 1))
        self.payoffs[-1, :-1] = payoffs
        self.payoffs[:-1, -1] = -payoffs

        self._shrink_logits()
        self.actor_optimiser.state.clear()
        self._play_the_equilibrium()
        return sum(played.moves for played in matches)

    def _shrink_logits(self) -> None:
        """Shrink whichever of the actor's layers scales its logits. If none does, give the actor new weights."""
        actor = self.actor
        probes = actor.probes()
        wanted = SHRINK * actor.infer(probes)
        for name, _ in reversed(list(actor.named_modules())):
            shrunk = actor.copy()
            for weights in shrunk.get_submodule(name).parameters(recurse=False):
                weights.mul_(SHRINK)
            if same_outputs(shrunk.infer(probes), wanted):
                actor.load_state_dict(shrunk.state_dict())
                return
        actor.load_state_dict(self.new_actor().state_dict())

    def _members(self) -> list[Agent]:
        """Return an agent for each set of weights in the population. Each is made only once."""
        for number in range(len(self._agents), len(self.population)):
            member = self.actor.holding(self.population[number]).to_agent(f"member {number}")
            self._agents.append(replace(member, greedy=self.settings.greedy))
        return self._agents

    def _play_the_equilibrium(self) -> None:
        self.play_against(list(self.agent().items()))

    def agent(self) -> Any:
        weights = nash.weights(self.payoffs)
        return {member: weight for member, weight in zip(self._members(), weights, strict=True) if weight > 1e-6}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self._agents = []
        self._play_the_equilibrium()

    def start_from(self, agent: Agent, state: Mapping[str, Any] | None = None) -> None:
        super().start_from(agent, state)
        self.population = [self.actor.copy().state_dict()]
        self._agents = []
        self._play_the_equilibrium()
