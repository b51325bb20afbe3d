"""Accepting sockets on the players' port, within the limits on those that have no player."""

import asyncio
import errno
import socket
from collections import Counter
from collections.abc import Callable
from ssl import SSLContext
from typing import Any

import aiofastnet

from zonemesh.services.gateway.connection import LINGER_SECONDS, PlayerConnection
from zonemesh.services.gateway.limits import JoinLimits

MAX_UNJOINED = 1000
MAX_UNJOINED_PER_ADDRESS = 100
_SAFE_SECONDS = 1.0
"""At the limit, a socket older than this is closed to make room. Until then new ones queue."""
_ACCEPTS_AT_ONCE = 64
_SEND_BUFFER = 32 << 10
"""What the system holds for a player that does not read. Beyond it, views are skipped."""


class Listener:
    """Tracks each socket until it has sent a JOIN, and again once it has been refused."""

    def __init__(
        self,
        listening: socket.socket,
        tls: SSLContext | None,
        limits: JoinLimits,
        new_connection: Callable[[socket.socket, str], PlayerConnection],
        on_failure: Callable[[PlayerConnection], None],
    ) -> None:
        self._listening, self._tls, self._limits = listening, tls, limits
        self._new_connection, self._on_failure = new_connection, on_failure
        self._loop, self._now, self._is_accepting = asyncio.get_running_loop(), 0.0, False
        self.unjoined: dict[PlayerConnection, tuple[float, str | None]] = {}
        """Since when and under which address each counts, oldest first."""
        self._by_address: Counter[str | None] = Counter()
        self._starting: set[asyncio.Task[None]] = set()
        listening.setblocking(False)
        listening.listen(4096)
        self.tick(0.0)

    def tick(self, now: float) -> None:
        self._now = now
        if not self._is_accepting and self._listening.fileno() >= 0:
            self._is_accepting = True
            self._loop.add_reader(self._listening, self._accept)

    def track(self, connection: PlayerConnection, address: str | None = None) -> None:
        if connection not in self.unjoined:
            self.unjoined[connection] = self._now, address
            self._by_address[address] += 1

    def untrack(self, connection: PlayerConnection) -> None:
        if connection in self.unjoined:
            _, address = self.unjoined.pop(connection)
            self._by_address[address] -= 1
            if not self._by_address[address]:
                del self._by_address[address]

    def close(self) -> None:
        self._pause()
        self._listening.close()

    def _accept(self) -> None:
        for _ in range(_ACCEPTS_AT_ONCE):
            while len(self.unjoined) >= MAX_UNJOINED:
                if not self._close_oldest():
                    self._pause()
                    return
            try:
                raw, (peer, *_) = self._listening.accept()
            except BlockingIOError:
                break
            except OSError as error:
                if error.errno != errno.ECONNABORTED and not self._close_oldest():
                    self._pause()  # out of descriptors or memory
                break
            address = self._limits.socket_address(peer)
            if address and self._by_address[address] >= MAX_UNJOINED_PER_ADDRESS:
                raw.close()
                continue
            connection = self._new_connection(raw, peer)
            self.track(connection, address)
            task = self._loop.create_task(self._start(connection, raw))
            self._starting.add(task)
            task.add_done_callback(self._starting.discard)

    async def _start(self, connection: PlayerConnection, raw: socket.socket) -> None:
        tls: dict[str, Any] = (
            {"ssl": self._tls, "ssl_shutdown_timeout": LINGER_SECONDS} if self._tls else {}
        )
        try:
            raw.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
            raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await aiofastnet.connect_accepted_socket(self._loop, lambda: connection, raw, **tls)
        except OSError:  # such as a failed TLS handshake
            self._on_failure(connection)

    def _close_oldest(self) -> bool:
        """Returns whether one was old enough."""
        oldest = next(iter(self.unjoined), None)
        if oldest is None or self._now - self.unjoined[oldest][0] < _SAFE_SECONDS:
            return False
        self.untrack(oldest)
        oldest.abort()
        return True

    def _pause(self) -> None:
        if self._is_accepting:
            self._is_accepting = False
            self._loop.remove_reader(self._listening)
