"""Streams to cell servers that never make a tick wait. Messages may be lost; memory is bounded."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import grpc

from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.stubs.mesh_pb2_grpc import MeshStub
from zonemesh.services.runtime import rpc
from zonemesh.services.runtime.settings import Settings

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
        self._links: dict[int, tuple[Outbox, asyncio.Task[None]]] = {}
        self._failed: set[int] = set()
        self._used: set[int] = set()

    @property
    def unreachable(self) -> list[str]:
        return [self._servers[incarnation].id for incarnation in self._failed]

    def follow(self, plan: Plan) -> None:
        self._servers = {server.incarnation: server for server in plan.servers}
        for incarnation in self._links.keys() - self._servers.keys():
            self._links.pop(incarnation)[1].cancel()
            self._failed.discard(incarnation)

    def open(self, incarnation: int) -> None:
        if incarnation in self._servers and incarnation not in self._links:
            outbox = Outbox(size=32)
            self._links[incarnation] = (
                outbox,
                asyncio.create_task(self._keep_connected(incarnation, outbox)),
            )

    def send(self, messages: dict[int, Any]) -> None:
        for incarnation, message in messages.items():
            self.open(incarnation)
            if link := self._links.get(incarnation):
                link[0].put(message)
        self._used |= messages.keys()

    def close_unused(self) -> None:
        """Closes the working streams that have been sent nothing since the last call."""
        for incarnation in self._links.keys() - self._used - self._failed:
            self._links.pop(incarnation)[1].cancel()
        self._used.clear()

    async def close(self) -> None:
        tasks = [task for _, task in self._links.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _keep_connected(self, incarnation: int, outbox: Outbox) -> None:
        server = self._servers[incarnation]
        async with rpc.channel(self._settings, server.address) as channel:
            begin = getattr(MeshStub(channel), self._method)
            while True:
                call = begin(metadata=rpc.metadata(self._settings))
                with suppress(*_STREAM_ERRORS):
                    await self._exchange(call, incarnation, outbox)
                if incarnation not in self._failed:
                    log.warning("cannot reach %s: %s", server.id, await call.details())
                    self._failed.add(incarnation)
                    self._on_failure()
                await asyncio.sleep(_RETRY_SECONDS)

    async def _exchange(self, call: Any, incarnation: int, outbox: Outbox) -> None:
        if self._greeting:
            await call.write(self._greeting)
        # A server that takes the stream on says so with an empty message.
        if await call.read() is grpc.aio.EOF:
            return
        self._failed.discard(incarnation)
        writing = asyncio.create_task(outbox.empty_into(call.write))
        try:
            while (message := await call.read()) is not grpc.aio.EOF:
                try:
                    self._on_message(message)
                except Exception:
                    log.exception("a message from a cell server was dropped")
                # uvloop reads the clock once a turn, and would oversleep by as long as that took.
                await asyncio.sleep(0)
        finally:
            writing.cancel()
