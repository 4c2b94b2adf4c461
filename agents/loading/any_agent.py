"""Turning anything that can play into an `Agent`, and an agent into a file."""

import inspect
import math
import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from agents.loading import checkpoint, exported
from agents.logits import is_module
from agents.mixture import mix
from agents.translated import speaking
from duel_core import Agent, Game, InputError
from duel_core.agent import LADDER, as_agent, expand_ladder, rung_tables
from duel_core.io import inputs, user_code
from duel_core.registry import make_game, name_of

CHAMPION = "champion"
CHAMPIONS = Path(__file__).parents[1] / "champions"
RUN_AGENT, RUN_MODEL = "agent.safetensors", "model.zip"  # a run's best agent, in both forms
RUN_ONNX = "agent.onnx"  # in their place, if its network is not the stock one
NOT_EXPORTED = "not-exported.txt"  # why a run that ended has none of them


class UnknownAgentError(InputError):
    pass


def load(
    game: str | Game, agent: Any, /, *, greedy: bool | None = None, force: bool = False, trust: bool = False,
    normaliser: str | Path | None = None, encoding: str | None = None, **options: Any,
) -> Agent:  # fmt: skip
    """Make an `Agent` from anything that plays.

    Args:
        game: A name such as `"sorts-small"`, `"file.py:Class"`, or a `Game`.
        agent: A rung's name, `"champion"`, a run's folder, an exported agent, an ONNX file, an SB3 zip,
            `"module:attribute"` or `"file.py:attribute"`; a policy, a live SB3 model, an OpenSpiel policy or an
            `Agent`; or a dict from any of those to their weights in a mixture. `"ladder"` is an even mixture of the
            scripted rungs.
        greedy: Whether it plays its likeliest action, or samples. By default it does as its file asks, or else samples.
        force: Play a checkpoint that was made for other rules, if its shapes fit.
        trust: Allow unpickling, which runs code from the file. A zip with a custom policy needs it, as does
            `normaliser`.
        normaliser: The file of the `VecNormalize` behind which an SB3 model was trained.
        encoding: The encoding in which you will call it. By default, its own.
        **options: Rule options, such as `floor="crowded"`.

    Raises:
        InputError: It cannot be loaded, or would not play as it was trained to.
    """
    game = make_game(game, **options)
    statistics = None if normaliser is None else checkpoint.read_normaliser(normaliser, trust)
    agent = expand_ladder(game, agent)
    if isinstance(agent, Mapping):
        found = mix(game, [load(game, each, force=force, trust=trust) for each in agent], list(agent.values()))
    elif isinstance(agent, str | os.PathLike):
        found = _named(game, agent, force, trust, statistics)
    else:
        found = _held(game, agent, force, statistics)
    if statistics is not None and getattr(found.policy, "normaliser", None) is not statistics:
        raise InputError(f"a normaliser goes with a stable-baselines3 zip or model, and {found.name} is neither")
    rung_tables(game, [found])  # refuses `perfect` now, if the game is too large to solve
    found = replace(found if greedy is None else _greedy(game, found, inputs.flag(greedy, "greedy")), game=game)
    return found if encoding is None else speaking(game, found, encoding)


def _greedy(game: Game, agent: Agent, greedy: bool) -> Agent:
    """A mixture still draws its member, and a rung plays as it always does."""
    if agent.members:
        members, weights = zip(*agent.members, strict=True)
        return mix(game, [_greedy(game, member, greedy) for member in members], weights, agent.name)
    if (spiel := sys.modules.get("agents.loading.open_spiel")) and isinstance(agent.policy, spiel.SpielPolicy):
        agent = replace(agent, policy=replace(agent.policy, greedy=greedy))  # it may draw its own actions
    return agent if agent.policy is None else replace(agent, greedy=greedy)


def export(
    game: str | Game, agent: Any, path: str | Path, /, *, origin: Mapping[str, Any] | None = None, **options: Any
) -> None:
    """Write an agent as one file, which loads without PyTorch and runs no code.

    The file is read back first, and is kept only if it gives the agent's own probabilities on probe positions.

    Args:
        game: A name such as `"sorts-small"`, `"file.py:Class"`, or a `Game`.
        agent: A plain MLP, a PyTorch module from `agents.from_logits`, an SB3 or ONNX model without memory, a best
            response, or a mixture of those and rungs, in any form that `agents.load` takes.
        path: The file to write. One that ends in `.onnx` holds any one network, and needs the `train` extra. Any other
            is a safetensors file, which holds a plain MLP, a best response or a mixture.
        origin: Any JSON data to keep in the file's metadata.
        **options: Rule options, such as `floor="crowded"`.
    """
    game = make_game(game, **options)
    exported.write(game, load(game, agent), path, origin)


def _held(game: Game, source: Any, force: bool, normaliser: Any = None) -> Agent:
    algorithms = sys.modules.get("stable_baselines3.common.base_class")
    if algorithms is not None and isinstance(source, algorithms.BaseAlgorithm):
        from agents.loading import live

        return live.read(game, source, type(source).__name__, force, normaliser)
    parts = sys.modules.get("stable_baselines3.common.policies")
    owner = getattr(source, "__self__", source)  # of a method, such as `predict`
    owner = getattr(owner, "_orig_mod", owner)  # of a compiled module
    if algorithms and parts and isinstance(owner, algorithms.BaseAlgorithm | parts.BasePolicy):
        raise InputError("pass the stable-baselines3 model itself, not its `policy` or its `predict`")
    spiels = filter(None, map(sys.modules.get, ("pyspiel", "open_spiel.python.policy")))
    if any(isinstance(source, spiel.Policy) for spiel in spiels):
        from agents.loading import open_spiel

        return open_spiel.read(game, source)
    if is_module(source) and _takes_one_argument(source.forward):
        kind = type(source).__name__
        raise InputError(f"{kind} takes no masks, so it is no policy: pass agents.from_logits(module, encoding=...)")
    return as_agent(game, source)


def _takes_one_argument(method: Any) -> bool:
    return inspect.ismethod(method) and len((spec := inspect.getfullargspec(method)).args) == 2 and not spec.varargs


def _named(game: Game, source: str | os.PathLike[str], force: bool, trust: bool, normaliser: Any = None) -> Agent:
    name = os.fspath(source)
    word = inputs.matching(source, (*game.rungs, CHAMPION))
    if word in game.rungs:
        return as_agent(game, word)
    if word == CHAMPION:
        path = CHAMPIONS / (name_of(game) + exported.SUFFIX)
        if not path.is_file():
            raise InputError(f"{name_of(game)} has no {CHAMPION}")
        return exported.read(game, path, CHAMPION, force)
    if file := _find_file(name):
        with file.open("rb") as opened:
            is_zip = opened.read(4) == b"PK\x03\x04" or file.suffix.lower() == ".zip"
        if is_zip:
            return checkpoint.read(game, file, name, force, trust, normaliser)
        return exported.read(game, file, name, force)
    if user_code.is_reference(name):
        held = _held(game, user_code.resolve(name), force, normaliser)
        return replace(held, name=name if held.policy else held.name)
    raise UnknownAgentError(
        f"unknown agent {inputs.shown(name)}, and no such file; choose from: {', '.join(game.rungs)}, {CHAMPION}, "
        f"{LADDER}, a run's folder, an exported agent, an ONNX file, an SB3 zip, module:attribute or file.py:attribute"
    )


def read_weights(typed: Iterable[str]) -> dict[str, float]:
    """Agents' weights, from words such as `reader` and `runs/first=3`. The weights of one name add up."""
    weights: dict[str, float] = {}
    for word in map(str.strip, typed):
        found = re.fullmatch(r"(.*\S)\s*=\s*([-+]?(?:[0-9.,][-+0-9.,_e]*|inf|nan))", word, re.DOTALL | re.IGNORECASE)
        # A stored agent may be named as in runs/rate=0.1.
        name, number = found.groups() if found and not file_at(Path(os.path.expanduser(word))) else (word, "1")  # noqa: PTH111
        try:
            weight = float(number)
        except ValueError:
            weight = math.nan
        if not 0 <= weight <= 1e300:
            raise InputError(f"the weight of {name} must be a finite number of at least 0, such as 0.5, not {number!r}")
        weights[name] = weights.get(name, 0) + weight
    return weights


def file_at(path: Path) -> Path | None:
    named = (Path(f"{path}{suffix}") for suffix in (".zip", exported.SUFFIX, exported.ONNX_SUFFIX))
    options = (path, *named, path / RUN_AGENT, path / RUN_ONNX, path / RUN_MODEL)
    return next((option for option in options if os.path.isfile(option)), None)  # noqa: PTH113 - it never raises


def _find_file(name: str) -> Path | None:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser raises for an unknown user
    if path.suffix == ".py" and path.is_file():
        raise InputError(f"name the policy inside the file too, as in {name}:policy")
    found = file_at(path) if name.strip() else None
    if found is None and name.strip() and os.path.isdir(path):  # noqa: PTH112 - it never raises
        if (path / NOT_EXPORTED).is_file():
            raise InputError(f"the agent of the run in {name} is not exported: {inputs.read_text(path / NOT_EXPORTED)}")
        if (path / "latest.zip").is_file():
            raise InputError(
                f"the run in {name} has no exported agent. If it was killed, resume it with --resume. If it has "
                f"ended, its agent is of a kind that has no file. {checkpoint.OWN_KIND}"
            )
        raise InputError(f"the folder {name} holds no run: it has none of {RUN_AGENT}, {RUN_ONNX} and {RUN_MODEL}")
    return found
