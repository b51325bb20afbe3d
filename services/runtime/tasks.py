"""Ending asyncio tasks for certain.

One `Task.cancel()` is not enough. grpc.aio and redis-py can swallow a cancellation that arrives
together with a result, and the task then runs on.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

_REPEAT_SECONDS = 0.25


def cancel(task: asyncio.Future[Any]) -> None:
    """Cancels the task now, and again at intervals until it has ended."""
    if task.cancel():
        task.get_loop().call_later(_REPEAT_SECONDS, cancel, task)


async def cancel_and_wait(*tasks: asyncio.Future[Any]) -> None:
    """Returns once all the tasks have ended. Their errors are not raised."""
    for task in tasks:
        cancel(task)
    await asyncio.gather(*tasks, return_exceptions=True)


async def run_until_one_ends(*loops: Callable[[], Coroutine[Any, Any, Any]]) -> None:
    """Runs the functions together. The first to return or raise ends them all."""
    tasks = [asyncio.create_task(loop()) for loop in loops]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel_and_wait(*tasks)
    for task in done:
        task.result()
