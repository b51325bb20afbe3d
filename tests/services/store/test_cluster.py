import asyncio

import pytest

from zonemesh.errors import InputError
from zonemesh.services.store import keys
from zonemesh.services.store.cluster import WRITES, ClusterStore, DeposedError
from zonemesh.services.store.connection import connect


@pytest.fixture
def with_stores(redis_settings):
    """Runs a scenario with a leader's store on a new cluster, and a standby's."""

    async def run(scenario):
        async with connect(redis_settings.redis, redis_settings.secret, timeout=60) as redis:
            leader, standby = ClusterStore(redis), ClusterStore(redis)
            await leader.claim("first term", await leader.read_lease())
            await leader.create("generation", {})
            await leader.commit(0, 1, "generation", b"plan", [11, 12])
            await scenario(redis, leader, standby)

    return lambda scenario: asyncio.run(run(scenario))


def test_commit_fences_whoever_it_leaves_out_and_cannot_land_twice(with_stores):
    async def scenario(redis, leader, _):
        await leader.commit(1, 2, "generation", b"next", [12])
        with pytest.raises(DeposedError):
            await leader.commit(0, 1, "generation", b"plan", [11, 12])
        assert await redis.smembers(keys.LIVE) == {b"12"}

    with_stores(scenario)


def test_deposed_leader_can_write_nothing(with_stores):
    async def scenario(redis, leader, standby):
        assert await standby.claim("standby", await standby.read_lease())
        before = await leader.read()
        for write in (
            leader.renew(),
            leader.release(),
            leader.commit(1, 2, "generation", b"late", []),
            leader.set_fields({"strategy": "late"}),
            leader.end_reclaim(),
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


def test_lease_never_expires_in_redis_and_cannot_be_taken_once_renewed(with_stores):
    async def scenario(redis, leader, standby):
        seen = await standby.read_lease()
        await leader.renew()
        assert not await standby.claim("standby", seen)
        assert await redis.ttl(keys.LEASE) == -1

    with_stores(scenario)


@pytest.mark.parametrize("successor", [0, 1], ids=["leader", "standby"])
def test_lost_write_ends_the_term_and_is_known_to_whoever_leads_next(with_stores, successor):
    async def scenario(redis, *stores):
        await stores[1].read_lease()
        await redis.decr(WRITES)
        with pytest.raises(DeposedError):
            await stores[0].renew()
        store = stores[successor]
        assert await store.claim("next term", await store.read_lease())
        assert (store.lost_writes, store.highest_epoch) == (True, 1)

    with_stores(scenario)


def test_balancer_that_stops_announcing_itself_is_dropped(with_stores):
    async def scenario(redis, leader, standby):
        await standby.announce("standby")
        assert await leader.announce("leader") == ["leader", "standby"]
        assert [await leader.announce("leader") for _ in range(6)][-1] == ["leader"]

    with_stores(scenario)
