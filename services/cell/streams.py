"""The streams that gateways and other cell servers open to this one."""

import asyncio
from collections.abc import Callable
from typing import Any

import grpc

from zonemesh.services.protocol.stubs.mesh_pb2 import FrameBatch, GhostBatch, Nothing, PlayerBatch
from zonemesh.services.protocol.stubs.mesh_pb2_grpc import MeshServicer
from zonemesh.services.runtime.links import Outbox
from zonemesh.services.runtime.tasks import cancel

_WAITING_BATCHES = 3
"""For a gateway that lags. A frame holds a whole view, so older ones are of no use."""


class Streams(MeshServicer):
    """Passes on what arrives, and keeps a queue of batches for each gateway."""

    def __init__(
        self,
        game: str,
        on_gateway: Callable[[int, PlayerBatch], None],
        on_peer: Callable[[GhostBatch], None],
    ) -> None:
        self.gateways: dict[int, Outbox] = {}
        """Those that are connected."""
        self._game, self._on_gateway, self._on_peer = game, on_gateway, on_peer

    async def Play(self, _: Any, context: grpc.aio.ServicerContext) -> None:
        greeting: Any = await context.read()
        if greeting is grpc.aio.EOF or greeting.game != self._game:
            reason = f"this cell server's game has {self._game}; give both the same --game"
            await context.abort(grpc.StatusCode.FAILED_PRECONDITION, reason)
        await context.write(FrameBatch())
        gateway = greeting.gateway
        self.gateways[gateway] = outbox = Outbox(_WAITING_BATCHES)
        writing = asyncio.create_task(outbox.empty_into(context.write))
        try:
            while (batch := await context.read()) is not grpc.aio.EOF:
                self._on_gateway(gateway, batch)
        finally:
            cancel(writing)
            if self.gateways.get(gateway) is outbox:
                del self.gateways[gateway]

    async def Share(self, _: Any, context: grpc.aio.ServicerContext) -> None:
        await context.write(Nothing())
        while (batch := await context.read()) is not grpc.aio.EOF:
            self._on_peer(batch)
