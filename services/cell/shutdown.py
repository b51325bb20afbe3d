"""How a cell server stops: it drains, then saves for as long as it is allowed to live.

SIGTERM drains first. SIGINT only saves, and SIGQUIT gives up.
"""

import asyncio
import logging
import math
import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from zonemesh.polling import poll_async
from zonemesh.services.runtime.settings import DRAINED_FILE_VARIABLE
from zonemesh.services.runtime.tasks import run_until_one_ends

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 8.0
"""Leaves time to save within the ten seconds that Docker allows by default."""
_SETTLE_SECONDS = 0.3
_POLL_SECONDS = 0.05
_WARNING_SECONDS = 1.0


class Stoppable(Protocol):
    """What a shutdown asks of the cell server's process."""

    def begin_drain(self) -> None:
        """Ask the leader for a drain."""

    def is_drained(self) -> bool:
        """Whether the server holds nothing, and will be sent nothing more."""

    def save(self) -> bool:
        """Stop playing and write all changes soon. Returns whether Redis has confirmed them."""

    def describe_unsaved(self) -> str | None:
        """What Redis has not confirmed, if anything."""

    def redis_down(self) -> bool:
        """Whether the last call to Redis failed."""


class Shutdown:
    """Waits for a signal, and then takes the process through its stop."""

    def __init__(self, process: Stoppable) -> None:
        self.lost: str | None = None
        """What the stop has failed to save."""
        self._process = process
        self._requested, self._skip_drain, self._give_up = (asyncio.Event() for _ in range(3))

    def handle_signals(self) -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._requested.set)
        loop.add_signal_handler(signal.SIGINT, self.skip_drain)
        loop.add_signal_handler(signal.SIGQUIT, self._on_quit)

    def skip_drain(self) -> None:
        self._requested.set()
        self._skip_drain.set()

    def note_state(self, is_draining: bool) -> None:
        """Tells the launcher of a drain that an operator began, so that it allows no restart."""
        if (named := os.environ.get(DRAINED_FILE_VARIABLE)) and not self._requested.is_set():
            with suppress(OSError):
                (Path(named).touch if is_draining else Path(named).unlink)()

    def note_loss(self) -> None:
        """Call it just before the server drops what it holds."""
        if self._requested.is_set():
            self.lost = self._process.describe_unsaved() or self.lost

    async def run(self) -> None:
        """Returns when the process should exit."""
        await self._requested.wait()
        await run_until_one_ends(self._drain_and_save, self._warn, self._give_up.wait)
        self.note_loss()

    def _on_quit(self) -> None:
        self._give_up.set()
        self.skip_drain()

    async def _drain_and_save(self) -> None:
        if not self._skip_drain.is_set():
            await run_until_one_ends(self._drain, self._skip_drain.wait)
        await poll_async(self._process.save, math.inf, _POLL_SECONDS)

    async def _drain(self) -> None:
        process, deadline = self._process, time.monotonic() + _DRAIN_SECONDS
        process.begin_drain()
        with suppress(TimeoutError):
            while await poll_async(process.is_drained, deadline - time.monotonic(), _POLL_SECONDS):
                # A peer that has not yet seen the plan may still hand an avatar to this server.
                await asyncio.sleep(_SETTLE_SECONDS)
                if process.is_drained():
                    return
        log.warning("the drain did not finish; the other servers will take over from Redis")

    async def _warn(self) -> None:
        """SIGKILL gives no warning, so the log's last line must always say what it would lose."""
        while True:
            await asyncio.sleep(_WARNING_SECONDS)
            if self._process.redis_down() and (unsaved := self._process.describe_unsaved()):
                log.warning(
                    "waiting for Redis; if it is killed or gets SIGQUIT, it loses %s", unsaved
                )
