"""Messages between entities, as cell servers hold them and as Redis stores them.

In Redis a message is a stamp of 7 bytes, a type byte, the sender, the receiver and the body, which
may be padded with zeros. A gift of format 1 reads as a message of type 0.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zonemesh.arrays import EntityIds, StructArray

RETURNED = 0x80
"""Added to the type of a message that has come back to its sender."""
_STAMP_BITS = np.uint64(56)
_STAMP_MASK = np.uint64((1 << 56) - 1)


class MailLayout:
    """Rows that can hold a message of any of a game's types."""

    def __init__(self, bodies: Sequence[np.dtype]) -> None:
        """`bodies` has the dtype of each type of message."""
        self.bodies = bodies
        size = max(body.itemsize for body in bodies)
        fields: Any = [
            ("stamp", "<u8"),  # given by Redis, in rising order; 0 if it never passed through Redis
            ("sender", "<u4"),
            ("receiver", "<u4"),
            ("body", "u1", (size,)),
        ]
        self.stored = np.dtype(fields)
        self.row = np.dtype(
            [
                *fields,
                ("type", "u1"),
                ("forwards", "u1"),  # how often it was sent to the owner that a ghost named
                ("searcher", "<u4"),  # the server at which a search for its receiver began, or 0
            ]
        )

    def build(self, message: int, senders: Any, receivers: EntityIds, bodies: Any) -> StructArray:
        """Rows for messages of one type."""
        mail, size = np.zeros(len(receivers), self.row), self.bodies[message].itemsize
        mail["type"], mail["sender"], mail["receiver"] = message, senders, receivers
        mail["body"][:, :size] = np.frombuffer(bodies.tobytes(), "u1").reshape(len(mail), size)
        return mail

    def bodies_of(self, message: int, mail: StructArray) -> StructArray:
        """The bodies of rows of one type, in that type's dtype."""
        body = self.bodies[message]
        if not body.itemsize:
            return np.zeros(len(mail), body)
        return np.frombuffer(bytearray(mail["body"][:, : body.itemsize].tobytes()), body)

    def returned(self, mail: StructArray) -> StructArray:
        """The messages on their way back. Those that were already on it are dropped."""
        mail = mail[mail["type"] < RETURNED]
        back = np.zeros(len(mail), self.row)
        back["type"], back["body"] = mail["type"] + RETURNED, mail["body"]
        back["sender"], back["receiver"] = mail["receiver"], mail["sender"]
        return back

    def to_stored(self, mail: StructArray) -> StructArray:
        """The form for Redis, which fills in the stamps."""
        stored = np.empty(len(mail), self.stored)
        stored["stamp"] = mail["type"].astype(np.uint64) << _STAMP_BITS
        for field in ("sender", "receiver", "body"):
            stored[field] = mail[field]
        return stored

    def from_stored(self, entries: Sequence[bytes]) -> StructArray:
        """Rows for the entries of mailboxes."""
        size, width = self.stored.itemsize, self.row.itemsize
        padded = bytearray().join(entry[:size].ljust(width, b"\0") for entry in entries)
        mail: StructArray = np.frombuffer(padded, self.row)
        mail["type"] = mail["stamp"] >> _STAMP_BITS
        mail["stamp"] &= _STAMP_MASK
        return mail
