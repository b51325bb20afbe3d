"""The tick clock that cell servers and gateways share."""

import asyncio
import gc
import math
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from zonemesh.services.protocol.player import TICK

_MIN_GAP = 0.1
"""The share of a period that is left to messages between two ticks, however late these are."""


async def sleep_until_tick(early: float, period: float) -> int:
    """Returns the next tick's number, `early` seconds before the wall clock reaches it.

    `period` is the seconds between ticks. Because all processes tick together, an input or a
    ghost waits for no more than one tick.
    """
    now = time.time() + early
    tick = math.floor(now / period + _MIN_GAP) + 1
    await asyncio.sleep(tick * period - now)
    return tick


async def ticks(*, period: float = TICK) -> AsyncIterator[int]:
    """Each tick's number, as the wall clock reaches it. Late ones are skipped."""
    while True:
        yield await sleep_until_tick(0.0, period)


@contextmanager
def warming_up() -> Iterator[None]:
    """Wraps the first calls of a process's kernels, and then keeps garbage collection short."""
    yield
    # A full collection would walk all of Numba's objects, and make a tick late.
    gc.freeze()
