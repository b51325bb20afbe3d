"""Opening the stored data for a game whose types may have been patched.

Converted copies are written beside the data, and one script then swaps them all in. Until then
nothing is changed, so a migration that is refused or cut short loses nothing.
"""

import asyncio
import itertools
import logging
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from redis.asyncio import Redis

from zonemesh.errors import InputError
from zonemesh.game.rulebook import Rulebook
from zonemesh.services.store import keys
from zonemesh.services.store.connection import STORE_ERRORS
from zonemesh.services.store.migration_rows import RowConverter
from zonemesh.services.store.schema import SCHEMA, Schema
from zonemesh.services.store.scripts import ASIDE_MAIL, AVATARS

log = logging.getLogger(__name__)

LOCK = keys.PREFIX + "migrating"
IN_USE = SCHEMA + ":in-use"
"""Running cell servers set it every second. It expires five seconds after the last has stopped."""
_COPIED = keys.PREFIX + "converted"
_LOCK_SECONDS = 10
"""A process that dies while it migrates holds up the next for so long."""
_AT_ONCE = 1000
_LONGEST_WAIT = 30.0
"""Seconds for which old cell servers are given to stop."""


class _Interrupted(Exception):
    """The lock has expired, or Redis has lost some copies."""


async def open_game(redis: Redis, rulebook: Rulebook, longest_wait: float = _LONGEST_WAIT) -> None:
    """Returns once the stored data has this game's schema, converting it if it must.

    Raises:
        InputError: Converting would lose data, or cell servers of another schema keep running for
            `longest_wait` seconds. Nothing was changed.
    """
    wanted = Schema.of(rulebook.catalog)
    deadline = time.monotonic() + longest_wait
    for attempt in itertools.count():
        await redis.set(SCHEMA, wanted.text(), nx=True)
        text: Any = await redis.get(SCHEMA)
        if text is None or text.decode() == wanted.text():
            return
        stored = Schema.parse(text.decode())
        if stored.text() == wanted.text():  # the same types, as format 1 wrote them
            await redis.set(SCHEMA, wanted.text())
            return
        converter = RowConverter(stored, rulebook)
        if await redis.exists(AVATARS, IN_USE):
            converter.check()
        with suppress(_Interrupted):
            await _Migration(redis, converter).run(text, wanted.text())
            return
        if not attempt:
            log.info("the stored types differ; waiting for old servers or another conversion")
        if time.monotonic() >= deadline and await redis.mget(SCHEMA, IN_USE) == [text, b"1"]:
            raise InputError(
                "this game stores other types than the running cell servers do, so it cannot join "
                "them. Stop all cell servers and gateways, then start the new ones"
            )
        await asyncio.sleep(0.25)


class _Migration:
    """One attempt, under the lock."""

    def __init__(self, redis: Redis, converter: RowConverter) -> None:
        self._redis, self._converter, self._token = redis, converter, secrets.token_hex(16)
        self._script = redis.register_script(
            (Path(__file__).parent / "lua" / "migrate.lua").read_text()
        )
        self._copied: set[str] = set()

    async def run(self, old_schema: bytes, new_schema: str) -> None:
        await self._step("begin", old_schema)
        try:
            log.info("converting the stored data to this game's types")
            await self._copy_hash(AVATARS, self._converter.records)
            await self._copy_hash(ASIDE_MAIL, self._converter.messages)
            async for key in self._redis.scan_iter(keys.PREFIX + "mail:*", _AT_ONCE):
                if key.decode() not in self._copied:  # SCAN can repeat a key
                    await self._copy_mailbox(key.decode())
            await self._step("commit", new_schema, len(self._copied))
            log.info("converted %d saved entities", await self._redis.hlen(AVATARS))
        finally:
            with suppress(_Interrupted, *STORE_ERRORS):
                await self._step("abandon")

    async def _copy_hash(self, key: str, convert: Callable[[Sequence[bytes]], list[bytes]]) -> None:
        cursor = None
        while cursor != 0:
            scanned: Any = await self._redis.hscan(key, cursor or 0, count=_AT_ONCE)
            cursor, rows = scanned
            if rows:
                pairs = zip(rows, convert(list(rows.values())), strict=True)
                await self._copy("HSET", key, list(itertools.chain.from_iterable(pairs)))

    async def _copy_mailbox(self, key: str) -> None:
        entries: Any = await self._redis.lrange(key, 0, -1)
        await self._copy("RPUSH", key, self._converter.messages(entries))

    async def _copy(self, command: str, key: str, values: list[bytes]) -> None:
        for first in range(0, len(values), 2 * _AT_ONCE):  # Lua cannot unpack many more
            await self._step("copy", command, key, *values[first : first + 2 * _AT_ONCE])
            self._copied.add(key)

    async def _step(self, step: str, *arguments: Any) -> None:
        names = LOCK, _COPIED, SCHEMA, IN_USE
        if not await self._script(names, [step, self._token, 1000 * _LOCK_SECONDS, *arguments]):
            raise _Interrupted
