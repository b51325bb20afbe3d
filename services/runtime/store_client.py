"""Redis as cell servers and gateways use it: a failed call is no error."""

import asyncio
import logging
import math
from collections.abc import Awaitable
from typing import Any

from prometheus_client import Gauge

from zonemesh.game.rulebook import Rulebook
from zonemesh.polling import poll_async
from zonemesh.services.runtime.settings import Settings
from zonemesh.services.store.connection import STORE_ERRORS
from zonemesh.services.store.migration import open_game
from zonemesh.services.store.scripts import Call, send

log = logging.getLogger(__name__)


def probe_redis(settings: Settings) -> Exception | None:
    """Tries Redis once, and returns why it is away, if it is. An unfit one is an InputError."""

    async def ping() -> None:
        async with settings.connect_redis(timeout=1.0) as redis:
            await redis.ping()

    try:
        asyncio.run(ping())
    except STORE_ERRORS as error:
        return error
    return None


class Store:
    """Redis, for a process that plays on without it."""

    def __init__(self, settings: Settings, gauge: Gauge) -> None:
        self.down = False
        self._redis, self._gauge = settings.connect_redis(), gauge

    async def send(self, call: Call) -> Any:
        """The call's answer, or None if none came."""
        return await self._attempt(send(self._redis, call))

    async def open_game(self, rulebook: Rulebook) -> None:
        """Waits for Redis, then converts the stored data to this game's types, or refuses it."""

        async def opened() -> bool:
            await self._attempt(open_game(self._redis, rulebook))
            return not self.down

        await poll_async(opened, math.inf, interval=0.25)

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
