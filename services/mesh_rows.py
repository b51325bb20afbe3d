"""The packed rows inside mesh.proto's messages, and quick copies of such rows."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[Any]
"""A structured array."""

_SESSION = [("session", "<u8"), ("slot", "<u4"), ("avatar", "<u4")]

SESSION = np.dtype(_SESSION)
"""One login of one avatar. Redis numbers sessions in rising order; the slot is the gateway's."""
SESSION_BYTES = struct.Struct("<QII")

ADDRESS = np.dtype([*_SESSION, ("start", "<u4"), ("stop", "<u4")])
"""Whose a WebSocket frame is. Its payload begins at the first multiple of 4 above `start`."""


def input_row(game_input: np.dtype) -> np.dtype:
    """A session, then an INPUT as the player sent it."""
    message = [("kind", "<u2"), ("spare", "<u2"), ("number", "<u4"), ("input", game_input)]
    return np.dtype([*_SESSION, ("message", message)])


def joined(parts: Sequence[Rows]) -> Rows:
    """np.concatenate, without its slow comparison of the fields."""
    whole = f"V{parts[0].itemsize}"
    return np.concatenate([part.view(whole) for part in parts]).view(parts[0].dtype)


def packed(rows: Rows) -> Rows:
    """A contiguous copy, made a row and not a field at a time."""
    return rows.view(f"V{rows.itemsize}").copy().view(rows.dtype)


def put(rows: Rows, where: Any, values: Rows) -> None:
    """rows[where] = values, a row and not a field at a time."""
    whole = f"V{rows.itemsize}"
    rows.view(whole)[where] = values.view(whole)


def taken(rows: Rows, where: Any) -> Rows:
    """rows[where] for indexes or a mask, a row and not a field at a time."""
    return rows.view(f"V{rows.itemsize}")[where].view(rows.dtype)


def words(rows: Rows) -> NDArray[np.uint32]:
    """Contiguous rows as a table of 32-bit words, for a kernel that serves every game."""
    return rows.view(np.uint32).reshape(len(rows), rows.itemsize // 4)


def places(rows: Rows) -> NDArray[np.float64]:
    """The fields x and y as an array of positions."""
    xy = np.empty((len(rows), 2))
    xy[:, 0], xy[:, 1] = rows["x"], rows["y"]
    return xy
