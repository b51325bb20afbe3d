"""A planned Redis failover behind an address that moves, as a managed service does it."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from redis.asyncio import Redis

from zonemesh.loadgen.chaos.checks import wait_until_passes
from zonemesh.loadgen.chaos.cluster import ChaosCluster
from zonemesh.services.launcher.ports import free_port
from zonemesh.services.launcher.redis_server import redis_command
from zonemesh.services.runtime.settings import LOOPBACK
from zonemesh.services.store.connection import STORE_ERRORS

_SPARE = "spare-redis"
_ADDRESS_LAG = 0.5
"""Seconds for which the address still leads to the old primary."""


@asynccontextmanager
async def failed_over(
    cluster: ChaosCluster, wait_for_saves: Callable[[], Awaitable[None]]
) -> AsyncIterator[None]:
    """Fails over to a new replica, and afterwards back. The old primary stays up as a replica."""
    local, secret = cluster.local, cluster.local.settings.secret
    own, spare = local["redis"].ports["port"], free_port(LOOPBACK)

    async def call(port: int, *command: str | int) -> Any:
        async with Redis(host=LOOPBACK, port=port, password=secret, protocol=2) as redis:
            return await redis.execute_command(*command)

    async def check_role(port: int, role: str) -> str | None:
        """A primary also needs a replica that is in step with it."""
        try:
            info = await call(port, "INFO", "replication")
        except STORE_ERRORS as error:
            return str(error)
        in_step = role == "slave" or info.get("slave0", {}).get("state") == "online"
        return None if info["role"] == role and in_step else f"a Redis is not yet a {role}: {info}"

    async def fail_over(old: int, new: int) -> None:
        await wait_until_passes(lambda: check_role(old, "master"))
        await call(old, "FAILOVER")
        await wait_until_passes(lambda: check_role(new, "master"))
        await asyncio.sleep(_ADDRESS_LAG)
        cluster.network.redirect("redis", new)
        await wait_for_saves()

    shutil.rmtree(local.data / _SPARE, ignore_errors=True)
    await call(own, "CONFIG", "SET", "repl-diskless-sync-delay", 0)
    command = redis_command(local.settings, spare, _SPARE)
    with cluster.extra_process(_SPARE, [*command, "--replicaof", LOOPBACK, str(own)]):
        await fail_over(own, spare)
        yield
        await fail_over(spare, own)
