"""The settings that every run has, whatever its algorithm, and the types from which settings are declared."""

import copyreg
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, TypeVar

from msgspec import Meta

from duel_core import InputError
from training import settings

LIMITS = ("steps", "moves", "minutes", "cpu_minutes")
MAX_ROLLOUT = 2**22  # the limit on envs × rollout

Count = Annotated[int, Meta(ge=1, le=10**15)]
Gradings = Annotated[int, Meta(ge=1, le=10**6)]
Minutes = Annotated[float, Meta(ge=0.001)]
Share = Annotated[float, Meta(ge=0, le=1)]
Amount = Annotated[float, Meta(ge=0)]
Span = Annotated[float, Meta(ge=1e-9)]  # a part of the run, where 1 is all of it
Layers = Annotated[tuple[Annotated[int, Meta(ge=1, le=1024)], ...], Meta(min_length=1, max_length=8)]
Schedule = tuple[Amount, Amount]  # a value at the start of a run, and one at its end

# A notebook's Settings reach a worker by value, with the bounds of every field, and msgspec cannot pickle those.
copyreg.pickle(Meta, lambda bounds: (partial(Meta, **dict(bounds.__rich_repr__())), ()))


def at(schedule: Schedule | float, progress: float) -> float:
    """Return a schedule's value at this progress. It is geometric between its two ends, or linear if one is zero."""
    if isinstance(schedule, int | float):
        return schedule
    start, end = schedule
    if start and end:
        return start * (end / start) ** progress
    return start + (end - start) * progress


@dataclass(frozen=True)
class Recipe:
    """The settings of any run. The text in a field's annotation is its description, which `duel settings` prints.

    A limit that is given replaces the default one. Of several, the nearest counts.
    """

    steps: Annotated[Count | None, "a limit on the learner's moves. A run ends on a whole rollout"] = 8_000_000
    moves: Annotated[Count | None, "a limit on both seats' moves. In self-play they are all the learner's"] = None
    minutes: Annotated[Minutes | None, "a limit on wall time"] = None
    cpu_minutes: Annotated[Minutes | None, "a limit on the CPU time of learning alone"] = None
    seed: Annotated[int, Meta(ge=0), "with steps or moves, it fixes the agent of an unbroken run on one machine"] = 0
    encoding: Annotated[str | None, "the encoding in which the agent observes and acts"] = None
    greedy: Annotated[bool, "whether the agent plays its likeliest action, not a sample"] = False
    grade_every: Annotated[Count, "steps between gradings"] = 1_000_000
    gradings: Annotated[Gradings | None, "gradings in the whole run, in place of `grade_every`"] = None
    keep_checkpoints: Annotated[bool, "whether to keep every graded checkpoint"] = False
    device: Annotated[str, "a PyTorch device. Only the CPU has been tested"] = "cpu"
    threads: Annotated[int, Meta(ge=1, le=256), "CPU threads. A seed gives the same agent on one or two"] = 2

    def __post_init__(self) -> None:
        if all(getattr(self, limit) is None for limit in LIMITS):
            raise InputError("a run needs steps, moves, minutes or cpu_minutes, to know when to stop")


R = TypeVar("R", bound=Recipe)


def amend(recipe: R, typed: Mapping[str, Any]) -> R:
    """Return a recipe with these settings laid over it. Any limit that is given lifts those that are not."""
    changes = settings.read(type(recipe), typed)
    if changes.keys() & set(LIMITS):
        changes = dict.fromkeys(LIMITS) | changes
    if "grade_every" in changes:
        changes = {"gradings": None} | changes
    return replace(recipe, **changes)
