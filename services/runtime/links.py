"""Streams to cell servers that never make a tick wait. Messages may be lost; memory is bounded."""

import asyncio
import logging
import math
import ssl
import statistics
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import aiofastnet

from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.stubs.mesh_pb2 import FrameBatch, PlayerBatch
from zonemesh.services.runtime.credentials import bearer
from zonemesh.services.runtime.message_stream import HEARTBEAT_SECONDS, MessageStream, Outbox
from zonemesh.services.runtime.settings import Settings, split_address
from zonemesh.services.runtime.tasks import cancel, cancel_and_wait

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.1
_CONNECT_SECONDS = 2.0
_CHECK_SECONDS = 0.8 * HEARTBEAT_SECONDS
# Silence is counted in checks, not in seconds, so that our own stall counts against nobody.
_UNREACHABLE_CHECKS = 4
_RECONNECT_CHECKS = 12
_HEARTBEAT_CHECKS = 5


@dataclass(eq=False)
class _Link:
    """The stream to one incarnation. Its task changes only this, so it may safely end late."""

    server: Any
    outbox: Outbox = field(default_factory=lambda: Outbox(size=32))
    stream: MessageStream | None = None
    failed: bool = False
    used: bool = False
    delays: deque[float] = field(default_factory=lambda: deque(maxlen=5))
    """How long our last heartbeats took to arrive, by the server's clock less ours."""
    task: asyncio.Task[None] = field(init=False)


class Links:
    """A stream to each cell server that is sent anything.

    A gateway gives a `greeting`, sends PlayerBatches and gets FrameBatches. A cell server gives
    none, and sends GhostBatches.
    """

    def __init__(
        self,
        settings: Settings,
        on_failure: Callable[[], None],
        on_frames: Callable[[FrameBatch], None] = lambda _: None,
        greeting: PlayerBatch | None = None,
    ) -> None:
        self._on_failure, self._on_frames = on_failure, on_frames
        credentials = bearer(settings.secret).encode()
        self._opening = credentials, greeting.SerializeToString() if greeting else b""
        self._trust = ssl.create_default_context(cafile=settings.tls.ca) if settings.tls else None
        self._servers: dict[int, Any] = {}
        self._links: dict[int, _Link] = {}
        self._checks = 0
        self._timer: asyncio.TimerHandle | None = None
        self.delay = 0.0
        """Seconds that a message needs to reach every server, clocks that are ahead included."""

    @property
    def unreachable(self) -> list[str]:
        return [link.server.id for link in self._links.values() if link.failed]

    def follow(self, plan: Plan) -> None:
        self._servers = {server.incarnation: server for server in plan.servers}
        for incarnation in self._links.keys() - self._servers.keys():
            cancel(self._links.pop(incarnation).task)

    def open(self, incarnation: int) -> None:
        if incarnation in self._servers and incarnation not in self._links:
            self._links[incarnation] = link = _Link(self._servers[incarnation])
            link.task = asyncio.create_task(self._keep_connected(link))
            self._schedule_check()

    def send(self, messages: dict[int, Any]) -> None:
        for incarnation, message in messages.items():
            self.open(incarnation)
            if link := self._links.get(incarnation):
                link.outbox.put(message)
                link.used = True

    def close_unused(self) -> None:
        """Closes the working streams that have been sent nothing since the last call."""
        for incarnation, link in list(self._links.items()):
            if not (link.used or link.failed):
                cancel(self._links.pop(incarnation).task)
            link.used = False

    async def close(self) -> None:
        links, self._links = self._links, {}
        await cancel_and_wait(*(link.task for link in links.values()))

    async def _keep_connected(self, link: _Link) -> None:
        while True:
            try:
                await self._exchange(link)
                self._fail(link, "the connection ended")
            except OSError as error:
                self._fail(link, str(error) or "no answer")
            await asyncio.sleep(_RETRY_SECONDS)

    async def _exchange(self, link: _Link) -> None:
        """One connection, to its end. The server's first message is empty, or a refusal."""

        def on_answer(refusal: bytes) -> None:
            if refusal:
                self._fail(link, refusal.decode(errors="replace"))
            else:
                link.failed = False
                stream.on_message = lambda message: self._on_frames(FrameBatch.FromString(message))
                stream.attach(link.outbox)

        def on_heartbeat(delay: float) -> None:
            if math.isfinite(delay):
                link.delays.append(delay)

        stream = MessageStream(on_answer, on_heartbeat)
        host, port = split_address(link.server.address)
        async with asyncio.timeout(_CONNECT_SECONDS):
            transport, _ = await aiofastnet.create_connection(
                asyncio.get_running_loop(), lambda: stream, host, port, ssl=self._trust
            )
        try:
            link.stream = stream
            for message in self._opening:
                stream.send(message)
            await stream.ended
        finally:
            link.stream = None
            transport.abort()

    def _fail(self, link: _Link, reason: str) -> None:
        if not link.failed:
            log.warning("cannot reach %s: %s", link.server.id, reason)
            link.failed = True
            self._on_failure()

    def _schedule_check(self) -> None:
        if self._links and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_CHECK_SECONDS, self._check)

    def _check(self) -> None:
        """A frozen or cut-off server closes nothing. Only its silence shows it."""
        self._checks, self._timer = self._checks + 1, None
        for link in self._links.values():
            if not (stream := link.stream):
                continue
            if not stream.quiet_checks and link.outbox.stream is stream:
                link.failed = False
            stream.quiet_checks += 1
            if stream.quiet_checks > _RECONNECT_CHECKS:
                stream.transport.abort()
            elif stream.quiet_checks > _UNREACHABLE_CHECKS:
                self._fail(link, "it has fallen silent")
            if self._checks % _HEARTBEAT_CHECKS == 0:
                stream.send_heartbeat(time.time())
        measured = (link.delays for link in self._links.values() if link.delays)
        self.delay = max(map(statistics.median_low, measured), default=0.0)
        self._schedule_check()
