"""Channels of events. Servers and gateways know a channel by a 64-bit key; 0 is none."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonemesh.game.fields import as_utf8
from zonemesh.game.hashing import mix


def channel(family: str, members: Any) -> NDArray[np.uint64]:
    """Names one of a family of channels, such as `channel("guild", states["guild"])`.

    Guild 7 and party 7 are then different channels, and no name that a player chose can be
    another family's.

    Args:
        family: The name that they share.
        members: A number or name, or an array of them. 0 or an empty name means none.

    Returns:
        Keys that `Game.channels` may return and `Scene.emit` takes.
    """
    keys = channel_keys(members)
    return np.where(keys != 0, mix(mix(keys) ^ channel_keys(family)), np.uint64(0))


def channel_keys(names: Any) -> NDArray[np.uint64]:
    """The key of each name. A number is its own key. Text has one key, as str or as bytes."""
    names = np.atleast_1d(names)
    if names.dtype.kind not in "SU":
        return names.astype(np.uint64)
    text = as_utf8(names)
    count = max(1, -(-text.itemsize // 8))
    words = text.astype(f"S{8 * count}").view("<u8").reshape(len(text), count)
    keys = np.zeros(len(text), np.uint64)
    for word in words.T:
        # Padding is skipped, so that the key does not depend on the width of the field.
        keys = np.where(word != 0, mix(keys ^ word), keys)
    return keys
