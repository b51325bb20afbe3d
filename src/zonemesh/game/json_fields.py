"""A game's fields as JSON values, for the REST API and the outbox."""

import math
import string
from typing import Any

import numpy as np

from zonemesh.errors import InputError


def fields_to_json(value: Any) -> Any:
    """A NumPy record as a dict. Bytes become text, and numbers that JSON lacks their names."""
    if isinstance(value, np.ndarray):
        return [fields_to_json(item) for item in value]
    if not hasattr(value, "dtype"):
        return value
    if value.dtype.names:
        return {name: fields_to_json(value[name]) for name in value.dtype.names}
    match value.dtype.kind:
        case "f":
            # Through text, so that a float32 shows only the digits that it has.
            return float(str(value)) if math.isfinite(value) else str(value)
        case "S":
            return value.decode(errors="replace")
        case "V":
            return value.tobytes().hex()
        case "b" | "i" | "u":
            return value.item()
    return str(value)


def field_from_json(name: str, dtype: np.dtype, value: Any) -> Any:
    """A JSON value in the form that NumPy stores in a field of this type.

    Raises:
        InputError: NumPy would round, cut or reinterpret the value.
    """
    if dtype.subdtype:
        base, shape = dtype.subdtype
        if not isinstance(value, list) or len(value) != shape[0]:
            raise InputError(f"{name} must be a list of {shape[0]}")
        return [field_from_json(name, np.dtype((base, shape[1:])), item) for item in value]
    if wanted := _unmet_requirement(dtype, value):
        raise InputError(f"{name} must be {wanted}, not {value!r:.80}")
    if dtype.names:
        given = fields_to_json(np.zeros(1, dtype)[0]) | value
        return tuple(field_from_json(f"{name}.{f}", dtype[f], given[f]) for f in dtype.names)
    if dtype.kind == "V":
        return bytes.fromhex(value)
    return value.encode(errors="replace") if dtype.kind == "S" else value


def _unmet_requirement(dtype: np.dtype, value: Any) -> str | None:
    is_number = type(value) in (int, float)
    match dtype.kind:
        case "b":
            wanted, fits = "true or false", isinstance(value, bool)
        case "i" | "u":
            least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
            wanted = f"a whole number from {least} to {most}"
            fits = is_number and least <= value <= most and value % 1 == 0
        case "f":
            wanted, fits = "a finite number", is_number and abs(value) <= float(np.finfo(dtype).max)
        case "S":
            wanted = f"text of at most {dtype.itemsize} bytes"
            fits = isinstance(value, str) and len(value.encode(errors="replace")) <= dtype.itemsize
        case "U":
            wanted = f"text of at most {dtype.itemsize // 4} characters"
            fits = isinstance(value, str) and len(value) <= dtype.itemsize // 4
        case "V" if dtype.names:
            wanted = f"an object with keys among {', '.join(dtype.names)}"
            fits = isinstance(value, dict) and value.keys() <= set(dtype.names)
        case "V":
            wanted = f"{2 * dtype.itemsize} hex digits"
            is_hex = isinstance(value, str) and set(value) <= set(string.hexdigits)
            fits = is_hex and len(value) == 2 * dtype.itemsize
        case _:
            return None
    return None if fits else wanted
