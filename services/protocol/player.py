"""The one codec of the player protocol: binary WebSocket messages, all little-endian.

It needs no NumPy, so that clients stay light. docs/player-protocol.md describes the exchange.
"""

import math
import struct
from enum import IntEnum
from typing import NamedTuple

VERSION = 1
TICK = 0.1
"""Seconds between frames."""

TOKEN_SIZE = 20
MAX_MESSAGE = 1024
"""Bytes in a message from a player."""
INPUT_RATE = 60
"""Inputs a second that a player may keep up."""
INPUT_BURST = 300
"""Inputs that a player may send at once, beyond that rate."""
MAX_KEPT_INPUTS = 20_000
"""Inputs of one player that are not yet durable. Only a long Redis outage gets near it."""

JOIN, INPUT, WELCOME, FRAME = 1, 2, 3, 4

JOIN_HEAD = struct.Struct("<HHff")
INPUT_HEAD = struct.Struct("<HxxI")
WELCOME_BODY = struct.Struct(f"<HHHHII{TOKEN_SIZE}s")
FRAME_HEAD = struct.Struct("<HHIIII")


class Refusal(IntEnum):
    """The WebSocket close codes with which a gateway ends a connection."""

    MALFORMED = 4000
    UNKNOWN_TOKEN = 4001
    REPLACED = 4002
    FULL = 4003
    TOO_FAST = 4004
    TOO_SLOW = 4005
    OUT_OF_ORDER = 4006
    RESUME = 4007


class ProtocolError(ValueError):
    """A message breaks the protocol. The text is short enough for a close frame."""

    def __init__(self, reason: str, code: Refusal = Refusal.MALFORMED) -> None:
        super().__init__(reason)
        self.code = code


class Join(NamedTuple):
    token: bytes = b""
    """Empty for a new avatar."""
    x: float = math.nan
    """With y, where a new avatar wishes to start. NaN is anywhere."""
    y: float = math.nan


class Welcome(NamedTuple):
    input_size: int
    own_size: int
    visible_size: int
    avatar: int
    applied: int
    """The last input that took effect, which is durable too. The next to send is one higher."""
    token: bytes


class Frame(NamedTuple):
    in_view: int
    tick: int
    version: int
    applied: int
    durable: int
    body: bytes
    """The avatar's own part, then an id and a visible part for each of those in view."""


def encode_join(token: bytes = b"", x: float = math.nan, y: float = math.nan) -> bytes:
    return JOIN_HEAD.pack(JOIN, VERSION, x, y) + token


def decode_join(message: bytes) -> Join:
    if len(message) not in (JOIN_HEAD.size, JOIN_HEAD.size + TOKEN_SIZE):
        raise ProtocolError("the first message must be a JOIN")
    kind, version, x, y = JOIN_HEAD.unpack_from(message)
    if kind != JOIN:
        raise ProtocolError("the first message must be a JOIN")
    if version != VERSION:
        raise ProtocolError(f"this gateway speaks version {VERSION}, not {version}")
    return Join(message[JOIN_HEAD.size :], x, y)


def encode_input(number: int, body: bytes) -> bytes:
    return INPUT_HEAD.pack(INPUT, number) + body


def encode_welcome(welcome: Welcome) -> bytes:
    return WELCOME_BODY.pack(WELCOME, *welcome)


def decode(message: bytes) -> Welcome | Frame:
    """A message from a gateway."""
    if len(message) >= FRAME_HEAD.size and message[0] == FRAME:
        _, in_view, tick, version, applied, durable = FRAME_HEAD.unpack_from(message)
        return Frame(in_view, tick, version, applied, durable, message[FRAME_HEAD.size :])
    if len(message) == WELCOME_BODY.size and message[0] == WELCOME:
        return Welcome(*WELCOME_BODY.unpack(message)[1:])
    raise ProtocolError("expected a WELCOME or a FRAME")
