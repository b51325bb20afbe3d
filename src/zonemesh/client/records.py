"""Records as WELCOME describes them: between bytes and a dictionary of named fields."""

import math
import struct
from collections.abc import Mapping
from typing import Any

from zonemesh.errors import InputError

_LARGEST = 1 << 16
"""Bytes in a record, and values in a field."""
_NUMBERS = {
    **{"i1": "b", "i2": "h", "i4": "i", "i8": "q", "u1": "B", "u2": "H", "u4": "I", "u8": "Q"},
    **{"f2": "e", "f4": "f", "f8": "d", "b1": "?"},
}
_ENCODINGS = {"S": "utf-8", "U": "utf-32-le"}


class RecordType:
    """The fields of an input, an event or a kind of entity."""

    def __init__(self, description: Mapping[str, Any]) -> None:
        self.name: str = description.get("name", "")
        self.size: int = description["size"]
        self.fields = [Field(field) for field in description["fields"]]
        ends = [0, *(field.offset + field.size for field in self.fields)]
        if not (isinstance(self.size, int) and max(ends) <= self.size <= _LARGEST):
            raise ValueError("a record's fields do not fit its size")

    def decode(self, data: bytes, at: int = 0) -> dict[str, Any]:
        """The record that starts at byte `at`."""
        return {field.name: field.decode(data, at + field.offset) for field in self.fields}

    def encode(self, values: Mapping[str, Any]) -> bytes:
        """A record's bytes, with zeros for the fields that are left out."""
        fields, data = {field.name: field for field in self.fields}, bytearray(self.size)
        for name, value in values.items():
            if (field := fields.get(name)) is None:
                raise InputError(f"there is no field {name!r}; choose from {', '.join(fields)}")
            try:
                data[field.offset : field.offset + field.size] = field.encode(value, field.shape)
            except (struct.error, TypeError, ValueError, OverflowError, AttributeError) as error:
                raise InputError(f"the field {name} cannot hold {value!r}: {error}") from error
        return bytes(data)


class Field:
    """One value or an array of values, at a fixed place in a record."""

    def __init__(self, description: Mapping[str, Any]) -> None:
        self.name, self.shape = str(description["name"]), tuple(description["shape"])
        self.offset: int = description["offset"]
        item = description["type"]
        self._record = None if isinstance(item, str) else RecordType(item)
        self._encoding = None if self._record else _ENCODINGS.get(item[0])
        if self._record:
            code = f"{self._record.size}s"
        elif item[0] in "SUV":
            code = f"{int(item[1:]) * (4 if item[0] == 'U' else 1)}s"
        else:
            code = _NUMBERS[item]
        self._item = struct.Struct(f"<{code}")
        sizes = self.offset, *self.shape
        if not all(isinstance(size, int) and size >= 0 for size in sizes) or (
            math.prod(max(size, 1) for size in self.shape) > _LARGEST
        ):
            raise ValueError(f"the field {self.name} has an impossible offset or shape")
        self.size = self._item.size * math.prod(self.shape)

    def decode(self, data: bytes, at: int, depth: int = 0) -> Any:
        """The value that starts at byte `at`. An array becomes nested lists."""
        if depth < len(self.shape):
            stride = self._item.size * math.prod(self.shape[depth + 1 :])
            return [self.decode(data, at + i * stride, depth + 1) for i in range(self.shape[depth])]
        (value,) = self._item.unpack_from(data, at)
        if self._encoding:
            return value.decode(self._encoding, "replace").rstrip("\0")
        return self._record.decode(value) if self._record else value

    def encode(self, value: Any, shape: tuple[int, ...]) -> bytes:
        """The bytes of a value, or of nested sequences of this shape."""
        if shape:
            if len(value) != shape[0]:
                raise ValueError(f"it takes {shape[0]} values")
            return b"".join(self.encode(item, shape[1:]) for item in value)
        if self._record:
            value = self._record.encode(value)
        elif self._encoding and isinstance(value, str):
            value = value.encode(self._encoding)
        if isinstance(value, bytes | bytearray) and len(value) > self._item.size:
            raise ValueError(f"it takes at most {self._item.size} bytes")
        return self._item.pack(value)
