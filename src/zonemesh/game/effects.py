"""What one call of a game's rules asked for. The server carries it out if the call succeeds.

In each of these, `rows` says which of the call's states did it.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zonemesh.arrays import EntityIds, Int64Array, StructArray


class Sent(NamedTuple):
    """Messages of one type."""

    message: int
    rows: Int64Array
    receivers: EntityIds
    bodies: StructArray


class Created(NamedTuple):
    """New entities of one kind."""

    kind: int
    rows: Int64Array
    states: StructArray


class Emitted(NamedTuple):
    """Events of one type. `targets` holds avatars' ids, nothing, or channels' keys."""

    event: int
    rows: Int64Array
    audience: Literal["player", "view", "channel"]
    targets: NDArray[np.uint64] | None
    bodies: StructArray


class Recorded(NamedTuple):
    """Records for the outbox, as JSON."""

    rows: Int64Array
    records: list[bytes]


@dataclass
class Effects:
    """All the effects of one call, each list in the order in which they were asked for."""

    sent: list[Sent] = field(default_factory=list)
    created: list[Created] = field(default_factory=list)
    removed: list[Int64Array] = field(default_factory=list)
    emitted: list[Emitted] = field(default_factory=list)
    recorded: list[Recorded] = field(default_factory=list)
