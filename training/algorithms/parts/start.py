"""The weights with which a run begins, under the setting `init`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

import agents
from agents import copies
from agents.logits import Logits
from duel_core import Agent, InputError
from training.algorithms.parts.networks import Model

Weights = Mapping[str, Any]


def _shapes(weights: Weights) -> dict[str, tuple[int, ...]]:
    return {name: tuple(each.shape) for name, each in weights.items() if isinstance(each, Tensor)}


def _widths(shapes: Mapping[str, tuple[int, ...]]) -> list[int] | None:
    """Of a stock MLP's layers, with its inputs first."""
    matrices = [shapes.get(f"layers.{depth}.weight", ()) for depth in range(len(shapes) // 2)]
    if not matrices or any(len(matrix) != 2 for matrix in matrices):
        return None
    return [matrices[0][1], *(matrix[0] for matrix in matrices)]


def refuse_misfit(model: Model, weights: Weights, source: str) -> None:
    """The error names both shapes."""
    given = _shapes(weights)
    wanted = _shapes(model.state_dict())
    if given == wanted:
        return
    setting = "actor" if model.blueprint.is_policy else "critic"
    name = next(name for name in (*wanted, *given) if given.get(name) != wanted.get(name))
    theirs, ours = (f"{name} of the shape {each[name]}" if name in each else f"no {name}" for each in (given, wanted))
    cure = "give this run the `network` that it was trained with"
    if _widths(given) and model.blueprint.builder is not None:
        cure = "it is the stock MLP, so leave out `network`"
    elif (widths := _widths(given)) and (own := _widths(wanted)):
        theirs += f", in layers of {widths}"
        ours += f", in layers of {own}"
        cure = f"set {setting}=[{','.join(map(str, widths[1:-1]))}]"
        if (widths[0], widths[-1]) != (own[0], own[-1]):
            cure = "their inputs or outputs differ"
    if setting == "critic":
        cure += "; to begin without the critic, give the agent's file in place of its run"
    raise InputError(f"init: the {setting} of {source} has {theirs}, and this run's has {ours}: {cure}")


def policy_weights(model: Model, agent: Agent, state: Weights | None) -> Weights:
    """Those with which `model` plays as the agent does."""
    game = model.blueprint.game
    agent = replace(agent.original or agent, greedy=False)
    policy = agent.policy
    if policy is None or agent.members:
        raise InputError(f"init must be one network, and {agent.name} is a {'mixture' if policy else 'scripted rung'}")
    theirs = game.encoding(agent.encoding)
    ours = model.blueprint.encoding
    if theirs.name != ours.name:
        raise InputError(
            f"init: {agent.name} has the encoding {theirs.name}, of the shape {(theirs.size, theirs.actions)}, and "
            f"this run has {ours.name}, of the shape {(ours.size, ours.actions)}: set encoding={theirs.name}"
        )
    weights: Any = {}
    if isinstance(policy, agents.Network):
        for depth, (weight, bias) in enumerate(policy.layers):
            weights[f"layers.{depth}.weight"] = torch.tensor(weight)
            weights[f"layers.{depth}.bias"] = torch.tensor(bias)
        agent = replace(agent, policy=replace(policy, masked=model.masked))
    elif isinstance(policy, Logits) and isinstance(policy.model, nn.Module):
        weights = policy.model.state_dict()
    elif networks := list(_networks_in(state)):
        weights = _likest(model, agent, networks)
    else:
        raise InputError(f"init: {agent.name} has no weights that PyTorch can train on; give the folder of its run")
    refuse_misfit(model, weights, agent.name)
    copies.check(
        game, agent, model.holding(weights).to_agent("init"), f"this run's network, with {agent.name}'s weights,"
    )
    return weights


def _networks_in(state: Any) -> Iterator[Weights]:
    """Each `state_dict` in an algorithm's state, however deep."""
    if isinstance(state, Mapping) and _shapes(state):
        yield state
    if isinstance(state, Mapping | list):
        for each in state.values() if isinstance(state, Mapping) else state:
            yield from _networks_in(each)


def _likest(model: Model, agent: Agent, networks: list[Weights]) -> Weights:
    """An ONNX file keeps no weights by name. Of the networks in its run's state, this one plays most like it."""
    game = model.blueprint.game
    expected = copies.probabilities(game, agent)

    def distance(weights: Weights) -> float:
        return abs(copies.probabilities(game, model.holding(weights).to_agent("init")) - expected).mean()

    fitting = [each for each in networks if _shapes(each) == _shapes(model.state_dict())]
    return min(fitting, key=distance, default=networks[0])
