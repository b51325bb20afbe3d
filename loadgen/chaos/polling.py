"""Waiting for something to come right."""

import asyncio
import time
from collections.abc import Awaitable, Callable

PATIENCE = 120.0
"""Seconds after which it never will. Long, so that a slow machine is not taken for a fault."""

Check = Callable[[], str | Awaitable[str | None] | None]
"""Gives a complaint, or None if all is well."""


class Stuck(Exception):
    """The cluster did not heal."""


async def until_well(check: Check) -> None:
    deadline = time.monotonic() + PATIENCE
    while True:
        complaint = check()
        if isinstance(complaint, Awaitable):
            complaint = await complaint
        if complaint is None:
            return
        if time.monotonic() > deadline:
            raise Stuck(f"after {PATIENCE:g} s, {complaint}")
        await asyncio.sleep(0.2)
