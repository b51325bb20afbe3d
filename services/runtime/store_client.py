"""Redis as cell servers and gateways use it: a failed call is no error."""

import logging
import math
from collections.abc import Awaitable
from typing import Any

from prometheus_client import Gauge

from zonemesh.polling import poll_async
from zonemesh.services.runtime.settings import Settings
from zonemesh.services.store.avatars import Call, check_game, send
from zonemesh.services.store.connection import STORE_ERRORS, connect

log = logging.getLogger(__name__)


class Store:
    """Redis, for a process that plays on without it."""

    def __init__(self, settings: Settings, gauge: Gauge) -> None:
        self.down = False
        self._redis, self._gauge = connect(settings.redis, settings.secret), gauge

    async def send(self, call: Call) -> Any:
        """The call's answer, or None if none came."""
        return await self._attempt(send(self._redis, call))

    async def check_game(self, layout: str) -> None:
        """Waits for Redis, then refuses a game that would misread the stored avatars."""

        async def checked() -> bool:
            await self._attempt(check_game(self._redis, layout))
            return not self.down

        await poll_async(checked, math.inf, interval=0.25)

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
