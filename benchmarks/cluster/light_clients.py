"""Thousands of players in one cheap process, so that the cores are left to the servers.

Each walks a straight line, bouncing off the sides of an area, which keeps the crowd even. It sends
two inputs a second and counts its frames. One that stands still sends nothing.
"""

import asyncio
import math
import random
import socket
import struct
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from picows import WSFrame, WSListener, WSMsgType, WSTransport

SPEED = 4.0
INPUT_INTERVAL = 0.5
SLICES = 50
"""Inputs go out evenly, in this many batches an interval."""
LOOK_AHEAD = 1.5
"""A target is this many seconds away, so that nobody arrives and stands still."""
LATE = 0.15
"""A frame is late if it comes half a tick or more after it was due."""
VIEW_SAMPLE = 23
"""One client in this many has its views counted."""
PACKET_HEADERS = 52
"""Bytes of IPv4 and TCP, with timestamps."""
_TCP_INFO = struct.Struct("=128xQ4xI")
"""Of Linux's struct tcp_info: tcpi_bytes_received and tcpi_segs_in."""
JOINING_AT_ONCE = 100

Area = tuple[float, float, float, float]
"""Left, bottom, width and height."""


@dataclass
class Tally:
    """What all clients have seen since `began`."""

    began: float = field(default_factory=time.monotonic)
    frames: int = 0
    payload: int = 0
    """Bytes in WebSocket messages."""
    views: list[int] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)
    late: list[tuple["LightClient", float]] = field(default_factory=list)
    """For each late frame, its client and the wait since the frame before."""

    def percentile_ms(self, percent: float) -> float:
        return float(np.percentile(self.latencies, percent)) * 1000 if self.latencies else math.nan


class LightClient(WSListener):
    """A subclass speaks one server's protocol."""

    def __init__(self, crowd: "Crowd", number: int, area: Area) -> None:
        self.crowd, self.number, self._area = crowd, number, area
        draw = random.Random(number)
        heading = draw.uniform(0, 2 * math.pi)
        self._start = draw.uniform(0, area[2]), draw.uniform(0, area[3])
        self._velocity = SPEED * math.cos(heading), SPEED * math.sin(heading)
        self._born = self._last_frame = time.monotonic()
        self._sent_at: list[float] = []
        self._confirmed = 0
        self.playing = asyncio.Event()
        self.spawn = self.place(self._born)
        self.transport: WSTransport

    def place(self, now: float) -> tuple[float, float]:
        left, bottom, width, height = self._area
        x = self._start[0] + self._velocity[0] * (now - self._born)
        y = self._start[1] + self._velocity[1] * (now - self._born)
        x, y = abs((x + width) % (2 * width) - width), abs((y + height) % (2 * height) - height)
        return left + x, bottom + y

    def steer(self, now: float) -> None:
        self._sent_at.append(now)
        number = self._confirmed + len(self._sent_at)
        self.transport.send(WSMsgType.BINARY, self.input(number, *self.place(now + LOOK_AHEAD)))

    def on_ws_connected(self, transport: WSTransport) -> None:
        self.transport = transport

    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        if frame.msg_type is not WSMsgType.BINARY:
            return
        message = frame.get_payload_as_bytes()
        applied = self.read(message)
        self.crowd.tally.payload += len(message)
        if applied is None:
            return
        now, tally = time.monotonic(), self.crowd.tally
        tally.frames += 1
        if not self.number % VIEW_SAMPLE:
            tally.views.append(self.view_size(message))
        if now - self._last_frame > LATE:
            tally.late.append((self, now - self._last_frame))
        self._last_frame = now
        while applied > self._confirmed:
            self._confirmed += 1
            tally.latencies.append(now - self._sent_at.pop(0))

    def on_ws_disconnected(self, transport: WSTransport) -> None:
        self.crowd.dropped += 1
        self.playing.clear()

    def bytes_received(self) -> tuple[int, int]:
        """The bytes that have come on the socket, and the same with their packets' headers."""
        raw = self.transport.underlying_transport.get_extra_info("socket")
        info = raw.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
        size, packets = _TCP_INFO.unpack(info)
        return size, size + PACKET_HEADERS * packets

    def input(self, number: int, x: float, y: float) -> bytes:
        raise NotImplementedError

    def read(self, message: bytes) -> int | None:
        """For a frame, the last input that it confirms. Sets `playing` once the player is in."""
        raise NotImplementedError

    def view_size(self, frame: bytes) -> int:
        """The others shown in a frame."""
        raise NotImplementedError


Connect = Callable[["Crowd", int, Area], Awaitable[LightClient]]


class Crowd:
    """Use with `async with`: everyone is steered until the end, and then hangs up."""

    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self.clients: list[LightClient] = []
        self.tally = Tally()
        self.dropped = 0
        self.still = 0.0
        """The share of the players who stand still."""

    async def __aenter__(self) -> "Crowd":
        self._steering = asyncio.create_task(self._steer())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._steering.cancel()
        for client in self.clients:
            client.transport.disconnect(graceful=False)
        await asyncio.gather(*(client.transport.wait_disconnected() for client in self.clients))

    async def join(self, areas: Sequence[Area]) -> None:
        """One more player in each area."""
        waiting = iter(enumerate(areas, len(self.clients)))

        async def join_in_turn() -> None:
            for number, area in waiting:
                async with asyncio.timeout(60):
                    client = await self._connect(self, number, area)
                    await client.playing.wait()
                self.clients.append(client)

        await asyncio.gather(*(join_in_turn() for _ in range(JOINING_AT_ONCE)))

    async def _steer(self) -> None:
        due, turn = time.monotonic(), 0
        while True:
            now = time.monotonic()
            for client in self.clients[turn % SLICES :: SLICES]:
                if client.playing.is_set() and client.number % 100 >= 100 * self.still:
                    client.steer(now)
            due, turn = due + INPUT_INTERVAL / SLICES, turn + 1
            if due > time.monotonic() or not turn % SLICES:
                await asyncio.sleep(due - time.monotonic())
