"""The layouts of avatars' records and gifts in Redis."""

import numpy as np

NO_OWNER = 0
"""The owner of an avatar that is out of the world."""
SET_ASIDE = 0xFFFFFFFF
"""The owner of an avatar on which the game fails."""
FIRST_PLAYER_ID = 1 << 24
"""Lower ids are the characters'."""

_HEAD = [
    ("owner", "<u4"),  # an incarnation
    ("version", "<u4"),  # rises with each change of owner
    ("id", "<u4"),
    ("cell", "<u4"),
    ("key", "<u8"),  # a hash of the token
    ("cursor", "<u8"),  # the stamp of the last gift taken in
    ("session", "<u8"),
    ("gateway", "<u4"),  # 0 once the session has ended
    ("slot", "<u4"),
    ("applied", "<u4"),
]
HEAD = np.dtype(_HEAD)


def record_row(state: np.dtype) -> np.dtype:
    """A head, then the game's state, filled up to a multiple of 8 bytes."""
    spare = -(HEAD.itemsize + state.itemsize) % 8
    return np.dtype([*_HEAD, ("state", state), ("spare", f"V{spare}")])


def gift_row(gift: np.dtype) -> np.dtype:
    """Redis sets the stamp, which rises from gift to gift."""
    return np.dtype([("stamp", "<u8"), ("sender", "<u4"), ("receiver", "<u4"), ("gift", gift)])
