"""Building rows from the values that a game gives for their fields, and checking them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonemesh.arrays import Mask, StructArray
from zonemesh.errors import InputError
from zonemesh.game.walls import needs_double_positions
from zonemesh.world.grid import World


def build_rows(name: str, dtype: np.dtype, count: int, values: Mapping[str, Any]) -> StructArray:
    """`count` rows of the type called `name`. Each value is one for all, or one for each."""
    rows = np.zeros(count, dtype)
    for field, value in values.items():
        if field not in (dtype.names or ()):
            raise InputError(f"{name} has no field {field!r}, only {', '.join(dtype.names or ())}")
        if dtype[field].base.kind == "S":
            value = as_utf8(value, dtype[field].base.itemsize)
        try:
            rows[field] = value
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"cannot set {field} in {count} rows of {name}: {error}") from error
    return rows


def are_finite(values: NDArray[Any]) -> Mask:
    """For each row, whether all its floats are finite, those in nested records too."""
    finite = np.ones(len(values), bool)
    for name in values.dtype.names or ():
        if values.dtype[name].base.kind in "fcV":
            finite &= are_finite(values[name])
    if values.dtype.kind in "fc" and not (each := np.isfinite(values)).all():
        finite &= each.reshape(len(values), -1).all(axis=1)
    return finite


def state_in(world: World, state: np.dtype) -> np.dtype:
    """The type in which a game gets its states: x and y are float64 in a world far from (0, 0)."""
    if not needs_double_positions(world):
        return state
    types = {name: state[name] for name in state.names or ()}
    return np.dtype(list((types | {"x": "<f8", "y": "<f8"}).items()))


def as_utf8(text: Any, size: int | None = None) -> NDArray[np.bytes_]:
    """Strings or bytes as bytes. Any that exceed `size` are cut, at the end of a character."""
    text = np.asarray(text)
    text = np.char.encode(text, "utf-8", "replace") if text.dtype.kind == "U" else text.astype("S")
    if size is None or text.itemsize <= size:
        return text
    return np.char.encode(np.char.decode(text.astype(f"S{size}"), "utf-8", "ignore"), "utf-8")
