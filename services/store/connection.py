"""The connection to Redis: it follows the primary, and refuses a Redis that can lose saves."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from redis import RedisError, exceptions
from redis.asyncio import ConnectionPool, Redis
from redis.asyncio.connection import AbstractConnection
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import Sentinel, SentinelConnectionPool
from redis.backoff import NoBackoff

from zonemesh.errors import InputError
from zonemesh.services.store.redis_url import RedisUrl, parse_redis_url

log = logging.getLogger(__name__)

STORE_ERRORS = (RedisError, OSError)
"""What a command raises when Redis is away. The command may still take effect later."""

_PRIMARY_CHECK_SECONDS = 2.0
_SENTINEL_TIMEOUT = 0.5


def connect(
    url: str, secret: str, timeout: float = 2.0, *, allow_no_appendonly: bool = False
) -> Redis:
    """A client that connects on first use. A password in the URL wins over the secret.

    Its first command to reach Redis raises InputError if that Redis can lose saves.
    """
    parsed = parse_redis_url(url)
    options = {
        # Naming the user lets a Redis that has no password accept the secret too.
        "username": "default",
        "password": secret,
        "socket_timeout": timeout,
        "socket_connect_timeout": timeout,
        # Once, for a pooled connection that a restart of Redis has closed.
        "retry": Retry(NoBackoff(), 1),
        "protocol": 2,
        "redis_connect_func": _Handshake(allow_no_appendonly).run,
        **parsed.options,
    }
    pool = _sentinel_pool(parsed, options) if parsed.sentinels else ConnectionPool(**options)
    return _PrimaryClient.from_pool(pool)


def find_hazard(info: Mapping[str, str], allow_no_appendonly: bool) -> str | None:
    """Why a Redis with this INFO must not hold the saves. Managed services forbid CONFIG."""
    if "sentinel" in (info.get("redis_mode"), info.get("server_mode")):
        return "--redis names a Sentinel; write it as redis+sentinel://host:port/service"
    if info.get("cluster_enabled") == "1":
        return "Redis Cluster is not supported; use one primary, with replicas if you wish"
    # The volatile-* policies evict only keys that expire, and ours do not.
    if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
        return f"Redis's maxmemory-policy {policy} may evict avatars; set it to noeviction"
    if info.get("aof_enabled") == "0" and info.get("role") != "slave" and not allow_no_appendonly:
        return (
            "Redis runs with appendonly no, so its restart would lose saves; "
            "set appendonly yes, or accept that with --allow-no-appendonly"
        )
    return None


class _Handshake:
    """Checks the Redis behind each new connection of one client."""

    def __init__(self, allow_no_appendonly: bool) -> None:
        self._allow_no_appendonly = allow_no_appendonly
        self._has_accepted = False

    async def run(self, connection: AbstractConnection) -> None:
        await connection.on_connect()
        info = await _read_info(connection)
        # While Redis loads its data, it reports appendonly as off.
        if info.get("loading") == "1":
            raise exceptions.BusyLoadingError("Redis is loading its data")
        if hazard := find_hazard(info, self._allow_no_appendonly):
            if not self._has_accepted:
                await connection.disconnect()
                raise InputError(hazard)
            log.error(hazard)  # Ending a running process would lose more.
        if info.get("role") == "slave":
            raise exceptions.ConnectionError("this Redis is a replica, not the primary")
        self._has_accepted = True


class _PrimaryClient(Redis):
    """Drops its connections once their Redis is no longer the primary, and dials again."""

    _next_check = 0.0

    async def execute_command(self, *args: Any, **options: Any) -> Any:
        if (now := time.monotonic()) > self._next_check:
            self._next_check = now + _PRIMARY_CHECK_SECONDS
            await self._check_primary()
        try:
            return await super().execute_command(*args, **options)
        except exceptions.ResponseError as error:
            # Redis 6 wraps a script's READONLY in a general error.
            demoted = exceptions.ReadOnlyError, exceptions.MasterDownError
            if not (isinstance(error, demoted) or "READONLY" in str(error)):
                raise
        await self.connection_pool.disconnect(inuse_connections=False)
        return await super().execute_command(*args, **options)

    async def aclose(self, close_connection_pool: bool | None = None) -> None:
        await super().aclose(close_connection_pool)
        if isinstance(self.connection_pool, SentinelConnectionPool):
            for sentinel in self.connection_pool.sentinel_manager.sentinels:
                await sentinel.aclose()

    async def _check_primary(self) -> None:
        """Reads get no READONLY, and Sentinel demotes the old primary only after many seconds."""
        pool = self.connection_pool
        if isinstance(pool, SentinelConnectionPool):
            with suppress(*STORE_ERRORS):
                await pool.get_master_address()  # It drops idle connections to any other.
        else:
            with suppress(exceptions.ResponseError):
                if (await self.info("replication")).get("role") == "slave":
                    await pool.disconnect(inuse_connections=False)


def _sentinel_pool(url: RedisUrl, options: dict[str, Any]) -> ConnectionPool:
    to_sentinels = {
        **{name: value for name, value in options.items() if name.startswith("ssl")},
        "username": options.pop("sentinel_username", "default"),
        "password": options.pop("sentinel_password", options["password"]),
        "socket_timeout": _SENTINEL_TIMEOUT,
        "socket_connect_timeout": _SENTINEL_TIMEOUT,
        "retry": Retry(NoBackoff(), 0),
        "protocol": 2,
    }
    sentinels = Sentinel(list(url.sentinels), sentinel_kwargs=to_sentinels)
    return SentinelConnectionPool(url.service, sentinels, **options)


async def _read_info(connection: AbstractConnection) -> dict[str, str]:
    await connection.send_command("INFO", check_health=False)
    try:
        text: Any = await connection.read_response()
    except exceptions.ResponseError as error:
        log.warning("cannot check that Redis keeps saves, as it refuses INFO: %s", error)
        return {}
    lines = text.decode(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)
