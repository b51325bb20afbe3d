"""Players' WebSockets. picows reads them; a compiled loop writes frames straight to them."""

import asyncio
import socket
import time
from collections.abc import Callable

import numpy as np
from numba import njit, types
from picows import WSCloseCode, WSFrame, WSListener, WSMsgType, WSTransport

from balancer.arrays import Ints, Keys
from services.gateway.gateway import Gateway
from services.gateway.players import Player
from services.mesh_rows import Rows
from services.player_protocol import ProtocolError, Refusal

_JOIN_SECONDS = 10.0
_BLOCKED_SECONDS = 5.0
_SEND_BUFFER = 32 << 10
"""What the system holds for a player that does not read. Beyond it frames are skipped."""
_UNANSWERED_MS = 15_000

_THROUGH_TRANSPORT, _SKIP = -1, -2
"""In place of a file descriptor: frames need encrypting, or there is no room for them."""

_send = types.ExternalFunction("send", types.intp(types.intc, types.uintp, types.uintp, types.intc))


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

    def send(self, addresses: Rows, frames: bytes) -> int:
        """Sends each frame to its player, and says how many bytes that was."""
        slots, starts, stops = (addresses[f].astype(np.int64) for f in ("slot", "start", "stop"))
        descriptors = self.descriptors[slots]
        reached = _sent_up_to(descriptors, np.frombuffer(frames, np.uint8), starts, stops)
        for i in np.flatnonzero((reached < stops) & (descriptors != _SKIP)).tolist():
            self.listeners[slots[i]].write(frames[reached[i] : stops[i]])
        return int((stops - starts)[descriptors != _SKIP].sum())


class Listener(WSListener):
    """One connection."""

    def __init__(self, sockets: Sockets) -> None:
        self._sockets, self._gateway = sockets, sockets.gateway
        self._player: Player | None = None
        self._timer: asyncio.TimerHandle | None = None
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
        self._descriptor = _THROUGH_TRANSPORT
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
            if not player.next_input:
                self._expect_nothing()
                self._sockets.on_join()
        elif kind == WSMsgType.CLOSE:
            self._release()
            self._gateway.close(player, goodbye=frame.get_close_code() == WSCloseCode.OK)
            transport.send_close(WSCloseCode.OK)
            transport.disconnect(graceful=False)
        else:
            self._take_other(player, frame)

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

    def _take_other(self, player: Player, frame: WSFrame) -> None:
        try:
            self._gateway.spend(player)
            if frame.msg_type == WSMsgType.PING:
                self._transport.send_pong(frame.get_payload_as_bytes())
            elif frame.msg_type != WSMsgType.PONG:
                raise ProtocolError("messages are binary and unfragmented")
        except ProtocolError as error:
            self._gateway.refuse(player, error.code, str(error))

    def _expect(self, seconds: float, code: Refusal, reason: str) -> None:
        """Refuses the player unless something ends the wait in time."""
        assert self._player
        if self._timer is None:
            refuse = self._gateway.refuse, self._player, code, reason
            self._timer = asyncio.get_running_loop().call_later(seconds, *refuse)

    def _expect_nothing(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _release(self) -> None:
        """Gives up the slot before the descriptor closes and can come to mean another socket."""
        self._expect_nothing()
        if player := self._player:
            self._sockets.descriptors[player.slot] = _SKIP
            del self._sockets.listeners[player.slot]
            self._player = None


@njit(cache=True, nogil=True)
def _sent_up_to(descriptors: Ints, frames: Rows, starts: Keys, stops: Keys) -> Keys:
    """Writes what each socket takes without waiting, and gives where in `frames` it stopped."""
    reached = starts.copy()
    for i, descriptor in enumerate(descriptors):
        if descriptor >= 0:
            place = np.uintp(frames.ctypes.data) + np.uintp(starts[i])
            reached[i] += max(0, _send(descriptor, place, np.uintp(stops[i] - starts[i]), 0))
    return reached
