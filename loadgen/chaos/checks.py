"""Waiting for a check of the cluster to pass."""

import inspect
from collections.abc import Awaitable, Callable

from zonemesh.polling import poll_async

TIMEOUT = 120.0
"""Seconds that a check has to pass. Long, so that a slow machine is not taken for a fault."""

Check = Callable[[], str | Awaitable[str | None] | None]
"""Returns what is wrong, or None if nothing is."""


class CheckTimeoutError(Exception):
    """The cluster did not heal in time. The text says what was still wrong."""


async def wait_until_passes(check: Check) -> None:
    problem: object = None

    async def passes() -> bool:
        nonlocal problem
        problem = await found if inspect.isawaitable(found := check()) else found
        return problem is None

    try:
        await poll_async(passes, TIMEOUT, interval=0.2)
    except TimeoutError:
        raise CheckTimeoutError(f"after {TIMEOUT:g} s, {problem}") from None
