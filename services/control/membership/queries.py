"""Asking the cell servers what only they know: where entities are, and their fields."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
from numpy.typing import NDArray

from zonemesh.errors import InputError
from zonemesh.services.control.membership.streams import MemberStream, MemberStreams
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

_POSITIONS_MAX_AGE = 0.1
"""Seconds for which one round of answers serves all who ask."""
_ANSWER_SECONDS = 0.5


class Positions(NamedTuple):
    """Entities, by row."""

    ids: NDArray[np.uint64]
    xy: NDArray[np.float32]
    kinds: NDArray[np.uint8]

    @staticmethod
    def parse(message: pb.Positions) -> "Positions":
        count = len(message.ids)
        if len(message.xy) != 2 * count or len(message.kinds) not in (0, count):
            raise InputError("positions need an x and a y for each id, and a kind for all or none")
        xy = np.array(message.xy, "<f4").reshape(-1, 2)
        kinds = np.frombuffer(message.kinds or bytes(count), np.uint8)
        return Positions(np.array(message.ids, "<u8"), xy, kinds)


_NO_POSITIONS = Positions.parse(pb.Positions())


class ServerQueries:
    """Sends a request to every live server, and gathers the answers that come in time."""

    def __init__(self, streams: MemberStreams) -> None:
        self._streams = streams
        self._answered = asyncio.Event()
        self._positions: WeakKeyDictionary[MemberStream, Positions] = WeakKeyDictionary()
        self._owing_positions: WeakSet[MemberStream] = WeakSet()
        self._gathering: asyncio.Task[Positions] | None = None
        self._gathered_at = 0.0
        self._entities: dict[MemberStream, pb.Entity] = {}
        self._entity_id: int | None = None
        self._one_entity_at_a_time = asyncio.Lock()

    def on_positions(self, stream: MemberStream, message: pb.Positions) -> None:
        self._positions[stream] = Positions.parse(message)
        self._owing_positions.discard(stream)
        self._wake_waiters()

    def on_entity(self, stream: MemberStream, message: pb.Entity) -> None:
        if message.id == self._entity_id:
            self._entities[stream] = message
            self._wake_waiters()

    async def positions(self) -> Positions:
        """Every entity in the world, by rising id."""
        stale = time.monotonic() - self._gathered_at > _POSITIONS_MAX_AGE
        if self._gathering is None or (self._gathering.done() and stale):
            self._gathered_at = time.monotonic()
            self._gathering = asyncio.create_task(self._gather_positions())
        return await asyncio.shield(self._gathering)

    async def entity(self, entity_id: int) -> tuple[str, pb.Entity] | None:
        """The id of the server that owns an entity, and its answer. None if no server does."""
        async with self._one_entity_at_a_time:
            self._entity_id, self._entities = entity_id, {}
            asked = [s for s in self._streams.of_live_servers() if s.member.registration.kinds]
            for stream in asked:
                stream.send(pb.Notice(entity_request=pb.EntityRequest(id=entity_id)))
            await self._wait_until(lambda: all(stream in self._entities for stream in asked))
            found = ((s.member.id, entity) for s, entity in self._entities.items() if entity.kind)
            return next(found, None)

    async def _gather_positions(self) -> Positions:
        streams = self._streams.of_live_servers()
        # A server that never answers holds up only the first request.
        asked = [stream for stream in streams if stream not in self._owing_positions]
        for stream in asked:
            self._owing_positions.add(stream)
            stream.send(pb.Notice(positions_request=pb.PositionsRequest()))
        await self._wait_until(lambda: self._owing_positions.isdisjoint(asked))
        answers = [self._positions.get(stream, _NO_POSITIONS) for stream in streams]
        ids, xy, kinds = map(np.concatenate, zip(_NO_POSITIONS, *answers, strict=True))
        # An entity in mid-handoff may be in two answers.
        ids, first = np.unique(ids, return_index=True)
        return Positions(ids, xy[first], kinds[first])

    def _wake_waiters(self) -> None:
        self._answered.set()
        self._answered = asyncio.Event()

    async def _wait_until(self, condition: Callable[[], bool]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_ANSWER_SECONDS):
                while not condition():
                    await self._answered.wait()
