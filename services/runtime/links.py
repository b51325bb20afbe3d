"""Streams to cell servers that never make a tick wait. Messages may be lost; memory is bounded."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import grpc

from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.stubs.mesh_pb2_grpc import MeshStub
from zonemesh.services.runtime import rpc
from zonemesh.services.runtime.settings import Settings
from zonemesh.services.runtime.tasks import cancel, cancel_and_wait

log = logging.getLogger(__name__)

_STREAM_ERRORS = (grpc.RpcError, grpc.aio.BaseError, asyncio.InvalidStateError)
_RETRY_SECONDS = 0.1


class Outbox:
    """Messages for one stream. When it falls behind, the oldest are dropped."""

    def __init__(self, size: int) -> None:
        self._messages: deque[Any] = deque(maxlen=size)
        self._filled = asyncio.Event()

    def put(self, *messages: Any) -> None:
        """These take up one place, and are sent or dropped together."""
        self._messages.append(messages)
        self._filled.set()

    async def empty_into(self, write: Callable[[Any], Awaitable[None]]) -> None:
        """Writes messages as they come, until the stream ends."""
        with suppress(*_STREAM_ERRORS):
            while True:
                await self._filled.wait()
                self._filled.clear()
                while self._messages:
                    for message in self._messages.popleft():
                        await write(message)


@dataclass(eq=False)
class _Link:
    """The stream to one incarnation. Its task changes only this, so it may safely end late."""

    server: Any
    outbox: Outbox = field(default_factory=lambda: Outbox(size=32))
    failed: bool = False
    used: bool = False
    task: asyncio.Task[None] = field(init=False)


class Links:
    """A stream of one of Mesh's methods to each cell server that is sent anything."""

    def __init__(
        self,
        settings: Settings,
        method: str,
        on_failure: Callable[[], None],
        on_message: Callable[[Any], None] = lambda _: None,
        greeting: Any = None,
    ) -> None:
        self._settings, self._method, self._greeting = settings, method, greeting
        self._on_failure, self._on_message = on_failure, on_message
        self._servers: dict[int, Any] = {}
        self._links: dict[int, _Link] = {}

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
        await cancel_and_wait(*(link.task for link in self._links.values()))

    async def _keep_connected(self, link: _Link) -> None:
        async with rpc.channel(self._settings, link.server.address) as channel:
            begin = getattr(MeshStub(channel), self._method)
            while True:
                call = begin(metadata=rpc.metadata(self._settings))
                with suppress(*_STREAM_ERRORS):
                    await self._exchange(call, link)
                if not link.failed:
                    log.warning("cannot reach %s: %s", link.server.id, await call.details())
                    link.failed = True
                    self._on_failure()
                await asyncio.sleep(_RETRY_SECONDS)

    async def _exchange(self, call: Any, link: _Link) -> None:
        if self._greeting:
            await call.write(self._greeting)
        # A server that takes the stream on says so with an empty message.
        if await call.read() is grpc.aio.EOF:
            return
        link.failed = False
        writing = asyncio.create_task(link.outbox.empty_into(call.write))
        try:
            while (message := await call.read()) is not grpc.aio.EOF:
                try:
                    self._on_message(message)
                except Exception:
                    log.exception("a message from a cell server was dropped")
                # uvloop reads the clock once a turn, and would oversleep by as long as that took.
                await asyncio.sleep(0)
        finally:
            cancel(writing)
