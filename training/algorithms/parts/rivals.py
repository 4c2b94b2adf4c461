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
    """Return an agent as plain data. A network is kept whole; any other policy is code, so only its name is kept."""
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
    """Return the agent that was `saved`, or None if it is code that is neither among `known` nor in a file."""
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
        case {"model": (label, weights)}:
            for model in models:
                if model.blueprint.label == label:
                    return replace(model.holding(weights).to_agent(name), greedy=entry["greedy"], game=game)
    members = [member for agent in known for member, _ in agent.members]
    namesakes = {id(agent.policy): agent for agent in (*known, *members) if agent.name == name}
    if len(namesakes) == 1:
        (agent,) = namesakes.values()
        return replace(agent, encoding=entry["encoding"], greedy=entry["greedy"])
    if file_at(Path(name)):
        return agents.load(game, Path(name), greedy=entry["greedy"])
    return None
