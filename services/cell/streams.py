"""The streams that gateways and other cell servers open to this one.

A peer first sends the cluster's secret, then a PlayerBatch if it is a gateway or an empty message
if it is a cell server. The answer is an empty message, or the reason for refusing it.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import aiofastnet

from zonemesh.services.protocol.stubs.mesh_pb2 import GhostBatch, PlayerBatch
from zonemesh.services.runtime.credentials import authorises
from zonemesh.services.runtime.message_stream import (
    HEARTBEAT_SECONDS,
    LARGEST_MESSAGE,
    MessageStream,
    Outbox,
)
from zonemesh.services.runtime.settings import Settings, listening_socket

_WAITING_BATCHES = 3
"""For a gateway that lags. A batch holds whole views, so older ones are of no use."""
_SILENT_CHECKS = round(15 / HEARTBEAT_SECONDS)
_LONGEST_SECRET = 16 << 10


class Streams:
    """The server's side of the mesh. While a gateway's stream is open, its players are present."""

    def __init__(
        self,
        game: str,
        on_gateway: Callable[[int, PlayerBatch], None],
        on_peer: Callable[[GhostBatch], None],
    ) -> None:
        self.gateways: dict[int, Outbox] = {}
        """Those that are connected."""
        self.game, self.on_gateway, self.on_peer = game, on_gateway, on_peer
        self.peers: set[_Peer] = set()

    @asynccontextmanager
    async def serving(self, settings: Settings, port: int) -> AsyncIterator[int]:
        """Accepts streams meanwhile. Gives the port, which is picked if `port` is 0."""
        listening = listening_socket(settings.host, port)
        server = await aiofastnet.create_server(
            asyncio.get_running_loop(),
            lambda: _Peer(self, settings.secret),
            sock=listening,
            ssl=settings.tls.server_context() if settings.tls else None,
        )
        self._check()
        try:
            yield listening.getsockname()[1]
        finally:
            self._timer.cancel()
            server.close()
            for peer in list(self.peers):
                peer.transport.close()

    def _check(self) -> None:
        for peer in list(self.peers):
            peer.check()
        self._timer = asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._check)


class _Peer(MessageStream):
    """One stream from a gateway or a cell server."""

    def __init__(self, streams: Streams, secret: str) -> None:
        super().__init__(self._read_secret, self._note_delay, _LONGEST_SECRET)
        self._streams, self._secret, self._gateway = streams, secret, 0
        self._delay = math.nan

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._streams.peers.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._streams.peers.discard(self)
        gateways = self._streams.gateways
        if self._gateway in gateways and gateways[self._gateway].stream is self:
            del gateways[self._gateway]

    def check(self) -> None:
        """Shows that this server lives, and tells how long the peer's last heartbeat took."""
        self.quiet_checks += 1
        if self.quiet_checks > _SILENT_CHECKS:
            self.transport.abort()
        elif not self.has_sent or math.isfinite(self._delay):
            self.send_heartbeat(self._delay)
        self.has_sent, self._delay = False, math.nan

    def _note_delay(self, sent_at: float) -> None:
        self._delay = time.time() - sent_at

    def _read_secret(self, message: bytes) -> None:
        if authorises(message.decode(errors="replace"), self._secret):
            self.on_message, self.largest = self._read_greeting, LARGEST_MESSAGE
        else:
            self._refuse("the cluster's secret is wrong or missing")

    def _read_greeting(self, message: bytes) -> None:
        streams, greeting = self._streams, PlayerBatch.FromString(message)
        if message and greeting.game != streams.game:
            self._refuse(f"this cell server's game has {streams.game}; give both the same --game")
            return
        self.send(b"")
        if not message:
            self.on_message = lambda ghosts: streams.on_peer(GhostBatch.FromString(ghosts))
            return
        self._gateway = gateway = greeting.gateway
        self.on_message = lambda batch: streams.on_gateway(gateway, PlayerBatch.FromString(batch))
        streams.gateways[gateway] = Outbox(_WAITING_BATCHES)
        self.attach(streams.gateways[gateway])

    def _refuse(self, reason: str) -> None:
        self.send(reason.encode())
        self.transport.close()
