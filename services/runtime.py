"""What a cell server's and a gateway's processes share: the beat, Redis, and warming up."""

import asyncio
import fcntl
import gc
import logging
import math
import os
import time
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prometheus_client import Gauge

from services.player_protocol import TICK
from services.settings import Settings
from services.store.avatars import Call, check_game, send
from services.store.connection import STORE_ERRORS, connect

log = logging.getLogger(__name__)

_REST = 0.01
"""Seconds left to messages between two ticks, however late these are."""


async def ticks(early: float = 0.0) -> AsyncIterator[int]:
    """Each tick's number, `early` seconds before the wall clock reaches it. Late ones are skipped.

    With all processes on one beat, an input or a ghost waits for no more than one tick.
    """
    while True:
        now = time.time() + early
        tick = math.floor((now + _REST) / TICK) + 1
        await asyncio.sleep(tick * TICK - now)
        yield tick


class Store:
    """Redis, for a process that plays on without it."""

    def __init__(self, settings: Settings, gauge: Gauge) -> None:
        self.down = False
        self._redis, self._gauge = connect(settings), gauge

    async def send(self, call: Call) -> Any:
        """The call's answer, or None if none came."""
        return await self._attempt(send(self._redis, call))

    async def check_game(self, layout: str) -> None:
        """Waits for Redis."""
        await self._attempt(check_game(self._redis, layout))
        while self.down:
            await asyncio.sleep(0.25)
            await self._attempt(check_game(self._redis, layout))

    async def close(self) -> None:
        await self._redis.aclose()

    async def _attempt(self, command: Awaitable[Any]) -> Any:
        try:
            answer, down = await command, False
        except STORE_ERRORS as error:
            answer, down = None, True
            if not self.down:
                log.warning("Redis is away; play goes on, joins and handoffs wait: %s", error)
        if down != self.down:
            self.down = down
            self._gauge.set(not down)
            if not down:
                log.info("Redis is back")
        return answer


@contextmanager
def warming_up(kernels: str) -> Iterator[None]:
    """Around the first calls of the kernels in a folder. The first process compiles them, and those
    that start beside it wait, and then read its cache together."""
    lock = os.open(Path(__file__).parent / kernels, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            fcntl.flock(lock, fcntl.LOCK_SH)
        yield
    finally:
        os.close(lock)
    # A full collection would walk all of Numba's objects, and make a tick late.
    gc.freeze()
