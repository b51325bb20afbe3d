"""One WebSocket's frames, with no socket. wsproto checks them against RFC 6455."""

from collections.abc import Iterator
from typing import NamedTuple

from wsproto import ConnectionState, ConnectionType
from wsproto.connection import Connection
from wsproto.events import BytesMessage, CloseConnection, Ping, Pong

from zonemesh.services.gateway.outgoing import FINAL_BINARY
from zonemesh.services.protocol.player import MAX_JOIN, MAX_MESSAGE, Refusal

MASKED = 0x80
SHORT_HEADER = 6
"""Of a client's frame with under 126 bytes: two bytes, then four of mask."""


class Control(NamedTuple):
    """A frame that holds no message, and the frame that answers it, if any."""

    reply: bytes


class End(NamedTuple):
    """The client has closed the WebSocket with this code, or must be refused with it."""

    code: int
    reason: str
    is_refusal: bool = True


class WebSocket:
    """Turns a client's bytes into whole messages, and messages into bytes."""

    def __init__(self, input_size: int) -> None:
        self._frames = Connection(ConnectionType.SERVER)
        self._input_size = input_size
        self._input_head = bytes([FINAL_BINARY, MASKED | input_size]) if input_size < 126 else None
        self._message: bytearray | None = None
        self._limit, self._frame_size, self._unparsed = MAX_JOIN, 0, 0

    @property
    def is_between_messages(self) -> bool:
        """Whether all the bytes so far belong to finished messages."""
        return not self._unparsed and self._message is None

    def read_lone_input(self, data: bytes) -> bytes | None:
        """A quick way for the usual case: the message, if `data` is just one frame of an INPUT."""
        size = self._input_size
        if len(data) != SHORT_HEADER + size or data[:2] != self._input_head:
            return None
        if not self.is_between_messages:
            return None
        mask = (data[2:SHORT_HEADER] * (size // 4 + 1))[:size]
        return (int.from_bytes(data[SHORT_HEADER:]) ^ int.from_bytes(mask)).to_bytes(size)

    def read(self, data: bytes) -> Iterator[bytes | Control | End]:
        """What `data` completes. Nothing more may be read after an End."""
        self._unparsed += len(data)
        self._frames.receive_data(data)
        for event in self._frames.events():
            if isinstance(event, BytesMessage):
                yield from self._add_fragment(event)
            elif isinstance(event, Ping | Pong):
                self._unparsed -= SHORT_HEADER + len(event.payload)
                is_ping = isinstance(event, Ping)
                yield Control(self._frames.send(Pong(event.payload)) if is_ping else b"")
            elif isinstance(event, CloseConnection):
                is_invalid = self._frames.state is ConnectionState.OPEN
                yield End(event.code, (event.reason or "") if is_invalid else "", is_invalid)
            else:
                yield End(Refusal.MALFORMED, "messages are binary")

    def message_frame(self, message: bytes) -> bytes:
        return self._frames.send(BytesMessage(message))

    def close_frame(self, code: int, reason: str) -> bytes:
        """A long reason is cut to fit."""
        return self._frames.send(CloseConnection(code, reason.encode(errors="replace").decode()))

    def _add_fragment(self, fragment: BytesMessage) -> Iterator[bytes | Control | End]:
        self._message = message = self._message or bytearray()
        message += fragment.data
        self._frame_size += len(fragment.data)
        if len(message) > self._limit:
            yield End(Refusal.TOO_LONG, f"this message is over {self._limit} bytes")
        if fragment.frame_finished:
            size, self._frame_size = self._frame_size, 0
            self._unparsed -= SHORT_HEADER + size + (2 if size >= 126 else 0)
            if not (size or fragment.message_finished):
                yield Control(b"")
        if fragment.message_finished:
            self._message, self._limit = None, MAX_MESSAGE
            yield bytes(message)
