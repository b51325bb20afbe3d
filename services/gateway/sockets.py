"""Players' WebSockets. picows speaks for each, but steady play goes round it: see `direct`."""

import asyncio
import socket
import time
from collections.abc import Callable
from functools import partial
from ssl import SSLContext
from typing import Any

import numpy as np
from picows import WSCloseCode, WSFrame, WSListener, WSMsgType, WSTransport, ws_create_server

from zonemesh.arrays import StructArray
from zonemesh.services.gateway.direct import Reader, Writer
from zonemesh.services.gateway.gateway import Gateway
from zonemesh.services.gateway.players import Player
from zonemesh.services.protocol.player import MAX_MESSAGE, Refusal
from zonemesh.services.protocol.stubs.mesh_pb2 import FrameBatch

_JOIN_SECONDS = 10.0
_BLOCKED_SECONDS = 5.0
_SEND_BUFFER = 32 << 10
"""What the system holds for a player that does not read. Beyond it frames are skipped."""
_UNANSWERED_MS = 15_000

_THROUGH_TRANSPORT, _SKIP = -1, -2
"""In place of a file descriptor: frames need encrypting, or there is no room for them."""


class Sockets:
    def __init__(
        self,
        gateway: Gateway,
        max_players: int,
        on_join: Callable[[], None],
        on_welcome: Callable[[float], None],
    ) -> None:
        self.gateway, self.on_join, self.on_welcome = gateway, on_join, on_welcome
        self.descriptors = np.full(max_players, _SKIP, np.int32)
        self.listeners: dict[int, Listener] = {}
        self.reader, self._writer = Reader(gateway.message), Writer()

    def warm_up(self) -> None:
        """Runs every kernel once."""
        self.send(self.gateway.on_frame_batch(FrameBatch(), b""), b"")
        self.read()

    async def serve(self, listening: socket.socket, tls: SSLContext | None) -> asyncio.Server:
        return await ws_create_server(
            lambda _: Listener(self),
            sock=listening,
            backlog=4096,
            ssl=tls,
            enable_auto_pong=False,
            max_frame_size=MAX_MESSAGE,
            read_buffer_init_size=2048,
        )

    def read(self) -> None:
        """Once a tick, gives the gateway what has come on the sockets that are read directly."""
        slots, messages, unusual = self.reader.read()
        self.gateway.receive_many(slots, messages)
        for slot, data in unusual.items():
            if listener := self.listeners.get(slot):
                listener.hand_back(data)

    def send(self, addresses: StructArray, frames: bytes) -> int:
        """Sends each frame to its player, and says how many bytes that was."""
        slots, starts, stops = (addresses[f].astype(np.int64) for f in ("slot", "start", "stop"))
        descriptors = self.descriptors[slots]
        reached = self._writer.write(descriptors, frames, starts, stops)
        for i in np.flatnonzero((reached < stops) & (descriptors != _SKIP)).tolist():
            self.listeners[slots[i]].write(frames[reached[i] : stops[i]])
        return int((stops - starts)[descriptors != _SKIP].sum())


class Listener(WSListener):
    """One connection."""

    def __init__(self, sockets: Sockets) -> None:
        self._sockets, self._gateway = sockets, sockets.gateway
        self._player: Player | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._descriptor = _THROUGH_TRANSPORT
        self._connected_at = time.monotonic()

    def on_ws_connected(self, transport: WSTransport) -> None:
        self._transport, self._stream = transport, transport.underlying_transport
        self._player = player = self._gateway.open(self)
        if player is None:
            return
        raw = self._stream.get_extra_info("socket")
        raw.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNANSWERED_MS)
        if not transport.is_secure:
            # A direct write must never overtake bytes that the transport still holds.
            self._stream.set_write_buffer_limits(0)
            self._descriptor = raw.fileno()
        self._sockets.listeners[player.slot] = self
        self._sockets.descriptors[player.slot] = self._descriptor
        self._expect(_JOIN_SECONDS, Refusal.MALFORMED, "no JOIN came")

    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        player = self._player
        if player is None:
            return
        kind = frame.msg_type
        if kind == WSMsgType.BINARY and frame.fin:
            self._gateway.receive(player, frame.get_payload_as_bytes())
            if not player.welcomed:
                self._expect_nothing()
                self._sockets.on_join()
            elif frame.last_in_buffer and not frame.tail_size:
                self._read_directly()
        elif kind == WSMsgType.CLOSE:
            self._release()
            self._gateway.close(player, goodbye=frame.get_close_code() == WSCloseCode.OK)
            transport.send_close(WSCloseCode.OK)
            transport.disconnect(graceful=False)
        elif kind in (WSMsgType.PING, WSMsgType.PONG):
            self._gateway.count_message(player)
            if kind == WSMsgType.PING and player.present:
                transport.send_pong(frame.get_payload_as_bytes())
        else:
            self._gateway.refuse(player, Refusal.MALFORMED, "messages are binary and unfragmented")

    def on_ws_disconnected(self, transport: WSTransport) -> None:
        if player := self._player:
            self._release()
            self._gateway.close(player)

    def pause_writing(self) -> None:
        if self._player:
            self._sockets.descriptors[self._player.slot] = _SKIP
            self._expect(_BLOCKED_SECONDS, Refusal.TOO_SLOW, "frames were not read")

    def resume_writing(self) -> None:
        if self._player:
            self._sockets.descriptors[self._player.slot] = self._descriptor
            if self._player.token:
                self._expect_nothing()

    def send(self, message: bytes) -> None:
        """The WELCOME: all else comes as finished frames."""
        self._transport.send(WSMsgType.BINARY, message)
        self._sockets.on_welcome(time.monotonic() - self._connected_at)

    def write(self, data: bytes) -> None:
        if not self._stream.is_closing():
            self._stream.write(data)

    def refuse(self, code: Refusal, reason: str) -> None:
        self._release()
        self._transport.send_close(code, reason.encode())  # type: ignore[arg-type]
        # Closing at once with bytes unread would reset the connection, and lose the reason.
        asyncio.get_running_loop().call_later(1, self._transport.disconnect, False)
        self._stream.pause_reading()

    def hand_back(self, data: bytes) -> None:
        """Lets picows read again, beginning with bytes that were already taken from the socket."""
        self._sockets.reader.discard(self._descriptor)
        self._stream.resume_reading()
        protocol: Any = self._stream.get_protocol()
        while data:
            buffer = protocol.get_buffer(-1)
            count = min(len(buffer), len(data))
            buffer[:count], data = data[:count], data[count:]
            protocol.buffer_updated(count)

    def _read_directly(self) -> None:
        """Only while picows holds no part of a frame."""
        if self._player and self._descriptor >= 0 and self._sockets.reader.works:
            self._stream.pause_reading()
            self._sockets.reader.add(self._descriptor, self._player.slot)

    def _expect(self, seconds: float, code: Refusal, reason: str) -> None:
        """Refuses the player unless something ends the wait in time."""
        assert self._player
        if self._timer is None:
            refuse = partial(self._gateway.refuse, self._player, code, reason)
            self._timer = asyncio.get_running_loop().call_later(seconds, refuse)

    def _expect_nothing(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _release(self) -> None:
        """Gives up the slot before the descriptor closes and can come to mean another socket."""
        self._expect_nothing()
        if player := self._player:
            self._sockets.descriptors[player.slot] = _SKIP
            self._sockets.reader.discard(self._descriptor)
            del self._sockets.listeners[player.slot]
            self._player = None
