"""The leader's lease, and what only its holder may write: the plan, the strategy, the history.

Each term of a leader has a lease of its own, which every write checks. So once a new term has
begun, no write of an older one can land, however late it arrives.

Every write also raises a counter. A standby that sees it stand still takes over, so no lease
depends on Redis's clock. A balancer that sees it fall knows that Redis has lost writes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from redis.asyncio import Redis

from zonemesh.errors import InputError
from zonemesh.services.store import keys

HISTORY_LENGTH = 1000
WRITES = keys.LEASE + ":writes"

# The values of keys.RECLAIMING.
_AFTER_EMPTY_REDIS, _AFTER_LOST_WRITES = 1, 2

_KEYS = {
    "LEASE": keys.LEASE,
    "WRITES": WRITES,
    "GENERATION": keys.GENERATION,
    "CLUSTER": keys.CLUSTER,
    "LIVE": keys.LIVE,
    "RECLAIMING": keys.RECLAIMING,
    "HISTORY": keys.HISTORY,
    "POLICIES": keys.POLICIES,
}
_PRELUDE = f"""
local {", ".join(_KEYS)} = unpack(KEYS)
local holder, writes = redis.call('GET', LEASE) or '', tonumber(redis.call('GET', WRITES) or 0)
"""
_READ_LEASE = """
local epoch = tonumber(redis.call('HGET', CLUSTER, 'epoch') or 0)
return {holder, writes, epoch, redis.call('EXISTS', GENERATION)}
"""
# Arguments: the holder and the count last seen, the new lease, the new count.
_CLAIM = """
if holder ~= ARGV[1] or writes ~= tonumber(ARGV[2]) then return 0 end
redis.call('MSET', LEASE, ARGV[3], WRITES, ARGV[4])
return 1
"""
# A balancer that has missed about three rounds of the others' announcements is dropped.
_ANNOUNCE = """
local latest = (redis.call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')[2] or 0) + 1
redis.call('ZADD', KEYS[1], latest, ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', latest - 3 * redis.call('ZCARD', KEYS[1]))
return redis.call('ZRANGE', KEYS[1], 0, -1)
"""

# The lease and the last confirmed count come first. The scripts below see the rest as `args`.
_AS_LEADER = """
if holder ~= ARGV[1] or writes < tonumber(ARGV[2]) then return 0 end
local args = {unpack(ARGV, 3)}
"""
_COUNT_WRITE = "\nreturn redis.call('INCR', WRITES)"
_RELEASE = "redis.call('DEL', LEASE)"
# Arguments: the generation, then the cluster's fields and values.
_CREATE = f"""
redis.call('MSET', GENERATION, args[1], RECLAIMING, {_AFTER_EMPTY_REDIS})
redis.call('DEL', LIVE, CLUSTER)
redis.call('HSET', CLUSTER, 'epoch', 0, unpack(args, 2))
"""
# Arguments: the epoch replaced, the new one, its generation, the plan, the live incarnations.
_COMMIT = f"""
if redis.call('HGET', CLUSTER, 'epoch') ~= args[1] then return 0 end
redis.call('HSET', CLUSTER, 'epoch', args[2], 'plan', args[4])
if redis.call('GET', GENERATION) ~= args[3] then
  redis.call('MSET', GENERATION, args[3], RECLAIMING, {_AFTER_LOST_WRITES})
end
redis.call('DEL', LIVE)
for i = 5, #args do redis.call('SADD', LIVE, args[i]) end
"""
# Arguments: the entry, then any of the cluster's fields and values.
_ADD_HISTORY = f"""
if redis.call('LINDEX', HISTORY, 0) ~= args[1] then redis.call('LPUSH', HISTORY, args[1]) end
redis.call('LTRIM', HISTORY, 0, {HISTORY_LENGTH - 1})
if #args > 1 then redis.call('HSET', CLUSTER, unpack(args, 2)) end
"""
_SET_FIELDS = "redis.call('HSET', CLUSTER, unpack(args))"
_SET_POLICY = "redis.call('HSET', POLICIES, args[1], args[2])"
_DROP_POLICY = "redis.call('HDEL', POLICIES, args[1])"
_END_RECLAIM = "redis.call('DEL', RECLAIMING)"

Fields = Mapping[str, bytes | str]


class DeposedError(Exception):
    """The lease is no longer this term's, or Redis has lost writes made under it."""


class Lease(NamedTuple):
    """The lease as one read found it."""

    holder: str
    """Empty if it is free."""
    writes: int
    redis_is_empty: bool


@dataclass
class StoredCluster:
    """All that Redis holds of the cluster, apart from the game's data."""

    generation: str
    reclaiming: bool
    """Whether joins wait for the servers to write their avatars back."""
    readmitting: bool
    """Whether Redis was empty, so that running servers may be unknown to it."""
    fields: dict[str, bytes]
    history: list[bytes] = field(default_factory=list)
    policies: dict[str, bytes] = field(default_factory=dict)


class ClusterStore:
    """One balancer's access to the lease and to the cluster's keys."""

    def __init__(self, redis: Redis) -> None:
        self.redis = redis
        self.lease = ""
        """The last one that this balancer claimed."""
        self.lost_writes = False
        """Set when a claim finds writes missing. Cleared by whoever has made up for them."""
        self.highest_epoch = 0
        """The highest that this balancer has ever seen stored."""
        self._known_writes = self._last_read_writes = 0

    async def read_lease(self) -> Lease:
        holder, writes, epoch, has_data = await self._run(_READ_LEASE)
        # A count that rises shows a working leader, which has dealt with any loss itself.
        if writes > self._last_read_writes and holder.decode() != self.lease:
            self._known_writes = writes
        self._last_read_writes = writes
        self.highest_epoch = max(self.highest_epoch, epoch)
        return Lease(holder.decode(), writes, not has_data)

    async def claim(self, lease: str, seen: Lease) -> bool:
        """Takes the lease, unless it has been written under since it was `seen`."""
        self.lost_writes |= seen.writes < self._known_writes
        writes = max(seen.writes, self._known_writes) + 1
        if not await self._run(_CLAIM, seen.holder, seen.writes, lease, writes):
            return False
        self.lease = lease
        self._known_writes = self._last_read_writes = writes
        return True

    async def announce(self, address: str) -> list[str]:
        """Says that this balancer runs. Returns the addresses of all that said so lately."""
        found = await self.redis.register_script(_ANNOUNCE)([keys.BALANCERS], [address])
        return sorted(address.decode() for address in found)

    async def read(self) -> StoredCluster | None:
        """All that is stored of the cluster, or None if Redis is empty."""
        async with self.redis.pipeline() as reads:
            reads.get(keys.GENERATION)
            reads.get(keys.RECLAIMING)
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
        return StoredCluster(
            generation.decode(),
            reclaiming is not None,
            int(reclaiming or 0) == _AFTER_EMPTY_REDIS,
            _with_text_keys(fields),
            history,
            _with_text_keys(policies),
        )

    async def create(self, generation: str, fields: Fields) -> None:
        """Begins a generation in an empty Redis. Joins wait until `end_reclaim`."""
        await self._write(_CREATE, generation, "format", keys.FORMAT, *_flatten(fields))

    async def end_reclaim(self) -> None:
        await self._write(_END_RECLAIM)

    async def renew(self) -> None:
        await self._write("")

    async def release(self) -> None:
        await self._write(_RELEASE)

    async def commit(
        self, replaces: int, epoch: int, generation: str, plan: bytes, live: Sequence[int]
    ) -> None:
        """Stores a plan, and in the same step fences every incarnation that is not `live`.

        If the generation is new, joins then wait until `end_reclaim`.
        """
        await self._write(_COMMIT, replaces, epoch, generation, plan, *live)
        self.highest_epoch = max(self.highest_epoch, epoch)

    async def add_history(self, entry: str, fields: Fields) -> None:
        """Stores an entry of the history, and sets the cluster's `fields` in the same step."""
        await self._write(_ADD_HISTORY, entry, *_flatten(fields))

    async def set_fields(self, fields: Fields) -> None:
        await self._write(_SET_FIELDS, *_flatten(fields))

    async def set_policy(self, name: str, content: bytes) -> None:
        await self._write(_SET_POLICY, name, content)

    async def drop_policy(self, name: str) -> None:
        await self._write(_DROP_POLICY, name)

    async def _write(self, script: str, *arguments: bytes | str | int) -> None:
        guarded = _AS_LEADER + script + _COUNT_WRITE
        writes = self.lease and await self._run(guarded, self.lease, self._known_writes, *arguments)
        if not writes:
            raise DeposedError("another balancer has the lease, or Redis has lost data")
        self._known_writes = self._last_read_writes = max(self._known_writes, writes)

    async def _run(self, script: str, *arguments: bytes | str | int) -> Any:
        return await self.redis.register_script(_PRELUDE + script)(list(_KEYS.values()), arguments)


def _with_text_keys(fields: Mapping[bytes, bytes]) -> dict[str, bytes]:
    return {name.decode(): value for name, value in fields.items()}


def _flatten(fields: Fields) -> list[bytes | str]:
    return [item for pair in fields.items() for item in pair]
