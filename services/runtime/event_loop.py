"""Starting the event loop."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def run(main: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, on the faster uvloop where that is installed."""
    try:
        import uvloop
    except ImportError:
        return asyncio.run(_with_error_handler(main))
    return uvloop.run(_with_error_handler(main))


async def _with_error_handler(main: Coroutine[Any, Any, T]) -> T:
    asyncio.get_running_loop().set_exception_handler(_log_error)
    return await main


def _log_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    # aiofastnet reports this class for a peer that leaves during a TLS handshake, as probes do.
    if context.get("exception") is not ConnectionResetError:
        loop.default_exception_handler(context)
