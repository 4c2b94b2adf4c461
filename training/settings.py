"""Settings as people type them, in flags and TOML files, read into the fields of a dataclass.

A field's annotation declares its type and bounds, and msgspec checks them. This module turns text into plain data
first, and refuses text that could mean two things.
"""

import ast
import math
import re
import tomllib
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import fields
from decimal import Decimal
from pathlib import Path
from typing import Any, get_type_hints

import msgspec
import numpy as np
from msgspec import inspect as kinds

from agents.loading.any_agent import read_weights
from duel_core import InputError
from duel_core.io import inputs

_RULES_GO = "; a rule option goes in --option, or under [options] in the file"
_NUMBER = re.compile(r"([+-]?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:e[+-]?[0-9]{1,3})?) ?([km]?)")
_SCALES = {"": 1, "k": 10**3, "m": 10**6}
_THOUSANDS = r"[1-9][0-9]{0,2}(?:%s[0-9]{3})+"
_DECIMAL_COMMA = re.compile(r"(?<![0-9.e+-])[0-9]+,[0-9]+(?![0-9.])")
_LEADING_ZERO = re.compile(r"[0-9],0[0-9]")


def read(owner: type, typed: Mapping[str, Any]) -> dict[str, Any]:
    """Values for some fields of the dataclass `owner`."""
    hints, values = get_type_hints(owner, include_extras=True), {}
    for key, value in respelt(owner, typed).items():
        name = inputs.one_of(key, sorted(field.name for field in fields(owner)), "setting", _RULES_GO)
        kind = kinds.type_info(hints[name])
        try:
            values[name] = msgspec.convert(_plain(value, kind, name), hints[name])
        except msgspec.ValidationError:
            raise InputError(f"{name} must be {_wanted(kind)}, not {inputs.shown(value)}") from None
    return values


def read_file(path: str | Path) -> dict[str, Any]:
    """The settings in a TOML file. Its table `[options]` holds rule options."""
    text = inputs.read_text(path)
    try:
        # A setting's float stays as it was typed, as 500.000 may not mean 500.
        tables = [tomllib.loads(text, parse_float=kind) for kind in (str, float)]
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    settings, parsed = (_by_name(table, str(path), ["options"]) for table in tables)
    options = parsed.get("options", {})
    if not isinstance(options, dict):
        raise InputError(f"options in {path} must be a table, headed [options], not {inputs.shown(options)}")
    return settings | {"options": _by_name(options, f"the options of {path}")}


def respelt(owner: type, typed: Mapping[str, Any]) -> dict[str, Any]:
    """The same settings under the names of the dataclass's fields, so that two sets of them can be merged."""
    return _by_name(typed, "the settings", [field.name for field in fields(owner)])


def _by_name(typed: Mapping[str, Any], where: str, names: Collection[str] = ()) -> dict[str, Any]:
    """A key may have hyphens for underscores and, if it is one of `names`, be in another case."""
    named: dict[str, Any] = {}
    for key, value in typed.items():
        name = key.strip().replace("-", "_")
        if (name := inputs.matching(name, names) or name) in named:
            raise InputError(f"{name} is given twice in {where}, once as {inputs.shown(key)}; keep one")
        named[name] = value
    return named


def _plain(value: Any, kind: kinds.Type, name: str) -> Any:
    """What was typed, as plain data of this kind. Anything else is left for msgspec to refuse."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    match kind:
        case kinds.UnionType():  # optional
            return None if value is None or str(value).strip() == "None" else _plain(value, kind.types[0], name)
        case kinds.BoolType():
            return inputs.flag(value, name)
        case kinds.IntType() | kinds.FloatType():
            return _number(value, name, whole=isinstance(kind, kinds.IntType))
        case kinds.TupleType():  # one value stands for all
            items = _items(value, kind.item_types[0], name)
            return items * len(kind.item_types) if len(items) == 1 else items
        case kinds.VarTupleType():
            return _items(value, kind.item_type, name)
        case kinds.DictType():
            return _weights(value, name)
        case kinds.StrType() if isinstance(value, Path):
            return str(value)
    return value.strip() if isinstance(value, str) else value


def _number(value: Any, name: str, whole: bool) -> Any:
    """Also from 2M, 500k or 1e6, and a whole number from 1,000,000."""
    if isinstance(value, bool) or not isinstance(value, str | float):
        return value
    text = str(value).strip().lower().replace("_", "")
    if whole and re.fullmatch(_THOUSANDS % r"\.", text) and isinstance(value, str):
        raise InputError(f"{name}={text} is ambiguous; write it with no point, as in {text.replace('.', '')}")
    if whole and re.fullmatch(_THOUSANDS % "," + "[km]?", text):
        text = text.replace(",", "")
    if _DECIMAL_COMMA.search(text):
        raise InputError(f"{name}={text} is ambiguous; write a decimal with a point, and thousands with no mark")
    if not (found := _NUMBER.fullmatch(text)) or (found[2] and not whole):  # 5m is no count of minutes
        return text
    number = Decimal(found[1]) * _SCALES[found[2]] if found[2] else Decimal(found[1])
    if whole and number == int(number):
        return int(number)
    return float(number) if math.isfinite(number) else text


def _items(value: Any, kind: kinds.Type, name: str) -> list[Any]:
    """Commas part a list, so one that could also lie within a number is refused, unless brackets settle it."""
    if isinstance(value, str):
        text = value.strip().lower()
        decimal = isinstance(kind, kinds.FloatType) and _DECIMAL_COMMA.search(text) and text[0] not in "[("
        if (decimal and text != "0,0") or _LEADING_ZERO.search(text):
            mark, listed = (".", "[0.1,0.02]") if isinstance(kind, kinds.FloatType) else ("", "[64,32]")
            one = text.replace(",", mark) if text.count(",") == 1 else f"1{mark}024"
            raise InputError(f"{name}={text} is ambiguous; write one number as {one}, and a list as {listed}")
    items = [value] if isinstance(value, int | float) else inputs.items(value, name)
    return [_plain(item, kind, name) for item in items]


def _weights(value: Any, name: str) -> Any:
    """From a table of weights, even as Python prints one, or a list of `NAME` and `NAME=WEIGHT`."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, SyntaxError, TypeError):
            value = ast.literal_eval(value)
    entries = value if isinstance(value, Mapping) else [value] if isinstance(value, str) else inputs.items(value, name)
    for entry in entries:
        if not isinstance(entry, str):
            raise InputError(f"{name} must be named in text, for a run to load them again, not {inputs.shown(entry)}")
    if not isinstance(value, Mapping):
        return read_weights(entries)
    weights: dict[str, float] = {}
    for key, typed in value.items():
        key, weight = key.strip(), _plain(typed, kinds.FloatType(), key)
        if type(weight) not in (int, float) or not 0 <= weight <= 1e300:
            raise InputError(f"the weight of {key} must be a finite number of at least 0, not {inputs.shown(typed)}")
        weights[key] = weights.get(key, 0) + weight
    return weights


def _wanted(kind: kinds.Type) -> str:
    match kind:
        case kinds.UnionType():
            return _wanted(kind.types[0])
        case kinds.IntType() | kinds.FloatType():
            return f"a {'whole ' * isinstance(kind, kinds.IntType)}number{_span(kind)}"
        case kinds.TupleType():
            return f"{_wanted(kind.item_types[0])}, or its values at the start and the end"
        case kinds.VarTupleType():
            count = f" of {kind.min_length or 0} to {kind.max_length}" if kind.max_length else ""
            return f"a list{count}, each {_wanted(kind.item_type)}"
        case kinds.LiteralType():
            return f"one of {', '.join(map(str, kind.values))}"
    return "text"


def _span(kind: kinds.IntType | kinds.FloatType) -> str:
    if kind.ge is not None and kind.le is not None:
        return f" from {kind.ge:,} to {kind.le:,}"
    ends = {"of at least": kind.ge, "above": kind.gt, "of at most": kind.le, "below": kind.lt}
    return " and".join(f" {words} {end:,}" for words, end in ends.items() if end is not None)
