"""What an ONNX file says of itself, read before ONNX Runtime sees it, and without the `onnx` package.

The file is a protocol buffer: a message is a run of numbered fields, and a field may hold another message.
"""

from collections.abc import Iterator
from typing import NamedTuple

from duel_core import InputError

_VARINT, _BYTES = 0, 2  # wire types
_FIXED_SIZES = {1: 8, 5: 4}  # by wire type

# From onnx.proto: each message's fields that can lead to a tensor, and the messages that they hold.
_CHILDREN = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {},
}
_EXTERNAL_DATA = (13, 14)  # a tensor's fields external_data and data_location
_METADATA = 14  # of a model
_KEY, _VALUE = 1, 2  # of an entry in the metadata


class _Field(NamedTuple):
    number: int
    content: memoryview
    whole: memoryview  # with its number and length


def _read_varint(data: memoryview, start: int) -> tuple[int, int]:
    """Return the number that begins at `start`, seven bits to a byte, and the offset at which it ends."""
    value = 0
    for index, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise InputError("it ends in the middle of a number")


def _fields(message: memoryview) -> Iterator[_Field]:
    """Yield the fields of a protocol buffer's message, in order."""
    end = 0
    while end < len(message):
        first = end
        tag, start = _read_varint(message, first)
        number, wire_type = divmod(tag, 8)
        if not 0 < number < 2**29 or wire_type not in (_VARINT, _BYTES, *_FIXED_SIZES):
            raise InputError("it has a field that no ONNX file has")
        if wire_type == _VARINT:
            end = _read_varint(message, start)[1]
        elif wire_type == _BYTES:
            length, start = _read_varint(message, start)
            end = start + length
        else:
            end = start + _FIXED_SIZES[wire_type]
        if end > len(message):
            raise InputError("it is cut short")
        yield _Field(number, message[start:end], message[first:end])


def reads_other_files(model: bytes) -> bool:
    """Return whether any tensor, however deep in the model, is external data."""
    waiting = [("model", memoryview(model))]
    while waiting:
        message_type, message = waiting.pop()
        for field in _fields(message):
            if field.number in _CHILDREN[message_type]:
                waiting.append((_CHILDREN[message_type][field.number], field.content))
            elif message_type == "tensor" and field.number in _EXTERNAL_DATA and any(field.content):
                return True
    return False


def _value_of(field: _Field, key: str) -> bytes | None:
    """Return the value in a model's field if that is the entry of its metadata with this key, and otherwise None."""
    if field.number != _METADATA:
        return None
    entry = {part.number: bytes(part.content) for part in _fields(field.content)}
    return entry.get(_VALUE, b"") if entry.get(_KEY) == key.encode() else None


def metadata(model: bytes, key: str) -> bytes | None:
    """Return the value of this key in a model's metadata, or None."""
    values = (_value_of(field, key) for field in _fields(memoryview(model)))
    return next((value for value in values if value is not None), None)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _field(number: int, content: bytes) -> bytes:
    return _varint(8 * number + _BYTES) + _varint(len(content)) + content


def with_metadata(model: bytes, key: str, value: str) -> bytes:
    """Return the same model, with this entry in place of any that had its key."""
    kept = [field.whole for field in _fields(memoryview(model)) if _value_of(field, key) is None]
    entry = _field(_KEY, key.encode()) + _field(_VALUE, value.encode())
    return b"".join([*kept, _field(_METADATA, entry)])
