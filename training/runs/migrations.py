"""The state in a checkpoint of an earlier format, as today's algorithms hold it."""

from typing import Any

from training.algorithms.learner import Learner
from training.algorithms.protocol import Algorithm
from training.runs.sb3_file import sb3_names

_RENAMED_IN_3 = {
    "actor_steps": "actor_optimiser",
    "critic_steps": "critic_optimiser",
    "average_steps": "average_optimiser",
    "values_steps": "q_optimiser",
    "values": "q",
}


def migrated(state: Any, version: int, algorithm_class: type[Algorithm], settings: Any) -> Any:
    """Return a state that was saved in this format version as today's. In format 1, it is the whole checkpoint."""
    if version < 2:
        state = _from_sb3(state, settings)
    if version < 3 and issubclass(algorithm_class, Learner):
        state = {_RENAMED_IN_3.get(name, name): value for name, value in state.items() if name != "before"}
        if "reservoir" in state:
            state["reservoir"] = {"columns": state["reservoir"], "seen": state.pop("seen")}
    return state


def _from_sb3(state: Any, settings: Any) -> dict[str, Any]:
    """Return a state of format 1 in format 2. It had only `magnet`, as whole SB3 policies with one optimiser."""
    actor = sb3_names("actor", len(settings.actor))
    critic = sb3_names("critic", len(settings.critic))
    order = list(state["learner"])  # the optimiser numbers the parameters in this order
    adam = state["optimizer"]

    def network(tensors: Any) -> dict[str, Any]:
        return {f"layers.{n // 2}.{'bias' if n % 2 else 'weight'}": tensor for n, tensor in enumerate(tensors)}

    def optimiser(names: list[str]) -> dict[str, Any]:
        moments = {index: adam["state"][order.index(name)] for index, name in enumerate(names)}
        return {"state": moments, "param_groups": [adam["param_groups"][0] | {"params": list(moments)}]}

    return {
        "actor": network(state["learner"][name] for name in actor),
        "critic": network(state["learner"][name] for name in critic),
        "magnet": network(state["magnet"][name] for name in actor),
        "actor_steps": optimiser(actor),
        "critic_steps": optimiser(critic),
        "past": [network(tensor for layer in past for tensor in layer) for past in state["past"]],
        "steps": state["history"]["steps"],
    }
