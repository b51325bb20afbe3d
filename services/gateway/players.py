"""The players at a gateway: an object for each connection, and a row in one array for kernels."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from zonemesh.arrays import Int64Array, StructArray
from zonemesh.kernels import kernel
from zonemesh.services.protocol.player import Refusal

SESSION_SLOT = np.dtype(
    [
        ("session", "<u8"),  # 0 until Redis has given one
        ("server", "<u4"),  # where inputs go: the sender of the highest version so far
        ("version", "<u4"),  # these four are from the last view
        ("sequence", "<u4"),
        ("applied", "<u4"),
        ("durable", "<u4"),
        ("received", "<u4"),  # the last input taken from the player
        ("resent", "<u4"),  # the last input sent again, if later ones wait for their turn
        ("avatar", "<u4"),
        ("spent", "<f4"),  # how much of its burst of messages, as of the tick `spent_at`
        ("deltas", "?"),  # whether it gets deltas and events, or whole views
        ("blocked", "?"),  # whether its socket is full, so that views are skipped
        ("spare", "<u2"),
        ("spent_at", "<i8"),
        ("heard", "<i8"),  # the tick of the last view or lookup
        ("written", "<i8"),  # the tick of the last DELTA
        ("progressed", "<i8"),  # the last tick at which no input seemed lost
    ]
)
ABOVE_ALL_VERSIONS = 0xFFFFFFFF
_LONG_AGO = -(1 << 40)
SKIP, WHOLE_VIEW, DELTA_VIEW, STALE, UNKNOWN = range(5)
"""What to do with a view. Those below STALE are current; an UNKNOWN one has no session here."""


class Connection(Protocol):
    """What the gateway's logic needs of a player's socket."""

    def send(self, message: bytes) -> None:
        """Sends the WELCOME. All else goes out as `Outgoing` frames."""

    def refuse(self, code: Refusal, reason: str) -> None:
        """Ends the connection. The gateway has already forgotten the player."""


@dataclass(slots=True, eq=False)
class Player:
    """One connection, from its JOIN on."""

    connection: Connection
    slot: int
    address: str | None
    """What the limits on joining count this player under; None if it is exempt."""
    present: bool = True
    has_joined: bool = False
    """Whether its JOIN has come."""
    token: bytes = b""
    account: str = ""
    wish: tuple[float, float] | None = None
    """Where to start, for as long as the avatar may have to be created."""
    kicks_before: int | None = None
    """The number of the last kick when Redis vouched for its token or account, if it has."""
    absent_at: tuple[int, int] = (0, 0)
    """The version and cell at which a lookup last found the avatar out of the world."""
    session: bytes = b""
    """A packed SESSION, once its avatar has been found."""
    welcomed: bool = False

    @property
    def avatar(self) -> int:
        return int.from_bytes(self.token[:4], "little")


def grown(table: StructArray, size: int, axis: int = 0) -> StructArray:
    """The table, or a copy with zeros added, so that it has at least `size` along `axis`."""
    if table.shape[axis] >= size:
        return table
    padding = [(0, 0)] * table.ndim
    padding[axis] = 0, size + size // 4 - table.shape[axis]
    return np.pad(table, padding)


@kernel
def judge_views(
    slots: StructArray, views: StructArray, server: int, sequence: int, tick: int
) -> tuple[Int64Array, Int64Array]:
    """Brings the slots up to date with a batch's views.

    Returns what to do with each view, and the slots that had their first.
    """
    verdicts, first = np.full(len(views), STALE), []
    for i in range(len(views)):
        view = views[i]
        if view.slot >= len(slots) or not view.session or slots[view.slot].session != view.session:
            verdicts[i] = UNKNOWN
            continue
        slot, version, applied = slots[view.slot], view.version, view.applied
        if version < max(slot.version, 1) or slot.version == ABOVE_ALL_VERSIONS:
            continue
        if version == slot.version and sequence <= slot.sequence:
            continue
        verdicts[i] = SKIP if slot.blocked else DELTA_VIEW if slot.deltas else WHOLE_VIEW
        if not slot.version:
            slot.received, slot.written = applied, tick
            first.append(np.int64(view.slot))
        if version > slot.version:
            slot.progressed = _LONG_AGO
        elif applied > slot.applied and slot.progressed != _LONG_AGO:
            slot.progressed = _LONG_AGO if 0 < slot.resent <= applied else tick
        if applied >= slot.received:
            slot.progressed, slot.resent = tick, 0
        slot.server, slot.version, slot.sequence, slot.heard = server, version, sequence, tick
        slot.applied, slot.durable = applied, view.durable
    return verdicts, np.array(first, np.int64)
