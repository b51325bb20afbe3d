"""The record of an entity, as Redis stores it and as cell servers hand it over."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonemesh.arrays import Mask
from zonemesh.game.scene import FIRST_PLAYER_ID as FIRST_PLAYER_ID

NO_OWNER = 0
"""The owner of an avatar that is out of the world."""
SET_ASIDE = 0xFFFFFFFF
"""The owner of an entity on which the game fails."""
REMOVED = 0xFFFFFFFE
"""In place of a next owner: delete the record."""

FIRST_UNSAVED_ID = 1 << 23
"""Characters have lower ids. Players and created saved entities have FIRST_PLAYER_ID and higher."""

_FORMAT_1_HEAD = [
    ("owner", "<u4"),  # an incarnation
    ("version", "<u4"),  # rises with each change of owner
    ("id", "<u4"),
    ("cell", "<u4"),
    ("key", "<u8"),  # a hash of the first token
    ("cursor", "<u8"),  # the stamp of the last message read
    ("session", "<u8"),
    ("gateway", "<u4"),  # 0 once the session has ended
    ("slot", "<u4"),
    ("applied", "<u4"),  # the number of the last input applied
]
_HEAD = [
    *_FORMAT_1_HEAD,
    ("kind", "u1"),
    ("logged_in", "?"),  # the game has heard of a login, and not yet of the logout
    ("probation", "<u2"),  # milliseconds for which it is still suspected of killing a server
    ("away", "<u4"),  # milliseconds since its player dropped
    ("draws", "<u4"),  # how many random numbers it has drawn
    ("remainder", "<f4", 2),  # what x and y lose in float32, in a world far from (0, 0)
]
HEAD = np.dtype(_HEAD)
OLD_HEAD_SIZE = np.dtype(_FORMAT_1_HEAD).itemsize


def record_row(state: np.dtype) -> np.dtype:
    """A head, the state, and padding to 4 bytes past a multiple of 8.

    The size of a record of format 1 is a multiple of 8, which tells the two apart.
    """
    spare = (4 - HEAD.itemsize - state.itemsize) % 8
    return np.dtype([*_HEAD, ("state", state), ("spare", f"V{spare}")])


def upgraded(record: bytes) -> bytes:
    """A stored record with the present head. Fields that format 1 lacks are zero."""
    if len(record) % 8:
        return record
    return record[:OLD_HEAD_SIZE] + bytes(HEAD.itemsize - OLD_HEAD_SIZE) + record[OLD_HEAD_SIZE:]


def is_coordinate(values: NDArray[Any]) -> Mask:
    """Whether each is a number, and small enough for distances to be computed."""
    return np.abs(values) < np.float32(1e30)


def is_unsaved(ids: NDArray[Any]) -> Mask:
    """Whether each id is in the range of the unsaved kinds."""
    return (ids >= FIRST_UNSAVED_ID) & (ids < FIRST_PLAYER_ID)
