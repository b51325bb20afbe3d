"""The connection to Redis."""

from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from zonemesh.errors import InputError

STORE_ERRORS = (RedisError, OSError)
"""What a command raises when Redis is away. The command may still take effect later."""


def connect(url: str, secret: str, timeout: float = 2.0) -> Redis:
    """A client that connects on first use. A password in the URL wins over the secret."""
    try:
        return Redis.from_url(
            url,
            # Naming the user lets a Redis that has no password accept the secret too.
            username="default",
            password=secret,
            socket_timeout=timeout,
            socket_connect_timeout=timeout,
            # Once, for a pooled connection that a restart of Redis has closed.
            retry=Retry(NoBackoff(), 1),
            protocol=2,
        )
    except ValueError as error:
        raise InputError("write Redis's URL as redis://host:port or rediss://host:port") from error
