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
MAX_ROLLOUT = 2**22  # envs × rollout

Count = Annotated[int, Meta(ge=1, le=10**15)]
Minutes = Annotated[float, Meta(ge=0.001)]
Share = Annotated[float, Meta(ge=0, le=1)]
Amount = Annotated[float, Meta(ge=0)]
Span = Annotated[float, Meta(ge=1e-9)]  # a part of the run, where 1 is all of it
Layers = Annotated[tuple[Annotated[int, Meta(ge=1, le=1024)], ...], Meta(min_length=1, max_length=8)]
Schedule = tuple[Amount, Amount]  # at the start of a run, and at its end

# A notebook's Settings reach a worker by value, with the bounds of every field, and msgspec cannot pickle those.
copyreg.pickle(Meta, lambda bounds: (partial(Meta, **dict(bounds.__rich_repr__())), ()))


def at(schedule: Schedule | float, progress: float) -> float:
    """Geometric between the two ends, or linear if one is zero. One number stands for both."""
    start, end = (schedule, schedule) if isinstance(schedule, int | float) else schedule
    return start * (end / start) ** progress if start and end else start + (end - start) * progress


@dataclass(frozen=True)
class Recipe:
    """A limit that is given replaces the default one. Of several, the nearest counts."""

    steps: Count | None = 8_000_000  # a limit on the learner's moves. A run ends on a whole rollout
    moves: Count | None = None  # a limit on both seats' moves. In self-play they are all the learner's
    minutes: Minutes | None = None  # a limit on wall time
    cpu_minutes: Minutes | None = None  # a limit on the CPU time of learning alone
    seed: Annotated[int, Meta(ge=0)] = 0  # with steps or moves, it fixes the agent of an unbroken run on one machine
    encoding: str | None = None  # in which the agent observes and acts
    greedy: bool = False  # whether the agent plays its likeliest action, not a sample
    grade_every: Count = 1_000_000  # steps between gradings
    gradings: Annotated[int, Meta(ge=1, le=10**6)] | None = None  # gradings in the whole run, in place of that
    keep_checkpoints: bool = False  # whether to keep every graded checkpoint
    device: str = "cpu"  # PyTorch's. Only the CPU has been tested
    threads: Annotated[int, Meta(ge=1, le=256)] = 2  # a seed gives the same agent on one thread or two

    def __post_init__(self) -> None:
        if all(getattr(self, limit) is None for limit in LIMITS):
            raise InputError("a run needs steps, moves, minutes or cpu_minutes, to know when to stop")


R = TypeVar("R", bound=Recipe)


def amend(recipe: R, typed: Mapping[str, Any]) -> R:
    """A recipe with these settings laid over it. Any limit that is given lifts those that are not."""
    changes = settings.read(type(recipe), typed)
    if changes.keys() & set(LIMITS):
        changes = dict.fromkeys(LIMITS) | changes
    if "grade_every" in changes:
        changes = {"gradings": None} | changes
    return replace(recipe, **changes)
