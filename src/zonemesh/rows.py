"""Fast operations on structured arrays.

NumPy copies a structured array field by field. These functions copy whole rows as bytes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonemesh.arrays import Positions, StructArray


def concat_rows(parts: Sequence[StructArray]) -> StructArray:
    """The same as `np.concatenate(parts)`, for parts of one type."""
    whole = f"V{parts[0].itemsize}"
    return np.concatenate([part.view(whole) for part in parts]).view(parts[0].dtype)


def copy_rows(rows: StructArray) -> StructArray:
    """A contiguous copy."""
    return rows.view(f"V{rows.itemsize}").copy().view(rows.dtype)


def put_rows(rows: StructArray, where: Any, values: StructArray) -> None:
    """The same as `rows[where] = values`."""
    whole = f"V{rows.itemsize}"
    rows.view(whole)[where] = values.view(whole)


def take_rows(rows: StructArray, where: Any) -> StructArray:
    """The same as `rows[where]`."""
    return rows.view(f"V{rows.itemsize}")[where].view(rows.dtype)


def as_words(rows: StructArray) -> NDArray[np.uint32]:
    """Contiguous rows as a table of 32-bit words, so that one kernel serves every game."""
    return rows.view(np.uint32).reshape(len(rows), rows.itemsize // 4)


def positions_of(rows: StructArray) -> Positions:
    """The fields x and y as an array of positions."""
    xy = np.empty((len(rows), 2))
    xy[:, 0], xy[:, 1] = rows["x"], rows["y"]
    return xy
