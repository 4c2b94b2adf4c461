"""Stored JSON as typed data: its format version is checked first, and then every field, by msgspec."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from duel_core.io import inputs
from duel_core.io.inputs import InputError

T = TypeVar("T")


def convert(data: Any, data_type: type[T], what: str) -> T:
    """Plain data as a dataclass or any other type. Like `inputs`, it takes `2.0` and `"2"` for 2."""
    try:
        return msgspec.convert(data, data_type, strict=False)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).replace("`", "").partition(" - at ")
        where = f"{place.removeprefix('$').removeprefix('.')}: " if place else ""
        raise InputError(f"{what} cannot be read: {where}{cause[0].lower()}{cause[1:200]}") from None


def read(data: Any, data_type: type[T], what: str, newest: int) -> T:
    """Stored data as a type, as from `convert`. It must have a `format` that is no later than `newest`."""
    format_version(inputs.fields(data, what, ("format",)), what, newest)
    return convert(data, data_type, what)


def format_version(data: Mapping[str, Any], what: str, newest: int) -> int:
    """The `format` of stored data. Raises `InputError` if it is later than `newest`, the last that can be read."""
    version = inputs.whole_number(data.get("format"), f"the format version of {what}", 1)
    if version > newest:
        raise InputError(f"{what} has format {version}, but this release reads up to {newest}: upgrade duel-envs")
    return version
