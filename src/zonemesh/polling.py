"""Polling until a condition holds."""

import asyncio
import inspect
import time
from collections.abc import Callable, Iterator
from typing import Any


def poll(condition: Callable[[], Any], timeout: float, interval: float = 0.05) -> Any:
    """The first true value that `condition` returns. Raises TimeoutError after `timeout` s."""
    pauses = _pauses(timeout, interval)
    while not (value := condition()):
        time.sleep(next(pauses))
    return value


async def poll_async(condition: Callable[[], Any], timeout: float, interval: float = 0.05) -> Any:
    """The same as `poll`, on an event loop. `condition` may return an awaitable."""
    pauses = _pauses(timeout, interval)
    while not (value := await found if inspect.isawaitable(found := condition()) else found):
        await asyncio.sleep(next(pauses))
    return value


def _pauses(timeout: float, interval: float) -> Iterator[float]:
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        yield interval
    raise TimeoutError(f"the condition was still false after {timeout:g} s")
