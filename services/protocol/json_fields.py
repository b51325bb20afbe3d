"""A game's fields as the JSON values that operators read and send."""

import math
from typing import Any

import numpy as np

from zonemesh.errors import InputError


def fields_to_json(value: Any) -> Any:
    """A NumPy record as a dict. Bytes become text, and numbers that JSON lacks their names."""
    if isinstance(value, np.ndarray):
        return [fields_to_json(item) for item in value]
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


def check_json_value(name: str, dtype: np.dtype, value: Any) -> None:
    """Raises InputError for a value that NumPy would round, cut or reinterpret to store it."""
    if dtype.subdtype:
        base, shape = dtype.subdtype
        if not isinstance(value, list) or len(value) != shape[0]:
            raise InputError(f"{name} must be a list of {shape[0]}")
        for item in value:
            check_json_value(name, np.dtype((base, shape[1:])), item)
    elif wanted := _unmet_requirement(dtype, value):
        raise InputError(f"{name} must be {wanted}, not {value!r:.80}")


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
        case _:
            return None
    return None if fits else wanted
