"""The agents that a learner holds or plays against, as a checkpoint holds them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import agents
from agents.loading.any_agent import file_at
from agents.logits import Logits
from duel_core import Agent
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
        entry["model"] = policy.model.blueprint.label, policy.model.state_dict()
    return entry


def restored(entry: Mapping[str, Any], models: Collection[Model], known: Collection[Agent]) -> Agent | None:
    """None for a policy that is neither in a file nor among the agents that the learner already has."""
    game = next(iter(models)).blueprint.game
    name = entry["name"]
    match entry:
        case {"members": members}:
            mixture = {restored(member, models, known): weight for member, weight in members}
            return None if None in mixture else agents.load(game, mixture)
        case {"rung": rung}:
            return agents.load(game, rung) if rung in game.rungs else None
        case {"network": fields}:
            return Agent(name, agents.Network(*fields), entry["encoding"], entry["greedy"], game=game)
        case {"model": (label, weights)} if alike := [each for each in models if each.blueprint.label == label]:
            return replace(alike[0].holding(weights).to_agent(name), greedy=entry["greedy"], game=game)
    mixed = [member for each in known for member, _ in each.members]
    named = {id(each.policy): each for each in (*known, *mixed) if each.name == name}
    if len(named) == 1:
        return replace(*named.values(), encoding=entry["encoding"], greedy=entry["greedy"])
    return agents.load(game, Path(name), greedy=entry["greedy"]) if file_at(Path(name)) else None
