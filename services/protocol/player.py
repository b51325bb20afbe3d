"""The player protocol's constants and fixed layouts. docs/player-protocol.md describes it.

This module needs no NumPy, so that clients stay light.
"""

import math
import struct
from enum import IntEnum
from typing import NamedTuple

WHOLE_VIEWS_VERSION, DELTAS_VERSION = 1, 2

TICK = 0.1
"""Seconds between ticks at the default tick rate."""

TOKEN_SIZE = 20
MAX_MESSAGE = 1024
"""Bytes in a message from a player, apart from a JOIN's login."""
MAX_LOGIN = 8192
MAX_KEPT_INPUTS = 20_000
"""Inputs of one player that are not yet durable. Only a long Redis outage gets near it."""

JOIN, INPUT, WELCOME, FRAME, JSON_WELCOME, DELTA, EVENTS = range(1, 8)
"""The first byte of each message."""
MOVE, CHANGE, ENTER, LEAVE = range(4)
"""The operations in a DELTA."""

JOIN_HEAD = struct.Struct("<HHff")
DELTAS_JOIN_HEAD = struct.Struct("<HHIdd")
INPUT_HEAD = struct.Struct("<HxxI")
WELCOME_BODY = struct.Struct(f"<HHHHII{TOKEN_SIZE}s")
FRAME_HEAD = struct.Struct("<HHIIII")
MAX_JOIN = DELTAS_JOIN_HEAD.size + TOKEN_SIZE + MAX_LOGIN


class Refusal(IntEnum):
    """The WebSocket close codes with which a gateway ends a connection."""

    TOO_LONG = 1009
    MALFORMED = 4000
    UNKNOWN_TOKEN = 4001
    REPLACED = 4002
    FULL = 4003
    TOO_FAST = 4004
    TOO_SLOW = 4005
    OUT_OF_ORDER = 4006
    RESUME = 4007
    SET_ASIDE = 4008
    LOGIN = 4009
    KICKED = 4010
    BANNED = 4011
    NO_SPAWN = 4012


class ProtocolError(ValueError):
    """A message breaks the protocol. The text is short enough for a close frame."""

    def __init__(self, reason: str, code: Refusal = Refusal.MALFORMED) -> None:
        super().__init__(reason)
        self.code = code


class Join(NamedTuple):
    """A JOIN of either version."""

    version: int
    token: bytes
    """Empty for a new avatar."""
    login: bytes
    x: float
    """With y, where a new avatar wishes to start. NaN is anywhere."""
    y: float


def input_limits(tick_rate: float) -> tuple[int, int]:
    """The messages that a player may send each second, and at once."""
    rate = max(60, math.ceil(2 * tick_rate))
    return rate, 5 * rate


def decode_join(message: bytes) -> Join:
    """Raises ProtocolError for anything but a JOIN."""
    kind, version = struct.unpack_from("<HH", message.ljust(4, b"\0"))
    if (kind, version) == (JOIN, DELTAS_VERSION) and len(message) >= DELTAS_JOIN_HEAD.size:
        _, _, token_size, x, y = DELTAS_JOIN_HEAD.unpack_from(message)
        rest = message[DELTAS_JOIN_HEAD.size :]
        if token_size not in (0, TOKEN_SIZE) or token_size > len(rest):
            raise ProtocolError(f"a token has {TOKEN_SIZE} bytes")
        if len(rest) - token_size > MAX_LOGIN:
            raise ProtocolError(f"a login has at most {MAX_LOGIN} bytes", Refusal.TOO_LONG)
        return Join(version, rest[:token_size], rest[token_size:], x, y)
    if len(message) > MAX_MESSAGE:
        raise ProtocolError(f"a message has at most {MAX_MESSAGE} bytes", Refusal.TOO_LONG)
    if kind == JOIN and version not in (WHOLE_VIEWS_VERSION, DELTAS_VERSION):
        raise ProtocolError(f"this gateway speaks versions 1 and 2, not {version}")
    is_whole = len(message) - JOIN_HEAD.size in (0, TOKEN_SIZE)
    if (kind, version) != (JOIN, WHOLE_VIEWS_VERSION) or not is_whole:
        raise ProtocolError("the first message must be a JOIN")
    _, _, x, y = JOIN_HEAD.unpack_from(message)
    return Join(version, message[JOIN_HEAD.size :], b"", x, y)
