"""The opponents that an algorithm has chosen for itself, as a checkpoint holds them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import agents
from agents.loading.any_agent import file_at
from agents.logits import Logits
from duel_core import Agent, Game
from training.algorithms.parts.networks import Model


def saved(agent: Agent) -> dict[str, Any]:
    """A network is kept whole. Any other policy is code, and so only its name is kept."""
    agent = agent.original or agent
    policy = agent.policy
    entry: dict[str, Any] = {"name": agent.name, "encoding": agent.encoding, "greedy": agent.greedy}
    if agent.members:
        entry["members"] = [(saved(member), weight) for member, weight in agent.members]
    elif policy is None:
        entry["rung"] = agent.name
    elif type(policy) is agents.Network:
        entry["network"] = policy.layers, policy.activation, policy.masked, policy.reads_mask
    elif isinstance(policy, Logits) and isinstance(policy.model, Model):
        entry["weights"] = policy.model.state_dict()
    return entry


def restored(game: Game, entry: Mapping[str, Any], actor: Model, known: Iterable[Agent]) -> Agent | None:
    """None for a policy that is neither in a file nor among those that are `known`."""
    name = entry["name"]
    match entry:
        case {"members": members}:
            mixture = {restored(game, member, actor, known): weight for member, weight in members}
            return None if None in mixture else agents.load(game, mixture)
        case {"rung": rung}:
            return Agent(rung) if rung in game.rungs else None
        case {"network": fields}:
            return Agent(name, agents.Network(*fields), entry["encoding"], entry["greedy"])
        case {"weights": weights}:
            return replace(actor.holding(weights).to_agent(name), greedy=entry["greedy"])
    named = {id(each.policy): each for each in known if each.name == name}
    if len(named) == 1:
        return replace(*named.values(), encoding=entry["encoding"], greedy=entry["greedy"])
    return agents.load(game, Path(name), greedy=entry["greedy"]) if file_at(Path(name)) else None
