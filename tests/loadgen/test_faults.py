"""Real processes fail under real players, who check every frame."""

import asyncio
import functools
import shutil
import signal
from contextlib import asynccontextmanager

import numpy as np

from zonemesh.game import walkers_codec as codec
from zonemesh.loadgen.api import Unavailable
from zonemesh.loadgen.chaos.checks import wait_until_passes
from zonemesh.loadgen.chaos.walker_witnesses import WalkerWitnesses
from zonemesh.loadgen.player import Player
from zonemesh.loadgen.walker import WalkerSession
from zonemesh.services.protocol.player import Refusal
from zonemesh.services.runtime import event_loop
from zonemesh.services.runtime.tasks import cancel_and_wait


def in_a_loop(test):
    return functools.wraps(test)(lambda **fixtures: event_loop.run(test(**fixtures)))


async def until(condition):
    await wait_until_passes(lambda: None if condition() else "the condition is still false")


@asynccontextmanager
async def playing(*players):
    tasks = [asyncio.create_task(player.play()) for player in players]
    try:
        yield
    finally:
        await cancel_and_wait(*tasks)
    assert [violation for player in players for violation in player.violations] == []


@asynccontextmanager
async def witnessed(cluster, api, disconnects=False):
    """Players walk and give throughout. Afterwards no input, coin or avatar may be wrong."""
    async with WalkerWitnesses(cluster.setup.world, cluster.gateway_urls, 20) as crowd:
        await crowd.catch_up()
        yield crowd
        await crowd.audit(api)
        assert crowd.take_violations() == []
        assert disconnects or not any(witness.endings for witness in crowd.steady)


async def all_play_on(crowd):
    marks = {witness.session: witness.session.submitted + 3 for witness in crowd.steady}
    await until(lambda: all(session.frame.applied >= mark for session, mark in marks.items()))


async def restart(cluster, name):
    cluster[name].start()
    await asyncio.to_thread(cluster.wait_ready)


async def until_owned(api, avatars):
    def problem():
        try:
            owned = sorted(api.positions()[0].tolist())
        except Unavailable as error:
            return str(error)
        return None if owned == sorted(avatars) else f"{len(owned)} owned, not {len(avatars)}"

    await wait_until_passes(lambda: asyncio.to_thread(problem))


@in_a_loop
async def test_a_coin_given_across_a_border_arrives_once(cluster, api):
    world, owners = cluster.setup.world, np.array(api.get("plan")["owners"])
    cell, side = np.argwhere((world.sides >= 0) & (owners[world.sides] != owners[:, None]))[0]
    here, there = world.centres[cell], world.centres[world.sides[cell, side]]
    spots = here + (there - here) * 0.2, here + (there - here) * 0.8
    giver, taker = (Player(WalkerSession(tuple(spot)), cluster.gateway_urls) for spot in spots)
    async with playing(giver, taker):
        await until(lambda: giver.session.entities)
        await until(lambda: taker.session.frame)
        for _ in range(3):
            giver.send_bytes(codec.give(taker.session.avatar))
        giver.hang_up()
        await until(lambda: taker.session.own.coins >= 103 and giver.session.durable == 3)
        last = taker.send_bytes(codec.steer(0, 0))
        await until(lambda: taker.session.durable == last)
        assert (giver.session.own.coins, taker.session.own.coins) == (97, 103)


@in_a_loop
async def test_a_second_login_replaces_the_first(cluster, api):
    first = Player(WalkerSession(), cluster.gateway_urls[:1])
    async with playing(first):
        await until(lambda: first.session.frame)
        first.send_bytes(codec.steer(0, 0))
        await until(lambda: first.session.durable == 1)
        second = Player(WalkerSession(token=first.session.token), cluster.gateway_urls[1:])
        async with playing(second):
            await until(lambda: first.endings and second.session.frame)
            assert first.endings == [Refusal.REPLACED]
            assert second.send_bytes(codec.steer(1, 0)) == 2
            await until(lambda: second.session.durable == 2)
            await until_owned(api, [first.session.avatar])


@in_a_loop
async def test_of_one_player_joining_at_two_gateways_at_once_one_stays(cluster, api):
    earlier = [Player(WalkerSession(), cluster.gateway_urls) for _ in range(20)]
    async with playing(*earlier):
        await until(lambda: all(player.session.frame for player in earlier))
    pairs = [
        [Player(WalkerSession(token=player.session.token), [url]) for url in cluster.gateway_urls]
        for player in earlier
    ]
    async with playing(*(player for pair in pairs for player in pair)):
        await until(lambda: all(Refusal.REPLACED in a.endings + b.endings for a, b in pairs))
        stayers = [b if Refusal.REPLACED in a.endings else a for a, b in pairs]
        await until(lambda: all(player.session.frame for player in stayers))
        for player in stayers:
            player.send_bytes(codec.steer(0, 0))
        await until(lambda: all(player.session.durable == 1 for player in stayers))
        await until_owned(api, [player.session.avatar for player in earlier])


@in_a_loop
async def test_a_thousand_players_join_at_once_and_leave_at_once(cluster, api):
    players = [Player(WalkerSession(), cluster.gateway_urls[n % 2 :]) for n in range(1000)]
    async with playing(*players):
        await until(lambda: all(player.session.frame for player in players))
        assert not any(player.endings for player in players)
        await until_owned(api, {player.session.avatar for player in players})
    assert len({player.session.avatar for player in players}) == 1000
    await until_owned(api, [])


@in_a_loop
async def test_inputs_that_died_with_a_gateway_are_sent_again_at_another(cluster, api):
    player = Player(WalkerSession(), cluster.gateway_urls)
    async with playing(player):
        await until(lambda: player.session.frame)
        cluster["gateway-0"].freeze()
        for speed in range(5):
            player.send_bytes(codec.steer(speed, 0))
        cluster["gateway-0"].kill()
        await until(lambda: player.session.durable == 5)
        assert player.gateway == cluster.gateway_urls[1]
        await until_owned(api, [player.session.avatar])


@in_a_loop
async def test_restarting_every_cell_server_in_turn_loses_nothing(cluster, api):
    async with witnessed(cluster, api):
        for child in cluster.of_kind("cell"):
            child.signal(signal.SIGTERM)
            await until(lambda child=child: not child.running)
            assert child.wait() == 0
            await restart(cluster, child.name)


@in_a_loop
async def test_a_server_that_restarts_at_its_address_in_mid_move_loses_nothing(cluster, api):
    async with witnessed(cluster, api):
        await asyncio.to_thread(api.call, "POST", "servers/cell-0/drain")
        cluster["cell-1"].kill()
        await restart(cluster, "cell-1")
        await asyncio.to_thread(api.call, "DELETE", "servers/cell-0/drain")


@in_a_loop
async def test_without_a_balancer_players_play_on_and_cross_borders(cluster, api):
    # An earlier crowd can have left one region so large that its margin covers the world.
    api.call("PUT", "strategy", {"name": "static", "settings": {"margin": 1}})
    api.call("POST", "rebalance", {"afresh": True})
    async with witnessed(cluster, api) as crowd:
        cluster["balancer-0"].kill()
        await all_play_on(crowd)
        versions = {witness.session: witness.session.frame.version for witness in crowd.steady}
        await until(lambda: any(s.frame.version > before for s, before in versions.items()))
        await restart(cluster, "balancer-0")
    api.call("PUT", "strategy", {"name": "anneal"})


@in_a_loop
async def test_without_redis_players_play_on_and_a_join_waits(cluster, api):
    newcomer = Player(WalkerSession(), cluster.gateway_urls)
    async with witnessed(cluster, api) as crowd:
        cluster["redis"].kill()
        async with playing(newcomer):
            await all_play_on(crowd)
            assert newcomer.session.avatar is None
            await restart(cluster, "redis")
            await until(lambda: newcomer.session.frame)


@in_a_loop
async def test_when_redis_comes_back_empty_nobody_is_lost_or_doubled(cluster, api):
    async with witnessed(cluster, api, disconnects=True) as crowd:
        # Absent players' state and gifts on their way go with Redis, so let there be none.
        crowd.idle = True
        await crowd.audit(api)
        epoch = api.get("status")["epoch"]
        cluster["redis"].kill()
        shutil.rmtree(cluster.data / "redis" / "appendonlydir")
        await restart(cluster, "redis")
        await crowd.catch_up()
        crowd.idle = False
        await crowd.catch_up()
        assert api.get("status")["epoch"] > epoch


@in_a_loop
async def test_when_redis_loses_its_last_writes_play_goes_on_and_nobody_is_doubled(
    cluster, api, tmp_path
):
    log = cluster.data / "redis" / "appendonlydir"
    async with WalkerWitnesses(cluster.setup.world, cluster.gateway_urls, 20) as crowd:
        await crowd.catch_up()
        shutil.copytree(log, tmp_path / "lagging replica")
        versions = {witness.session: witness.session.frame.version for witness in crowd.steady}
        newcomer = Player(WalkerSession(), cluster.gateway_urls)
        async with playing(newcomer):
            await until(lambda: any(s.frame.version > before for s, before in versions.items()))
            await until(lambda: newcomer.session.frame)
            cluster["redis"].kill()
            shutil.copytree(tmp_path / "lagging replica", log, dirs_exist_ok=True)
            await restart(cluster, "redis")
            await crowd.catch_up()
            last = newcomer.send_bytes(codec.steer(0, 0))
            await until(lambda: newcomer.session.durable == last)
            await until_owned(api, [player.session.avatar for player in (newcomer, *crowd.all)])
        assert not any(witness.violations for witness in crowd.steady)


@in_a_loop
async def test_killing_and_starting_the_whole_cluster_keeps_every_avatar(cluster, api):
    async with witnessed(cluster, api, disconnects=True):
        for child in cluster.children.values():
            child.kill()
        for child in cluster.children.values():
            child.start()
        await asyncio.to_thread(cluster.wait_ready)
