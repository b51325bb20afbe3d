"""One socket on the players' port, from its HTTP request to its end."""

import asyncio
import socket
import struct
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from zonemesh.services.gateway.handshake import Handshake
from zonemesh.services.gateway.players import Player
from zonemesh.services.gateway.websocket import Control, End, WebSocket
from zonemesh.services.protocol.player import Refusal

if TYPE_CHECKING:
    from zonemesh.services.gateway.sockets import Sockets

JOIN_SECONDS = 10.0
BLOCKED_SECONDS = 5.0
"""How long a player's socket may stay full."""
UNACKNOWLEDGED_SECONDS = 10.0
"""How long a player may take no bytes at all, even if its socket is not yet full."""
LINGER_SECONDS = 60.0
"""How long a close frame waits behind frames that the player has not read."""
_MOST_BUFFERED = 1 << 20
"""Bytes of events for a player that does not read, and bytes ignored after a refusal."""
_NORMAL_CLOSURE = 1000
_PINGS_BEFORE_JOIN = 100
_TCP_INFO = struct.Struct("=24xI92xQ16xI")
"""Of Linux's struct tcp_info: tcpi_unacked, tcpi_bytes_acked and tcpi_notsent_bytes."""


class PlayerConnection(asyncio.Protocol):
    """Joins a socket to the gateway's logic. It has a player from its first message on."""

    def __init__(self, sockets: "Sockets", raw: socket.socket, peer: str) -> None:
        self._sockets, self._gateway, self._raw, self._peer = sockets, sockets.gateway, raw, peer
        self.descriptor = raw.fileno()
        self.transport: Any = None
        self._handshake: Handshake | None = Handshake()
        self._websocket = WebSocket(sockets.gateway.message.itemsize)
        self._player: Player | None = None
        self._address: str | None = None
        self._is_ending = False
        self._ignored = 0
        self._acknowledged = 0, 0.0
        self._connected_at = time.monotonic()

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        # So that pause_writing comes at once: a direct write must never overtake buffered bytes.
        transport.set_write_buffer_limits(0)

    def data_received(self, data: bytes) -> None:
        if self._is_ending:
            self._ignored += len(data)
            if self._ignored > _MOST_BUFFERED:
                self.transport.pause_reading()
            return
        self._sockets.notice_stall()
        if self._handshake:
            self._read_request(self._handshake, data)
        elif self._player and (message := self._websocket.read_lone_input(data)):
            self._gateway.receive(self._player, message)
        else:
            self._read_frames(data)
        if self._player and self._player.welcomed and self._websocket.is_between_messages:
            self._sockets.read_directly(self, self._player.slot)

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_ending = True
        self._leave(goodbye=False)
        self._sockets.forget(self)

    def pause_writing(self) -> None:
        if self._player:
            self._sockets.set_blocked(self._player, True)
            self._sockets.set_deadline(self, BLOCKED_SECONDS)

    def resume_writing(self) -> None:
        if self._player:
            self._sockets.set_blocked(self._player, False)
            self._sockets.clear_deadline(self)

    def send(self, message: bytes) -> None:
        """Sends the WELCOME."""
        self.write(self._websocket.message_frame(message))
        self._sockets.on_welcome(time.monotonic() - self._connected_at)

    def write(self, frames: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(frames)
            if self.transport.get_write_buffer_size() > _MOST_BUFFERED:
                self.expire()

    def refuse(self, code: int, reason: str) -> None:
        """Sends a close frame. The gateway has forgotten the player, or never knew it."""
        self._release()
        self._end(self._websocket.close_frame(code, reason))

    def expire(self) -> None:
        """The deadline of whatever this connection was waiting for has passed."""
        if self._is_ending or self._handshake:
            self.abort()
        elif self._player:
            self._gateway.refuse(self._player, Refusal.TOO_SLOW, "frames were not read")
        else:
            self.refuse(Refusal.MALFORMED, "no JOIN came")

    def abort(self) -> None:
        if self.transport:
            self.transport.abort()
        else:
            with suppress(OSError):  # This fails the TLS handshake.
                self._raw.shutdown(socket.SHUT_RDWR)

    def check_progress(self, now: float) -> None:
        """Refuses a player whose network has gone, or who reads none of its small frames."""
        if sys.platform == "linux" and not self.transport.is_closing():
            info = self._raw.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
            in_flight, total, unsent = _TCP_INFO.unpack(info.ljust(_TCP_INFO.size, b"\0"))
            if total != self._acknowledged[0] or not (in_flight or unsent):
                self._acknowledged = total, now
            elif now - self._acknowledged[1] >= UNACKNOWLEDGED_SECONDS:
                self.expire()

    def _read_request(self, handshake: Handshake, data: bytes) -> None:
        is_ready = self._gateway.plan is not None and not self._gateway.refusal_if_full
        if not (reply := handshake.read(data, is_ready)):
            return
        if not reply.is_upgrade:
            self._end(reply.response)
            return
        self._handshake = None
        self._address = self._sockets.limits.player_address(self._peer, reply.forwarded_for)
        self.write(reply.response)
        if self._gateway.refusal_if_full:
            self._gateway.open(self)
        else:
            self._read_frames(reply.rest)

    def _read_frames(self, data: bytes) -> None:
        for event in self._websocket.read(data):
            if isinstance(event, End):
                self._leave(goodbye=event.code == _NORMAL_CLOSURE, is_refused=event.is_refusal)
                self.refuse(event.code, event.reason)
            elif isinstance(event, Control):
                self._on_control_frame(event.reply)
            elif self._player:
                self._gateway.receive(self._player, event)
            else:
                self._join(event)
            if self._is_ending:
                return

    def _on_control_frame(self, reply: bytes) -> None:
        self.write(reply)
        if self._player:
            self._gateway.count_message(self._player)
        elif not self._is_ending:
            self._ignored += 1
            if self._ignored > _PINGS_BEFORE_JOIN:
                self.refuse(Refusal.TOO_FAST, "too many frames came before the JOIN")

    def _join(self, message: bytes) -> None:
        self._player = player = self._gateway.open(self, self._address)
        if player:
            self._sockets.add(self, player.slot)
            if self.transport.get_write_buffer_size():
                self.pause_writing()
            self._gateway.receive(player, message)
            self._sockets.on_join()

    def _leave(self, goodbye: bool, is_refused: bool = False) -> None:
        if player := self._player:
            self._release()
            self._gateway.close(
                player, goodbye=goodbye, cause="MALFORMED" if is_refused else "left"
            )

    def _release(self) -> None:
        """Gives up the slot before the descriptor closes and can come to mean another socket."""
        if self._player:
            self._sockets.remove(self, self._player.slot)
            self._player = None

    def _end(self, last_bytes: bytes) -> None:
        """Closes our side only. A full close with bytes unread would lose what is not yet sent."""
        self._is_ending = True
        self._sockets.linger(self)
        if self.transport.is_closing():
            return
        self.transport.write(last_bytes)
        self.transport.resume_reading()
        if self.transport.can_write_eof():
            with suppress(OSError):
                self.transport.write_eof()
        else:
            self.transport.close()  # TLS waits for the peer's own close.
