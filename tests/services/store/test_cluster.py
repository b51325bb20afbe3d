import asyncio

import pytest

from zonemesh.errors import InputError
from zonemesh.services.store import keys
from zonemesh.services.store.cluster import ClusterStore, DeposedError
from zonemesh.services.store.connection import connect


@pytest.fixture
def with_stores(redis_settings):
    """Runs a scenario with a leader's store on a founded cluster, and a standby's."""

    async def run(scenario):
        async with connect(redis_settings.redis, redis_settings.secret, timeout=60) as redis:
            leader, standby = ClusterStore(redis), ClusterStore(redis)
            assert await standby.claim("standby", even_if_empty=False) is None
            await leader.claim("first term", even_if_empty=True)
            await redis.persist(keys.LEASE)
            await leader.found("generation", {})
            await leader.commit(0, 1, b"plan", [11, 12])
            await scenario(redis, leader, standby)

    return lambda scenario: asyncio.run(run(scenario))


def test_commit_fences_whoever_it_leaves_out_and_cannot_land_twice(with_stores):
    async def scenario(redis, leader, _):
        await leader.commit(1, 2, b"next", [12])
        with pytest.raises(DeposedError):
            await leader.commit(0, 1, b"plan", [11, 12])
        assert await redis.smembers(keys.LIVE) == {b"12"}

    with_stores(scenario)


def test_deposed_leader_can_write_nothing(with_stores):
    async def scenario(redis, leader, standby):
        assert await standby.claim("standby", even_if_empty=True) == "first term"
        await redis.delete(keys.LEASE)
        assert await standby.claim("standby", even_if_empty=False) == "standby"
        before = await leader.read()
        for write in (
            leader.renew(),
            leader.release(),
            leader.commit(1, 2, b"late", []),
            leader.set_fields({"strategy": "late"}),
            leader.reclaimed(),
        ):
            with pytest.raises(DeposedError):
                await write
        assert await leader.read() == before

    with_stores(scenario)


def test_data_of_a_later_format_is_refused(with_stores):
    async def scenario(redis, leader, _):
        await redis.hset(keys.CLUSTER, "format", keys.FORMAT + 1)
        with pytest.raises(InputError, match="upgrade Zonemesh"):
            await leader.read()

    with_stores(scenario)
