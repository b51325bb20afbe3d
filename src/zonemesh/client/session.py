"""A player's side of the protocol, with no socket and no clock.

A session plays one avatar over any number of connections, one after another. It keeps each input
until it is durable, and sends it again on a new connection.
"""

import json
import math
import struct
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from zonemesh.client.records import RecordType
from zonemesh.client.view import Changes, Entity, View, read_varint
from zonemesh.errors import InputError
from zonemesh.services.protocol.player import (
    DELTA,
    DELTAS_JOIN_HEAD,
    DELTAS_VERSION,
    EVENTS,
    INPUT,
    INPUT_HEAD,
    JOIN,
    JSON_WELCOME,
    ProtocolError,
)

Point = tuple[float, float]
ANYWHERE = math.nan, math.nan

_SOURCE = struct.Struct("<I")
_DECODING_ERRORS = LookupError, ValueError, TypeError, AttributeError, ArithmeticError, struct.error
_SIGNALS = "welcome", "enter", "change", "leave", "event", "frame", "disconnect"

# Well inside the gateway's limits, as a network may bunch up what was sent evenly.
_SHARE_OF_BURST, _SHARE_OF_RATE = 0.5, 0.9
_DRAWING_DELAY = 2
"""Ticks by which drawing lags, so that the next position has nearly always arrived."""
_CLOCK_GAIN = 0.02
"""How fast the estimate of the server's clock follows frames that come late."""


class Frame(NamedTuple):
    """The counters of the latest DELTA."""

    tick: int
    version: int
    """Rises with each change of the avatar's server."""
    applied: int
    """The last input that the view reflects."""
    durable: int
    """The last input that is stored."""


class Event(NamedTuple):
    """Something that the game emitted."""

    name: str
    source: int
    """The id of the entity that emitted it."""
    fields: dict[str, Any]


class Session(View):
    """Turns a gateway's messages into a view and callbacks, and inputs into messages."""

    def __init__(self, spawn: Point = ANYWHERE, token: bytes = b"") -> None:
        super().__init__()
        self.spawn, self.token = spawn, token
        self.avatar: int | None = None
        self.game: dict[str, Any] = {}
        """The latest WELCOME, without its token."""
        self.frame: Frame | None = None
        self.welcomed = False
        """Whether the present connection has had its WELCOME."""
        self.durable = 0
        self._kept: deque[bytes] = deque()
        """The inputs after `durable`, in order."""
        self._sent = 0
        self._allowance, self._allowance_at = 0.0, -math.inf
        self._clock_offset = -math.inf
        self._callbacks: dict[str, list[Callable[..., Any]]] = {name: [] for name in _SIGNALS}

    @property
    def submitted(self) -> int:
        """The number of the latest input."""
        return self.durable + len(self._kept)

    @property
    def backlog(self) -> int:
        """How many inputs have yet to be sent on this connection."""
        return self.submitted - self._sent

    def on(self, signal: str, callback: Callable[..., Any]) -> None:
        """Calls `callback` on each signal, once the whole message has been applied.

        "enter" and "leave" give an `Entity`; "change" an `Entity` and the names of its changed
        fields; "event" an `Event`; "frame" a `Frame`; "welcome" nothing; and "disconnect" a close
        code or None, and a reason.
        """
        if signal not in self._callbacks:
            raise InputError(f"there is no signal {signal!r}; choose from {', '.join(_SIGNALS)}")
        self._callbacks[signal].append(callback)

    def notify(self, signal: str, *arguments: Any) -> None:
        """Runs the callbacks of a signal."""
        for callback in self._callbacks[signal]:
            callback(*arguments)

    def join(self, login: bytes = b"") -> bytes:
        """The first message on a new connection."""
        self.welcomed = False
        return (
            DELTAS_JOIN_HEAD.pack(JOIN, DELTAS_VERSION, len(self.token), *self.spawn)
            + self.token
            + login
        )

    def encode(self, /, **fields: Any) -> bytes:
        """The bytes of an input with these fields. The others are zero."""
        if self.avatar is None:
            raise InputError("join before you send an input")
        return self._input.encode(fields)

    def submit(self, body: bytes) -> int:
        """Takes an input, connected or not, and returns its number. `due` gives it out."""
        assert self.avatar is not None, "numbers start from the first WELCOME"
        self._kept.append(body)
        return self.submitted

    def due(self, now: float) -> list[bytes]:
        """The messages that the rate limit lets out at `now`, in seconds on any steady clock."""
        if not (self.welcomed and self.backlog):
            return []
        self._allowance = min(
            self._burst, self._allowance + (now - self._allowance_at) * self._rate
        )
        count = min(int(self._allowance), self.backlog)
        numbers = range(self._sent + 1, self._sent + count + 1)
        self._allowance, self._allowance_at = self._allowance - count, now
        self._sent += count
        return [INPUT_HEAD.pack(INPUT, n) + self._kept[n - self.durable - 1] for n in numbers]

    def receive(self, message: bytes, now: float = 0.0) -> Frame | None:
        """Takes each message from the gateway, in order. Returns the frame of a DELTA.

        After a ProtocolError, end the connection and join again.
        """
        kind = message[0] if message else None
        if kind not in (JSON_WELCOME, DELTA, EVENTS):
            return None
        if self.welcomed == (kind == JSON_WELCOME):
            raise ProtocolError("WELCOME must come once, and first")
        read = {
            JSON_WELCOME: self._read_welcome,
            DELTA: self._read_delta,
            EVENTS: self._read_events,
        }
        try:
            result: Any = read[kind](message)
        except (*_DECODING_ERRORS, RecursionError) as error:
            raise ProtocolError(f"cannot decode a message of type {kind}: {error!r}") from error
        if kind == JSON_WELCOME:
            self.notify("welcome")
        elif kind == EVENTS:
            for event in result:
                self.notify("event", event)
        elif self.me:
            self._finish_frame(result, now)
            return self.frame
        return None

    def position(self, entity: Entity, now: float) -> Point:
        """Where to draw an entity at `now`: between its positions of about two ticks ago."""
        tick = now * self._tick_rate + self._clock_offset - _DRAWING_DELAY
        return entity.position_at(tick, self._view_radius)

    def _read_welcome(self, message: bytes) -> None:
        welcome = json.loads(message[1:])
        token, applied = bytes.fromhex(welcome.pop("token")), int(welcome["applied"])
        self.start_connection(welcome)
        self._input = RecordType(welcome["input"])
        self._events = [RecordType(event) for event in welcome["events"]]
        self._tick_rate, self._view_radius = int(welcome["tick_rate"]), welcome["view_radius"]
        self._rate = welcome["input_rate"] * _SHARE_OF_RATE
        self._burst = welcome["input_burst"] * _SHARE_OF_BURST
        # Kept inputs mean nothing to another avatar, or to a game whose input has changed.
        if any(welcome[key] != self.game.get(key) for key in ("avatar", "input")):
            self._kept.clear()
        self._forget_until(applied)
        self.game, self.avatar, self.token = welcome, int(welcome["avatar"]), token
        self.durable = self._sent = applied
        self._counters, self._clock_offset = [0, 0, 0, 0], -math.inf
        self.welcomed = True

    def _read_delta(self, message: bytes) -> Changes:
        step, at = read_varint(message, 1)
        counters, flags, at = self._counters, message[at], at + 1
        counters[0] += step >> 1 ^ -(step & 1)
        for bit in range(3):
            if flags >> bit & 1:
                counters[bit + 1], at = read_varint(message, at)
        return self.apply(message, at, counters[0])

    def _read_events(self, message: bytes) -> list[Event]:
        events, at = [], 1
        while at < len(message):
            index, at = read_varint(message, at)
            (source,), kind = _SOURCE.unpack_from(message, at), self._events[index]
            size, at = read_varint(message, at + _SOURCE.size)
            body, at = message[at : at + size], at + size
            if not len(body) == size <= kind.size:
                raise ValueError("an event has the wrong size")
            events.append(Event(kind.name, source, kind.decode(body.ljust(kind.size, b"\0"))))
        return events

    def _finish_frame(self, changes: Changes, now: float) -> None:
        if not self._by_handle:  # A sign of life can come before a connection's first view.
            return
        last, self.frame = self.frame, Frame._make(self._counters)
        self._forget_until(self.frame.durable)
        if not last or self.frame.tick != last.tick or self._clock_offset == -math.inf:
            offset = self.frame.tick - now * self._tick_rate
            late = self._clock_offset - offset
            on_course = 0 < late < self._tick_rate
            self._clock_offset = offset + late * (1 - _CLOCK_GAIN) if on_course else offset
        for entity in changes.left:
            self.notify("leave", entity)
        for entity in changes.entered:
            self.notify("enter", entity)
        if self._callbacks["change"]:
            for entity, names in changes.changed.items():
                self.notify("change", entity, names)
        self.notify("frame", self.frame)

    def _forget_until(self, durable: int) -> None:
        for _ in range(min(durable - self.durable, len(self._kept))):
            self._kept.popleft()
        self.durable = max(self.durable, durable)
        self._sent = max(self._sent, self.durable)
