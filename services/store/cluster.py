"""The leader's lease, and what only its holder may write: the plan, the strategy, the history.

Each term of a leader has a lease of its own, which every write checks. So once a new term has
begun, no write of an older one can land, however late it arrives.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from redis.asyncio import Redis

from zonemesh.errors import InputError
from zonemesh.services.store import keys

HISTORY_LENGTH = 1000
_LEASE_MS = 3000

_KEYS = [
    *(keys.LEASE, keys.GENERATION, keys.CLUSTER, keys.LIVE),
    *(keys.RECLAIMING, keys.HISTORY, keys.POLICIES),
]
_NAMES = "local LEASE, GENERATION, CLUSTER, LIVE, RECLAIMING, HISTORY, POLICIES = unpack(KEYS)\n"
_AS_LEADER = _NAMES + "if redis.call('GET', LEASE) ~= ARGV[1] then return 0 end\n"

# Arguments: the new lease, the caller's last one, its length, whether to claim an empty Redis.
_CLAIM = """
local holder = redis.call('GET', LEASE)
if holder and holder ~= ARGV[1] and holder ~= ARGV[2] then return holder end
if ARGV[4] == '0' and redis.call('EXISTS', GENERATION) == 0 then return false end
redis.call('SET', LEASE, ARGV[1], 'PX', ARGV[3])
return ARGV[1]
"""
_PRESENT = """
local now = redis.call('TIME')[1]
redis.call('ZADD', KEYS[1], now, ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now - ARGV[2])
return redis.call('ZRANGE', KEYS[1], 0, -1)
"""
_RENEW = "return redis.call('PEXPIRE', LEASE, ARGV[2])"
_RELEASE = "return redis.call('DEL', LEASE)"
# Arguments: the lease, the generation, then the cluster's fields and values.
_FOUND = """
redis.call('SET', GENERATION, ARGV[2])
redis.call('SET', RECLAIMING, 1)
redis.call('DEL', LIVE, CLUSTER)
redis.call('HSET', CLUSTER, 'epoch', 0, unpack(ARGV, 3))
return 1
"""
# Arguments: the lease, the epoch replaced, the new one, the plan, then the live incarnations.
_COMMIT = """
if redis.call('HGET', CLUSTER, 'epoch') ~= ARGV[2] then return 0 end
redis.call('HSET', CLUSTER, 'epoch', ARGV[3], 'plan', ARGV[4])
redis.call('DEL', LIVE)
for i = 5, #ARGV do redis.call('SADD', LIVE, ARGV[i]) end
return 1
"""
_RECORD = f"""
if redis.call('LINDEX', HISTORY, 0) ~= ARGV[2] then redis.call('LPUSH', HISTORY, ARGV[2]) end
redis.call('LTRIM', HISTORY, 0, {HISTORY_LENGTH - 1})
return 1
"""
_SET_FIELDS = "redis.call('HSET', CLUSTER, unpack(ARGV, 2)) return 1"
_SET_POLICY = "redis.call('HSET', POLICIES, ARGV[2], ARGV[3]) return 1"
_DROP_POLICY = "redis.call('HDEL', POLICIES, ARGV[2]) return 1"
_RECLAIMED = "redis.call('DEL', RECLAIMING) return 1"


class DeposedError(Exception):
    """The lease is no longer this term's."""


@dataclass
class Stored:
    generation: str
    reclaiming: bool
    fields: dict[str, bytes]
    history: list[bytes] = field(default_factory=list)
    policies: dict[str, bytes] = field(default_factory=dict)


class ClusterStore:
    def __init__(self, redis: Redis) -> None:
        self.redis = redis
        self._lease = ""

    async def claim(self, lease: str, even_if_empty: bool) -> str | None:
        """Take the lease if it is free or was ours. Gives its holder."""
        arguments = lease, self._lease, _LEASE_MS, int(even_if_empty)
        holder = await self.redis.register_script(_NAMES + _CLAIM)(_KEYS, arguments)
        if holder == lease.encode():
            self._lease = lease
        return holder and holder.decode()

    async def present(self, address: str, within: int) -> list[str]:
        """Say that this balancer runs. Gives all that said so in the last `within` seconds."""
        found = await self.redis.register_script(_PRESENT)([keys.BALANCERS], [address, within])
        return [address.decode() for address in found]

    async def read(self) -> Stored | None:
        """All that is stored of the cluster, or None if Redis is empty."""
        async with self.redis.pipeline() as reads:
            reads.get(keys.GENERATION)
            reads.exists(keys.RECLAIMING)
            reads.hgetall(keys.CLUSTER)
            reads.lrange(keys.HISTORY, 0, -1)
            reads.hgetall(keys.POLICIES)
            generation, reclaiming, fields, history, policies = await reads.execute()
        if generation is None:
            return None
        if (found := int(fields[b"format"])) > keys.FORMAT:
            raise InputError(
                f"Redis holds data of format {found}, and this release reads up to {keys.FORMAT}; "
                "upgrade Zonemesh"
            )
        return Stored(
            generation.decode(), bool(reclaiming), _named(fields), history, _named(policies)
        )

    async def found(self, generation: str, fields: Mapping[str, bytes | str]) -> None:
        """Begin a generation in an empty Redis. Joins wait until `reclaimed`."""
        await self._write(_FOUND, generation, "format", keys.FORMAT, *_flat(fields))

    async def reclaimed(self) -> None:
        await self._write(_RECLAIMED)

    async def renew(self) -> None:
        await self._write(_RENEW, _LEASE_MS)

    async def release(self) -> None:
        await self._write(_RELEASE)

    async def commit(self, replaces: int, epoch: int, plan: bytes, live: Sequence[int]) -> None:
        """Store a plan, and in the same step fence every incarnation that is not in it."""
        await self._write(_COMMIT, replaces, epoch, plan, *live)

    async def record(self, record: bytes | str) -> None:
        await self._write(_RECORD, record)

    async def set_fields(self, fields: Mapping[str, bytes | str]) -> None:
        await self._write(_SET_FIELDS, *_flat(fields))

    async def set_policy(self, name: str, content: bytes) -> None:
        await self._write(_SET_POLICY, name, content)

    async def drop_policy(self, name: str) -> None:
        await self._write(_DROP_POLICY, name)

    async def _write(self, script: str, *arguments: bytes | str | int) -> None:
        run = self.redis.register_script(_AS_LEADER + script)
        if not await run(_KEYS, [self._lease, *arguments]):
            raise DeposedError("the lease has run out, or Redis has lost its data")


def _named(fields: Mapping[bytes, bytes]) -> dict[str, bytes]:
    return {name.decode(): value for name, value in fields.items()}


def _flat(fields: Mapping[str, bytes | str]) -> list[bytes | str]:
    return [item for pair in fields.items() for item in pair]
