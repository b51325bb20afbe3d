"""The events that a cell server has emitted, kept until every gateway has acknowledged them.

Each batch to a gateway carries all the blocks that it has not acknowledged. So batches may be
lost, repeated or reordered, and the gateway still gets each block once and in order.
"""

from collections import deque
from collections.abc import Collection

import numpy as np

from zonemesh.arrays import StructArray
from zonemesh.services.protocol.stubs.mesh_pb2 import EventBlock
from zonemesh.services.protocol.views import EVENT

KEPT_SECONDS = 10
_KEPT_BYTES = 4 << 20


class EventLog:
    """One block of events for each tick that had any."""

    def __init__(self, kept_ticks: int) -> None:
        self._kept_ticks = kept_ticks
        self._heads: list[bytes] = []
        self._bodies: list[bytes] = []
        self._blocks: deque[EventBlock] = deque()
        self._acknowledged: dict[int, int] = {}
        self._connected_at: dict[int, int] = {}

    @property
    def busy(self) -> bool:
        """Whether any event is still to be delivered."""
        return bool(self._heads or self._blocks)

    def add(
        self, event_type: int, topics: StructArray, sources: StructArray, rows: StructArray
    ) -> None:
        """Adds events to the next block. Each body loses its trailing zeros."""
        table = np.frombuffer(rows.tobytes(), np.uint8).reshape(len(rows), rows.itemsize)
        kept = np.logical_or.accumulate(table[:, ::-1], axis=1)[:, ::-1]
        heads = np.empty(len(rows), EVENT)
        heads["topic"], heads["source"] = topics, sources
        heads["type"], heads["size"] = event_type, kept.sum(axis=1)
        self._heads.append(heads.tobytes())
        self._bodies.append(table[kept].tobytes())

    def end_tick(self, clock: int, sequence: int, gateways: Collection[int]) -> None:
        """Makes a block of the events added since the last call, and forgets what is not needed."""
        for gateway in gateways:
            self._acknowledged.setdefault(gateway, sequence - 1)
            self._connected_at[gateway] = sequence
        too_old = sequence - self._kept_ticks
        for gateway in [g for g, tick in self._connected_at.items() if tick <= too_old]:
            del self._connected_at[gateway], self._acknowledged[gateway]
        done = max(too_old, min(self._acknowledged.values(), default=sequence))
        size = sum(block.ByteSize() for block in self._blocks)
        while self._blocks and (self._blocks[0].sequence <= done or size > _KEPT_BYTES):
            size -= self._blocks.popleft().ByteSize()
        if self._heads:
            heads, bodies = b"".join(self._heads), b"".join(self._bodies)
            self._heads, self._bodies = [], []
            block = EventBlock(sequence=sequence, clock=clock, heads=heads, bodies=bodies)
            self._blocks.append(block)

    def unacknowledged(self, gateway: int) -> list[EventBlock]:
        return [block for block in self._blocks if block.sequence > self._acknowledged[gateway]]

    def acknowledge(self, gateway: int, sequence: int) -> None:
        """The gateway has every block up to this one."""
        if gateway in self._acknowledged:
            self._acknowledged[gateway] = max(self._acknowledged[gateway], sequence)
