"""A client of version 1 of the protocol, in which each frame is a whole and exact view.

It is written from docs/player-protocol.md, and shares no layout with the gateway.
"""

import math
import struct
from collections import namedtuple

from zonemesh.loadgen.session import CheckedSession
from zonemesh.loadgen.walker import Own, WalkerSession

Welcome = namedtuple("Welcome", "input_size own_size visible_size avatar applied token")
Frame = namedtuple("Frame", "in_view tick version applied durable body")


def encode_join(token=b"", x=math.nan, y=math.nan):
    return struct.pack("<HHff", 1, 1, x, y) + token


def encode_input(number, body):
    return struct.pack("<HxxI", 2, number) + body


def decode(message):
    kind, *fields = struct.unpack_from("<HHIIII", message)
    if kind == 4:
        return Frame(*fields, message[20:])
    assert kind == 3
    return Welcome(*struct.unpack("<xxHHHII20s", message))


def own(frame):
    """What a player of the built-in game sees of its own avatar."""
    return Own(*struct.unpack_from("<ffII", frame.body))


def others(frame):
    """The id, x and y of each avatar in view, in the built-in game."""
    return list(struct.iter_unpack("<Iff", frame.body[16:]))


class WholeViewSession(CheckedSession):
    _rate, _burst = 54, 150

    def join(self):
        self.welcomed = False
        return encode_join(self.token, *self.spawn)

    def receive(self, message):
        decoded = decode(message)
        if isinstance(decoded, Welcome):
            self._forget_until(decoded.applied)
            self.avatar, self.token, self.welcomed = decoded.avatar, decoded.token, True
            self.durable = self._sent = decoded.applied
            self._report(self._check_welcome())
            return None
        assert self.welcomed
        self.frame = decoded
        self._forget_until(decoded.durable)
        self.notify("frame", decoded)
        return decoded


class WholeViewWalker(WholeViewSession, WalkerSession):
    @property
    def own(self):
        return own(self.frame)
