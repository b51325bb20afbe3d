"""Reading the URL that names a Redis, or the Sentinels that know where it is."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from redis.asyncio.connection import parse_url

from zonemesh.errors import InputError

_SENTINEL_PORT = 26379
_PASSWORD = re.compile(r"(?P<before>[\w+]+://[^:/]*:)(?P<password>.*)(?P<after>@[^@]*)")
_HOST_THEN_OPTIONS = re.compile(r"[\w+]+://([^/?#@]*@)?[^/?#@]*:\d+(/[\w/-]*)?\?\w+=")
"""Matches a URL in which a later @ belongs to an option's value."""


@dataclass(frozen=True)
class RedisUrl:
    """A parsed URL: redis-py's connection `options`, and for Sentinel, whom to ask for what."""

    options: dict[str, Any]
    sentinels: tuple[tuple[str, int], ...] = ()
    service: str = ""


def parse_redis_url(text: str) -> RedisUrl:
    """Raises InputError, which never repeats the URL, because it may hold a password."""
    url = _with_password_escaped(text.strip())
    try:
        if url.lower().startswith(("redis+sentinel://", "rediss+sentinel://")):
            return _parse_sentinel_url(url)
        return RedisUrl(dict(parse_url(url)))
    except ValueError:
        raise InputError(
            "write Redis's URL as redis://host:port, rediss://:password@host:port/db "
            "or redis+sentinel://host:port,host:port/service"
        ) from None


def _with_password_escaped(url: str) -> str:
    """People paste generated passwords as they are, with characters such as # and /."""
    found = _PASSWORD.fullmatch(url)
    if not found or _HOST_THEN_OPTIONS.match(url):
        return url
    return found["before"] + quote(found["password"], safe="%") + found["after"]


def _parse_sentinel_url(url: str) -> RedisUrl:
    scheme, _, rest = url.partition("://")
    rest, _, query = rest.partition("?")
    login, _, rest = rest.rpartition("@")
    hosts, _, path = rest.partition("/")
    service, _, database = path.partition("/")
    addresses = [urlsplit(f"//{host.strip()}") for host in hosts.split(",")]
    if not (service and all(address.hostname for address in addresses)):
        raise ValueError("a host or the service is missing")
    options = dict(parse_url(f"redis://{login}@/{database}?{query}"))
    if scheme.lower().startswith("rediss"):
        options["ssl"] = True
    sentinels = tuple((str(each.hostname), each.port or _SENTINEL_PORT) for each in addresses)
    return RedisUrl(options, sentinels, unquote(service))
