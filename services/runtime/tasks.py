"""Loops that run side by side, and end together."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any


async def run_until_one_ends(*loops: Callable[[], Coroutine[Any, Any, Any]]) -> None:
    """Runs the loops together. The first to return or raise ends them all."""
    tasks = [asyncio.create_task(loop()) for loop in loops]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        # Once is not enough: on Python 3.11 redis-py can lose a cancellation in `wait_for`.
        while running := [task for task in tasks if task.cancel()]:
            await asyncio.wait(running, timeout=0.25)
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()
