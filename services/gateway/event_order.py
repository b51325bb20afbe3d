"""Putting several cell servers' events into the order of their ticks."""

import math
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from zonemesh.services.protocol.stubs.mesh_pb2 import EventBlock, FrameBatch

WAIT_SECONDS = 1.0
"""How long events wait for a server that is behind."""

_Events = TypeVar("_Events")


@dataclass(order=True)
class _Waiting(Generic[_Events]):
    clock: int
    deadline: int = field(compare=False)
    events: _Events = field(compare=False)


class EventOrder(Generic[_Events]):
    """Holds a tick's events until every active server's batch for that tick has come."""

    def __init__(self, wait_ticks: int) -> None:
        self._wait_ticks, self._ticks = wait_ticks, 0
        self._heard: dict[int, int] = {}
        """By server, the sequence of its last block."""
        self._unacknowledged: set[int] = set()
        self._clocks: dict[int, tuple[int, float, int]] = {}
        """By server: its latest batch's sequence, the clock that it has reached, and when."""
        self._waiting: list[_Waiting[_Events]] = []

    def new_blocks(self, batch: FrameBatch) -> list[EventBlock]:
        """Notes how far the batch's server has come. Returns the blocks not heard before."""
        server, heard = batch.server, self._heard.get(batch.server, 0)
        if batch.clock and batch.sequence > self._clocks.get(server, (0,))[0]:
            reached = math.inf if batch.resting else batch.clock
            self._clocks[server] = batch.sequence, reached, self._ticks
        if not batch.events:
            return []
        self._heard[server] = max(heard, batch.events[-1].sequence)
        self._unacknowledged.add(server)
        return [block for block in batch.events if block.sequence > heard]

    def hold(self, clock: int, events: _Events) -> None:
        self._waiting.append(_Waiting(clock, self._ticks + self._wait_ticks, events))

    def take_due(self) -> list[_Events]:
        """The events that no earlier ones can still precede, oldest first."""
        if not self._waiting:
            return []
        reached = min((clock for _, clock, _ in self._clocks.values()), default=math.inf)
        overdue = (held.clock for held in self._waiting if held.deadline <= self._ticks)
        horizon = max(reached, max(overdue, default=0))
        due = sorted(held for held in self._waiting if held.clock <= horizon)
        self._waiting = [held for held in self._waiting if held.clock > horizon]
        return [held.events for held in due]

    def tick(self) -> dict[int, int]:
        """Stops waiting for silent servers. Returns the sequences to acknowledge, by server."""
        self._ticks += 1
        oldest = self._ticks - self._wait_ticks
        self._clocks = {server: last for server, last in self._clocks.items() if last[2] > oldest}
        servers, self._unacknowledged = self._unacknowledged, set()
        return {server: self._heard[server] for server in servers}
