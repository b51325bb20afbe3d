"""Messages over one TCP or TLS connection between a cell server and a gateway or another server.

A message is a little-endian u32 size, then its bytes. A heartbeat is the size 0xFFFFFFFF, then an
f64. This costs under half of what a grpc.aio stream does, which matters at one message a tick.
"""

import asyncio
import logging
import struct
from collections import deque
from collections.abc import Callable
from typing import Any

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 0.5
LARGEST_MESSAGE = 256 << 20

_SIZE, _HEARTBEAT = struct.Struct("<I"), struct.Struct("<Id")
_HEARTBEAT_SIZE = 0xFFFFFFFF


class Outbox:
    """Protobuf messages for one peer. While they cannot be sent, the oldest are dropped."""

    def __init__(self, size: int) -> None:
        self.stream: MessageStream | None = None
        self._waiting: deque[tuple[Any, ...]] = deque(maxlen=size)

    def put(self, *messages: Any) -> None:
        """These take up one place, and are sent or dropped together."""
        self._waiting.append(messages)
        self.flush()

    def flush(self) -> None:
        while self._waiting and self.stream and self.stream.is_writable:
            for message in self._waiting.popleft():
                self.stream.send(message.SerializeToString())


class MessageStream(asyncio.Protocol):
    """One end of a connection. An error in `on_message` drops that message and nothing else."""

    def __init__(
        self,
        on_message: Callable[[bytes], None],
        on_heartbeat: Callable[[float], None],
        largest: int = LARGEST_MESSAGE,
    ) -> None:
        self.on_message, self._on_heartbeat, self.largest = on_message, on_heartbeat, largest
        self.is_writable = self.has_sent = False
        self.quiet_checks = 0
        """For the owner to count up. Any bytes that come set it back to 0."""
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._outbox: Outbox | None = None
        self._unread = bytearray()

    def attach(self, outbox: Outbox) -> None:
        """Sends the outbox's messages from now on."""
        self._outbox, outbox.stream = outbox, self
        outbox.flush()

    def send(self, message: bytes) -> None:
        if not self.transport.is_closing():
            self.has_sent = True
            self.transport.write(_SIZE.pack(len(message)) + message)

    def send_heartbeat(self, value: float) -> None:
        if self.is_writable and not self.transport.is_closing():
            self.transport.write(_HEARTBEAT.pack(_HEARTBEAT_SIZE, value))

    def connection_made(self, transport: Any) -> None:
        self.transport, self.is_writable = transport, True

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_writable = False
        if not self.ended.done():
            self.ended.set_result(None)

    def pause_writing(self) -> None:
        self.is_writable = False

    def resume_writing(self) -> None:
        self.is_writable = True
        if self._outbox:
            self._outbox.flush()

    def data_received(self, data: bytes) -> None:
        self.quiet_checks, unread = 0, self._unread
        unread += data
        while len(unread) >= _SIZE.size and not self.transport.is_closing():
            (size,) = _SIZE.unpack_from(unread)
            if self.largest < size < _HEARTBEAT_SIZE:
                self.transport.abort()
                return
            end = _HEARTBEAT.size if size == _HEARTBEAT_SIZE else _SIZE.size + size
            if len(unread) < end:
                return
            if size == _HEARTBEAT_SIZE:
                self._on_heartbeat(_HEARTBEAT.unpack_from(unread)[1])
            else:
                self._deliver(bytes(memoryview(unread)[_SIZE.size : end]))
            del unread[:end]

    def _deliver(self, message: bytes) -> None:
        try:
            self.on_message(message)
        except Exception:
            log.exception("a message from a peer was dropped")
