"""The players at a gateway: an object for each connection, and a seat in one array for kernels."""

import hashlib
import struct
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
        ("version", "<u4"),  # these four are from the last frame
        ("sequence", "<u4"),
        ("applied", "<u4"),
        ("durable", "<u4"),
        ("received", "<u4"),  # the last input taken from the player
        ("avatar", "<u4"),
        ("spent", "<f4"),  # how much of its burst of messages, as of the tick `spent_at`
        ("spent_at", "<i8"),
        ("heard", "<i8"),  # the tick of the last frame or lookup
        ("progressed", "<i8"),  # the last tick at which no input seemed lost
    ]
)
ABOVE_ALL_VERSIONS = 0xFFFFFFFF
_LONG_AGO = -(1 << 40)
DROP, FORWARD, FIRST, UNKNOWN = range(4)
"""What to do with a frame: it is stale, it is good, it is a session's first, or nobody's."""


class Connection(Protocol):
    def send(self, message: bytes) -> None: ...

    def refuse(self, code: Refusal, reason: str) -> None:
        """End the connection. The gateway has already forgotten the player."""


@dataclass(slots=True, eq=False)
class Player:
    connection: Connection
    slot: int
    present: bool = True
    token: bytes = b""
    wish: tuple[float, float] | None = None
    """Where to start, for as long as the avatar has yet to be created."""
    absent_at: tuple[int, int] = (0, 0)
    """The version and cell at which a lookup last found the avatar out of the world."""
    session: bytes = b""
    """A packed SESSION, once Redis has vouched for the token."""
    welcomed: bool = False

    @property
    def avatar(self) -> int:
        return int.from_bytes(self.token[:4], "little")

    @property
    def key(self) -> int:
        """What Redis holds in place of the token."""
        return int(struct.unpack_from("<Q", hashlib.sha256(self.token).digest())[0])


@kernel
def verdicts(
    seats: StructArray,
    addresses: StructArray,
    frames: StructArray,
    server: int,
    sequence: int,
    tick: int,
) -> Int64Array:
    """What to do with each frame of a batch. Those that count bring their seats up to date."""
    found = np.full(len(addresses), DROP)
    for i in range(len(addresses)):
        address = addresses[i]
        if address.slot >= len(seats) or seats[address.slot].session != address.session:
            found[i] = UNKNOWN
            continue
        seat, payload = seats[address.slot], address.start // 4 + 1
        version, applied = frames[payload + 2], frames[payload + 3]
        if version < seat.version or (version == seat.version and sequence <= seat.sequence):
            continue
        found[i] = FORWARD if seat.version else FIRST
        if not seat.version:
            seat.received = applied
        if version > seat.version:
            seat.progressed = _LONG_AGO
        elif applied > seat.applied and seat.progressed != _LONG_AGO:
            seat.progressed = tick
        if applied >= seat.received:
            seat.progressed = tick
        seat.server, seat.version, seat.sequence, seat.heard = server, version, sequence, tick
        seat.applied, seat.durable = applied, frames[payload + 4]
    return found
