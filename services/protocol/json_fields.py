"""An entity's state as JSON values, for operators to read."""

import math
from typing import Any

import numpy as np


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
