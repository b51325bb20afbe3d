import math
import struct

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests import whole_views
from tests.services.simulation.network import Weather
from tests.services.simulation.nodes import Client
from tests.whole_views import WholeViewSession
from zonemesh.game import walkers_codec as codec
from zonemesh.game.walkers import Walkers
from zonemesh.services.protocol import player as protocol
from zonemesh.services.protocol.player import Refusal
from zonemesh.world.grid import World


@pytest.mark.parametrize("gateway", [0, 1])
def test_a_second_login_replaces_the_first(cluster, gateway):
    [first] = cluster.join((5, 5))
    first.send(codec.walk_to(8, 5, 5))
    cluster.run(10)
    second = Client(cluster, (50, 5), first.session.token)
    second.connect(cluster.gateways[gateway])
    cluster.run(5)
    assert first.refusals == [Refusal.REPLACED]
    assert (second.session.avatar, second.session.own.x) == (first.session.avatar, 8)
    assert second.session.submit(codec.steer(0, 0)) == 2


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("absent", [False, True])
def test_of_two_logins_at_once_exactly_one_stays(make_cluster, seed, absent):
    cluster = make_cluster(seed)
    [first] = cluster.join((5, 5))
    first.disconnect(goodbye=absent)
    cluster.run(3)
    cluster.network.weather = Weather(0.1, 0.2, 0.3)
    twins = [Client(cluster, (5, 5), first.session.token) for _ in cluster.gateways]
    for twin, gateway in zip(twins, cluster.gateways, strict=True):
        twin.connect(gateway)
    cluster.run(15)
    cluster.network.weather = Weather()
    cluster.run(25)
    assert sorted((twin.playing, twin.refusals) for twin in twins) == [
        (False, [Refusal.REPLACED]),
        (True, []),
    ]
    assert cluster.holders(first.session.avatar) == [1]


@pytest.mark.parametrize("lost", ["player", "gateway"])
def test_an_absent_players_avatar_leaves_after_the_grace_period_and_keeps_its_state(
    make_cluster, lost
):
    cluster = make_cluster(grace=2)
    player, watcher = Client(cluster, (18, 5)), Client(cluster, (25, 5))
    player.connect(cluster.gateways[0])
    watcher.connect(cluster.gateways[1])
    cluster.run(5)
    player.send(codec.give(watcher.session.avatar))
    cluster.run(3)
    if lost == "player":
        player.disconnect()
    else:
        cluster.gateways[0].alive = False
    cluster.run(18)
    assert watcher.session.frame.in_view == 1
    cluster.run(8)
    assert watcher.session.frame.in_view == 0
    assert cluster.holders(player.session.avatar) == []
    player.connect()
    cluster.run(5)
    assert player.session.own[:3] == (18, 5, 99)
    assert watcher.session.frame.in_view == 1


def test_the_grace_period_runs_from_the_drop_through_handoffs_and_deaths(make_cluster):
    cluster = make_cluster(grace=4)
    [player] = cluster.join((5, 5))
    player.disconnect()
    for owner in (2, 3, 1):
        cluster.replan([owner, 1, 2, 2, 3, 3])
        cluster.run(10)
        assert cluster.holders(player.session.avatar) == [owner]
    cluster.cells[1].alive = False
    cluster.fence(1)
    cluster.run(8)
    assert cluster.holders(player.session.avatar) == [4]
    cluster.run(12)
    assert cluster.holders(player.session.avatar) == []


def test_a_goodbye_needs_no_grace_period_and_its_last_input_counts(cluster):
    player, friend = cluster.join((5, 5), (6, 5))
    player.send(codec.give(friend.session.avatar))
    cluster.network.run(5)
    player.disconnect(goodbye=True)
    cluster.run(3)
    assert cluster.holders(player.session.avatar) == []
    assert friend.session.own.coins == 101


def test_a_gift_waits_for_a_receiver_who_has_just_left(cluster):
    giver, leaver = cluster.join((18, 5), (25, 5))
    cluster.run(2)
    leaver.disconnect(goodbye=True)
    giver.send(codec.give(leaver.session.avatar))
    cluster.run(20)
    leaver.connect()
    cluster.run(5)
    assert (giver.session.own.coins, leaver.session.own.coins) == (99, 101)


def test_knowing_an_avatars_id_is_not_enough_to_steer_it(cluster):
    [player] = cluster.join((5, 5))
    guesser = Client(cluster, (5, 5), player.session.token[:4] + bytes(16))
    guesser.connect(player.wire.node)
    cluster.run(5)
    assert (guesser.refusals, player.refusals) == ([Refusal.UNKNOWN_TOKEN], [])
    assert player.session.token[4:] not in cluster.records()[player.session.avatar].tobytes()


def test_a_join_waits_for_redis(cluster):
    cluster.store.up = False
    player = Client(cluster, (5, 5))
    player.connect()
    cluster.run(30)
    assert not (player.playing or player.refusals)
    cluster.store.up = True
    cluster.run_until(lambda: player.playing, ticks=10)
    assert len(cluster.records()) == 1


def test_a_thousand_players_join_in_a_second_and_leave_in_one(make_cluster):
    cluster = make_cluster(max_players=1000, view_limit=5)
    players = [Client(cluster, (n * 0.06, 5)) for n in range(1000)]
    for player in players:
        player.connect()
    cluster.run(4)
    assert all(player.playing for player in players)
    for player in players:
        player.disconnect(goodbye=True)
    cluster.run(4)
    assert all(cell.server.idle for cell in cluster.cells.values())
    assert not any(node.gateway.players for node in cluster.gateways)


def test_a_flood_of_inputs_is_refused_but_the_stated_rate_is_not(cluster):
    steady, flooder = cluster.join((5, 5), (6, 5))
    for number in range(2 * protocol.input_limits(10)[1]):
        flooder.wire.to_gateway(whole_views.encode_input(number + 1, codec.steer(0, 0)))
    for _ in range(100):
        for _ in range(5):
            steady.send(codec.steer(0, 0))
        cluster.run(1)
    assert (steady.refusals, flooder.refusals) == ([], [Refusal.TOO_FAST])
    assert steady.session.frame.applied >= 490


def test_a_repeated_input_is_ignored_and_a_skipped_number_is_refused(cluster):
    [player] = cluster.join((5, 5))
    player.send(codec.walk_to(6, 5, 5))
    player.wire.to_gateway(whole_views.encode_input(1, codec.walk_to(0, 0, 5)))
    cluster.run(10)
    assert (player.session.own.x, player.refusals) == (6, [])
    player.wire.to_gateway(whole_views.encode_input(3, codec.steer(0, 0)))
    cluster.run(1)
    assert player.refusals == [Refusal.OUT_OF_ORDER]


def test_an_input_that_breaks_the_game_is_skipped_and_spoils_no_other(make_cluster, caplog):
    class Brittle(Walkers):
        def apply(self, states, inputs, scene):
            super().apply(states, inputs, scene)
            assert 13 not in inputs["x"]

    cluster = make_cluster(game=Brittle)
    players = cluster.join((5, 5), (5, 5), (5, 5), session=WholeViewSession)
    for player, x in zip(players, (7, 13, 3), strict=True):
        player.send(codec.walk_to(x, 5, 5))
    cluster.run(20)
    assert [whole_views.own(player.session.frame).x for player in players] == [7, 5, 3]
    assert [player.session.durable for player in players] == [1, 1, 1]
    assert "the game failed" in caplog.text


FLOATS = st.floats(width=32)
BODIES = st.binary(min_size=20, max_size=20) | st.builds(
    struct.Struct("<IfffI").pack, st.integers(0, 4), FLOATS, FLOATS, FLOATS, st.integers(0, 9)
)
MESSAGES = (
    st.binary(max_size=40)
    | st.builds(whole_views.encode_input, st.integers(0, 3), BODIES)
    | st.builds(whole_views.encode_join, st.just(b"") | st.binary(max_size=21), FLOATS, FLOATS)
)
FUZZ = settings(
    max_examples=150, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)


def test_no_bytes_from_one_player_disturb_another(cluster):
    [bystander] = cluster.join((20, 5))

    @FUZZ
    @given(st.lists(MESSAGES, max_size=4), st.booleans())
    def fuzz(messages, join_first):
        fuzzer = Client(cluster, (20, 5))
        fuzzer.receive = lambda message: None
        fuzzer.connect()
        if not join_first:
            fuzzer.disconnect()
            fuzzer.session.join = lambda: messages[0] if messages else b""
            fuzzer.connect()
        cluster.run(2)
        for message in messages:
            if fuzzer.wire:
                fuzzer.wire.to_gateway(message)
        cluster.run(1)
        fuzzer.disconnect(goodbye=True)
        assert all(
            0 <= x <= 60 and 0 <= y <= 10 for _, x, y in whole_views.others(bystander.session.frame)
        )

    fuzz()
    assert len(bystander.frames) == max(bystander.frames) - min(bystander.frames) + 1


def test_no_input_outruns_the_speed_limit_or_leaves_the_world(cluster):
    [player] = cluster.join((30, 5), session=WholeViewSession)

    @FUZZ
    @given(st.lists(BODIES, min_size=1, max_size=5))
    def fuzz(bodies):
        before = whole_views.own(player.session.frame)
        for body in bodies:
            player.send(body)
        cluster.run(1)
        after = whole_views.own(player.session.frame)
        assert math.dist(before[:2], after[:2]) <= 0.5001
        assert 0 <= after.x <= 60 and 0 <= after.y <= 10

    fuzz()
    cluster.run(15)
    assert player.session.durable == player.session.submitted


@pytest.mark.parametrize("origin", [(500_000, 5_000_000), (-3e7, 3e7)])
@pytest.mark.parametrize("velocity", [(0, 1.4), (0.1, 0), (1, 1)])
def test_speeds_hold_far_from_zero_and_across_a_border(make_cluster, origin, velocity):
    cluster = make_cluster(world=World(2, 2, 20, 15, origin), owners=(1, 2, 3, 3))
    [player] = cluster.join((origin[0] + 20, origin[1] + 10))
    player.send(codec.steer(*velocity))
    cluster.run(2)

    def place():
        [owner] = cluster.holders(player.session.avatar)
        return cluster.cells[owner].server.describe(player.session.avatar)[1][["x", "y"]].item()

    start = place()
    cluster.run(100)
    assert np.subtract(place(), start) / 10 == pytest.approx(velocity, rel=0.01, abs=1e-3)
    cluster.network.run(10)
    assert player.session.own[:2] == tuple(np.float32(place()))
