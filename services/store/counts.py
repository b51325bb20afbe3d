"""Counting the avatars in the world. Redis gives each exactly one owner, even in mid-handoff."""

from redis.asyncio import Redis

from zonemesh.services.store import keys

_OWNERS, _OWNED = keys.PREFIX + "owners", keys.PREFIX + "owned:"
_COUNT_ALL = """
local count = 0
for _, owner in ipairs(redis.call('SMEMBERS', KEYS[1])) do
  count = count + redis.call('SCARD', ARGV[1] .. owner)
end
return count
"""


async def count_avatars(redis: Redis) -> int:
    """All that have an owner, including those of a dead server that await their rescue."""
    return await redis.register_script(_COUNT_ALL)([_OWNERS], [_OWNED])


async def count_owned(redis: Redis, incarnation: int) -> int:
    return await redis.scard(f"{_OWNED}{incarnation}")
