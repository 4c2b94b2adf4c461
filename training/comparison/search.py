"""Tuning: what an algorithm declares may be searched, and the trials that Optuna proposes within it.

Trials are proposed a batch at a time, from the results of all earlier batches alone. So a search does not depend on the
number of workers or on the order in which they finish, and a longer one begins with a shorter one's trials.

A batch keeps to a window around the best trial so far. Over the whole of several wide ranges, nearly every trial has
one ruinous setting, and a short search learns nothing. With d ranges the window spans 1/√d of each.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from typing import Any

import msgspec

from duel_core import InputError
from duel_core.io import inputs
from training import settings
from training.algorithms.protocol import Algorithm
from training.comparison.entries import RESERVED, Contender
from training.comparison.results import Dimension, Trial, best_of
from training.runs.origin import names_code

BATCH = 4
MOST_ROUNDING = 0.025  # the share of its range by which rounding may move a proposal
FIRST_SEED = 1_000_000  # of the trials, each of which has its own. No reported run has one of these


def space(contender: Contender) -> list[Dimension]:
    """All that its classes declare, from the base down, but for the settings that the user fixed."""
    try:
        declared = _declared(contender.kind)
        return [
            dimension
            for name, extent in declared.items()
            if extent is not None and name not in contender.fixed
            for dimension in _dimensions(contender.kind, name, extent)
        ]
    except InputError as error:
        raise InputError(f"the search of {contender.typed}: {error}") from None


def _declared(kind: type[Algorithm]) -> dict[str, Any]:
    found, known = dict[str, Any](), _names(kind)
    for owner in reversed(kind.__mro__):
        if not isinstance(own := vars(owner).get("search", {}), Mapping):
            raise InputError(f'it must be a dict such as {{"rate": (0.001, 0.1)}}, not {inputs.shown(own)}')
        for key, extent in own.items():
            found[inputs.one_of(key, _names(owner if issubclass(owner, Algorithm) else kind), "setting")] = extent
    return {name: extent for name, extent in found.items() if name in known}


def _names(kind: type[Algorithm]) -> Collection[str]:
    return sorted(field.name for field in fields(kind.Settings) if field.name not in RESERVED)


def _dimensions(kind: type[Algorithm], name: str, extent: Any) -> list[Dimension]:
    def read(value: Any) -> Any:
        return msgspec.to_builtins(settings.read(kind.Settings, {name: value})[name])

    if isinstance(extent, list) and extent:
        if names_code({name: extent}):
            raise InputError(f"the choices of {name} name files of code; compare those as separate algorithms")
        return [Dimension(name, choices=tuple(map(read, extent)))]
    if _is_range(extent) or (isinstance(extent, tuple) and len(extent) == 2 and all(map(_is_range, extent))):
        lows, highs = map(read, extent if _is_range(extent) else zip(*extent, strict=True))
        if _is_range((lows, highs)):
            return [Dimension(name, low=lows, high=highs)]
        if isinstance(lows, list | tuple) and len(lows) == 2:  # a schedule
            return [Dimension(name, end, lows[end], highs[end]) for end in (0, 1)]
    raise InputError(f"{name} needs a range, as (low, high), or a list of choices, not {inputs.shown(extent)}")


def _is_range(extent: Any) -> bool:
    numbers = isinstance(extent, tuple) and len(extent) == 2 and all(type(end) in (int, float) for end in extent)
    return numbers and -math.inf < extent[0] < extent[1] < math.inf


def next_batch(contender: Contender, dimensions: Sequence[Dimension], done: Sequence[Trial]) -> list[dict[str, Any]]:
    """The searched settings of each trial. The very first has the algorithm's defaults."""
    import optuna

    distributions = {dimension.name: _distribution(optuna.distributions, dimension) for dimension in dimensions}
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=BATCH, seed=len(done), multivariate=False, constant_liar=True)
    study = optuna.create_study(sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    for trial in done:
        points = {each.name: point for each in dimensions if (point := _point(each, trial.settings)) is not None}
        known = {name: distributions[name] for name in points}
        study.add_trial(optuna.trial.create_trial(params=points, distributions=known, value=trial.badness))
    batch = [] if done else [{each.setting: contender.defaults[each.setting] for each in dimensions}]
    best = best_of(done).settings if done else contender.defaults
    width = max(sum(not each.choices for each in dimensions), 1) ** -0.5
    window = {each.name: _distribution(optuna.distributions, each, each.value(best), width) for each in dimensions}
    while len(batch) < BATCH:
        earlier = [trial.settings for trial in done] + batch
        batch.append(_settings(dimensions, study.ask(window).params, earlier))
    return batch


def _distribution(kinds: Any, dimension: Dimension, centre: Any = None, width: float = 1.0) -> Any:
    """Over that share of its range which lies nearest to `centre`, or with none over all of it."""
    if dimension.choices:
        return kinds.CategoricalDistribution(range(len(dimension.choices)))
    low, high = dimension.low, dimension.high
    if centre is not None:
        start = min(max(dimension.share_of(centre) - width / 2, 0), 1 - width)
        low, high = max(dimension.at(start), low), min(dimension.at(start + width), high)
    if isinstance(dimension.low, int):
        return kinds.IntDistribution(math.floor(low), math.ceil(high), log=dimension.is_log)
    return kinds.FloatDistribution(low, high, log=dimension.is_log)


def _point(dimension: Dimension, values: Mapping[str, Any]) -> Any:
    """A setting as Optuna knows it. A default that lies outside the search has no such point."""
    value = dimension.value(values)
    if dimension.choices:
        return dimension.choices.index(value) if value in dimension.choices else None
    return value if value is not None and dimension.low <= value <= dimension.high else None


def _settings(
    dimensions: Sequence[Dimension], points: Mapping[str, Any], earlier: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for each in dimensions:
        point = points[each.name]
        value = _choice(each, point, earlier) if each.choices else _rounded(each, point)
        values[each.setting] = value if each.end is None else (*values.get(each.setting, ()), value)
    return values


def _choice(dimension: Dimension, proposed: int, earlier: Sequence[Mapping[str, Any]]) -> Any:
    """Each has its turn before any has a second."""
    tried = [dimension.value(values) for values in earlier]
    from_proposed = dimension.choices[proposed:] + dimension.choices[:proposed]
    return next((choice for choice in from_proposed if choice not in tried), from_proposed[0])


def _rounded(dimension: Dimension, point: float) -> float:
    """To two significant digits, so that it can be printed and typed, or to as many as a narrow range needs."""
    for digits in range(2, 18):
        value = type(dimension.low)(float(f"{point:.{digits}g}"))
        if abs(dimension.share_of(value) - dimension.share_of(point)) <= MOST_ROUNDING:
            break
    return min(max(value, dimension.low), dimension.high)
