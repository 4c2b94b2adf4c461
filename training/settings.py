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
from msgspec import inspect as types

from agents.loading.any_agent import read_weights
from duel_core import InputError
from duel_core.io import inputs

_WHERE_OPTIONS_GO = "; a rule option goes in --option, or under [options] in the file"
_NUMBER = re.compile(r"([+-]?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:e[+-]?[0-9]{1,3})?) ?([km]?)")
_SCALES = {"k": 10**3, "m": 10**6}
_THOUSANDS = r"[1-9][0-9]{0,2}(?:%s[0-9]{3})+"
_DECIMAL_COMMA = re.compile(r"(?<![0-9.e+-])[0-9]+,[0-9]+(?![0-9.])")
_LEADING_ZERO = re.compile(r"[0-9],0[0-9]")


def read(settings_class: type, typed: Mapping[str, Any]) -> dict[str, Any]:
    """Return the checked values of some of a dataclass's fields, from what the user typed for them."""
    hints = get_type_hints(settings_class, include_extras=True)
    names = sorted(field.name for field in fields(settings_class))
    values = {}
    for key, value in respelt(settings_class, typed).items():
        name = inputs.one_of(key, names, "setting", _WHERE_OPTIONS_GO)
        declared = types.type_info(hints[name])
        try:
            values[name] = msgspec.convert(_parse(value, declared, name), hints[name])
        except msgspec.ValidationError:
            raise InputError(f"{name} must be {_in_words(declared)}, not {inputs.shown(value)}") from None
    return values


def descriptions(settings_class: type) -> dict[str, str]:
    """Return the text in each field's `Annotated` type. A field that is declared again with none keeps its base's."""
    described = {}
    for base in reversed(settings_class.__mro__):
        for name, hint in get_type_hints(base, include_extras=True).items():
            for note in getattr(hint, "__metadata__", ()):
                if isinstance(note, str):
                    described[name] = note
    return described


def read_file(path: str | Path) -> dict[str, Any]:
    """Return the settings in a TOML file, with its table `[options]` of rule options under the key "options"."""
    text = inputs.read_text(path)
    try:
        as_typed = tomllib.loads(text, parse_float=str)  # a setting's float stays text, as 500.000 may not mean 500
        parsed = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    settings = _with_plain_keys(as_typed, str(path), ["options"])
    options = _with_plain_keys(parsed, str(path), ["options"]).get("options", {})
    if not isinstance(options, dict):
        raise InputError(f"options in {path} must be a table, headed [options], not {inputs.shown(options)}")
    return settings | {"options": _with_plain_keys(options, f"the options of {path}")}


def respelt(settings_class: type, typed: Mapping[str, Any]) -> dict[str, Any]:
    """Return the same settings under the names of the dataclass's fields, so that two sets of them can be merged."""
    return _with_plain_keys(typed, "the settings", [field.name for field in fields(settings_class)])


def _with_plain_keys(typed: Mapping[str, Any], where: str, names: Collection[str] = ()) -> dict[str, Any]:
    """Return a table whose keys have underscores for hyphens. One of `names` in another case is respelt too."""
    table: dict[str, Any] = {}
    for key, value in typed.items():
        name = key.strip().replace("-", "_")
        name = inputs.matching(name, names) or name
        if name in table:
            raise InputError(f"{name} is given twice in {where}, once as {inputs.shown(key)}; keep one")
        table[name] = value
    return table


def _parse(value: Any, declared: types.Type, name: str) -> Any:
    """Return what was typed as plain data of the declared type. Anything else is left for msgspec to refuse."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    match declared:
        case types.UnionType():  # an optional setting
            if str(value).strip() == "None":
                return None
            return _parse(value, declared.types[0], name)
        case types.BoolType():
            return inputs.flag(value, name)
        case types.IntType() | types.FloatType():
            return _parse_number(value, name, whole=isinstance(declared, types.IntType))
        case types.TupleType():  # one value stands for all the items
            items = _parse_list(value, declared.item_types[0], name)
            return items * len(declared.item_types) if len(items) == 1 else items
        case types.VarTupleType():
            return _parse_list(value, declared.item_type, name)
        case types.DictType():
            return _parse_weights(value, name)
        case types.StrType() if isinstance(value, Path):
            return str(value)
    return value.strip() if isinstance(value, str) else value


def _parse_number(value: Any, name: str, whole: bool) -> Any:
    """Return the number in text such as 0.5 or 1e6 or, for a whole number, 2M, 500k or 1,000,000."""
    if not isinstance(value, str | float):
        return value
    text = str(value).strip().lower().replace("_", "")
    if whole and re.fullmatch(_THOUSANDS % r"\.", text) and isinstance(value, str):
        raise InputError(f"{name}={text} is ambiguous; write it with no point, as in {text.replace('.', '')}")
    if whole and re.fullmatch(_THOUSANDS % "," + "[km]?", text):
        text = text.replace(",", "")
    if _DECIMAL_COMMA.search(text):
        raise InputError(f"{name}={text} is ambiguous; write a decimal with a point, and thousands with no mark")
    match = _NUMBER.fullmatch(text)
    if not match:
        return text
    digits, suffix = match.groups()
    if suffix and not whole:  # 5m does not mean five million minutes
        return text
    number = Decimal(digits) * _SCALES[suffix] if suffix else Decimal(digits)
    if whole and number == int(number):
        return int(number)
    return float(number) if math.isfinite(number) else text


def _parse_list(value: Any, item_type: types.Type, name: str) -> list[Any]:
    if isinstance(value, str):
        _refuse_ambiguous_commas(value.strip().lower(), name, decimals=isinstance(item_type, types.FloatType))
    items = [value] if isinstance(value, int | float) else inputs.items(value, name)
    return [_parse(item, item_type, name) for item in items]


def _refuse_ambiguous_commas(text: str, name: str, decimals: bool) -> None:
    """Refuse a list with a comma that could also lie within a number, unless brackets settle it."""
    may_be_decimal = decimals and _DECIMAL_COMMA.search(text) and text[0] not in "[(" and text != "0,0"
    if may_be_decimal or _LEADING_ZERO.search(text):
        mark = "." if decimals else ""
        as_number = text.replace(",", mark) if text.count(",") == 1 else f"1{mark}024"
        as_list = "[0.1,0.02]" if decimals else "[64,32]"
        raise InputError(f"{name}={text} is ambiguous; write one number as {as_number}, and a list as {as_list}")


def _parse_weights(value: Any, name: str) -> Any:
    """Return a weight for each name, from a table, even as Python prints one, or a list of `NAME` and `NAME=WEIGHT`."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, SyntaxError, TypeError):
            value = ast.literal_eval(value)
    if isinstance(value, str):
        return read_weights([value])
    entries = value if isinstance(value, Mapping) else inputs.items(value, name)
    for entry in entries:
        if not isinstance(entry, str):
            raise InputError(f"{name} must be named in text, for a run to load them again, not {inputs.shown(entry)}")
    if not isinstance(value, Mapping):
        return read_weights(entries)
    weights: dict[str, float] = {}
    for key, typed in value.items():
        key = key.strip()
        weight = _parse(typed, types.FloatType(), key)
        if type(weight) not in (int, float) or not 0 <= weight <= 1e300:
            raise InputError(f"the weight of {key} must be a finite number of at least 0, not {inputs.shown(typed)}")
        weights[key] = weights.get(key, 0) + weight
    return weights


def _in_words(declared: types.Type) -> str:
    """Return what a setting of this type must be, for an error."""
    match declared:
        case types.UnionType():
            return _in_words(declared.types[0])
        case types.IntType():
            return f"a whole number{_bounds_in_words(declared)}"
        case types.FloatType():
            return f"a number{_bounds_in_words(declared)}"
        case types.TupleType():
            return f"{_in_words(declared.item_types[0])}, or its values at the start and the end"
        case types.VarTupleType():
            count = f" of {declared.min_length or 0} to {declared.max_length}" if declared.max_length else ""
            return f"a list{count}, each {_in_words(declared.item_type)}"
        case types.LiteralType():
            return f"one of {', '.join(map(str, declared.values))}"
    return "text"


def _bounds_in_words(declared: types.IntType | types.FloatType) -> str:
    if declared.ge is not None and declared.le is not None:
        return f" from {declared.ge:,} to {declared.le:,}"
    bounds = {"of at least": declared.ge, "above": declared.gt, "of at most": declared.le, "below": declared.lt}
    return " and".join(f" {words} {bound:,}" for words, bound in bounds.items() if bound is not None)
