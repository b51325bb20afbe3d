"""The packed rows inside mesh.proto's messages."""

import struct

import numpy as np

_SESSION = [("session", "<u8"), ("slot", "<u4"), ("avatar", "<u4")]

SESSION = np.dtype(_SESSION)
"""One login of one avatar. Redis numbers sessions in rising order; the slot is the gateway's."""
SESSION_BYTES = struct.Struct("<QII")


def input_row(game_input: np.dtype) -> np.dtype:
    """A session, then an INPUT as the player sent it."""
    message = [("kind", "<u2"), ("spare", "<u2"), ("number", "<u4"), ("input", game_input)]
    return np.dtype([*_SESSION, ("message", message)])
