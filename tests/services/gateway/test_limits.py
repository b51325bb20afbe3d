from ipaddress import ip_network

import numpy as np
import pytest

from tests import whole_views
from tests.services.gateway.games import Arena
from tests.services.gateway.stand_ins import Client, World, connect, make_gateway
from zonemesh.services.gateway.admission import AdmissionPolicy
from zonemesh.services.gateway.limits import JoinLimits
from zonemesh.services.protocol import player as protocol
from zonemesh.services.protocol.player import Refusal
from zonemesh.services.protocol.records import SET_ASIDE
from zonemesh.world.grid import World as Grid

BEHIND_PROXY = JoinLimits(
    trusted_proxies=(ip_network("10.0.0.0/24"),), unlimited=(ip_network("10.9.0.0/16"),)
)


@pytest.mark.parametrize(
    ("peer", "forwarded_for", "counted_as"),
    [
        ("127.0.0.1", [], None),
        ("::ffff:127.0.0.1", [], None),
        ("10.9.1.1", [], None),
        ("192.0.2.1", ["127.0.0.1"], "192.0.2.1"),
        ("10.0.0.1", [], "10.0.0.1"),
        ("10.0.0.1", ["127.0.0.1", "192.0.2.1:5000", "10.0.0.2"], "192.0.2.1"),
        ("10.0.0.1", ["[2001:db8::1]:443"], "2001:db8::/64"),
        ("10.0.0.1", ["nonsense"], "unknown"),
    ],
)
def test_only_a_trusted_proxy_can_name_the_address(peer, forwarded_for, counted_as):
    assert BEHIND_PROXY.player_address(peer, forwarded_for) == counted_as


def test_new_avatars_are_limited_for_each_address_and_in_all_but_resumes_are_not():
    policy = AdmissionPolicy(limits=JoinLimits(per_address=3, in_all=5))
    gateway = make_gateway(Arena(Grid()), policy=policy)

    def refusals(address, count, token=b""):
        clients = [connect(gateway, Client(token=token), address=address) for _ in range(count)]
        return [client.refusal for client in clients if client.refusal]

    assert refusals("a", 4) == [(Refusal.FULL, "over 3 new avatars a minute from this address")]
    assert refusals("b", 3) == [(Refusal.FULL, "over 5 new avatars a minute at this gateway")]
    assert refusals(None, 10) == refusals("a", 10, token=b"x" * 20) == []
    for _ in range(201):
        gateway.tick()
    assert len(refusals("a", 2)) == 1


def test_a_spawn_that_raises_refuses_only_that_join(caplog):
    world = World(Arena(Grid()))
    clients = [connect(world.gateway, Client((x, 1))) for x in (1, 13, 2, 3, 13)]
    world.create_avatars()
    world.tick()
    assert [client.me.x for client in clients if client.me] == [1, 2, 3]
    assert [client.refusal[0] for client in clients if client.refusal] == [Refusal.NO_SPAWN] * 2
    assert "an unlucky place" in caplog.text


def test_the_player_of_an_avatar_that_is_set_aside_is_told():
    world = World(Arena(Grid()))
    client = world.join()
    world.tick()
    world.hand_over(client.avatar, SET_ASIDE)
    for _ in range(9):
        world.tick_gateway()
    world.create_avatars()
    assert client.refusal[0] == Refusal.SET_ASIDE


def send_inputs(world, client, count):
    for _ in range(count):
        number = client.submit(bytes(4))
        world.gateway.receive(client.player, whole_views.encode_input(number, bytes(4)))
    world.tick_gateway()


def test_inputs_that_queued_during_a_stall_are_no_burst_but_a_flood_after_it_is():
    world = World(Arena(Grid()))
    client = world.join()
    world.tick()
    world.gateway.allow_for_stall(20)
    send_inputs(world, client, 20 * 60)
    for _ in range(100):
        send_inputs(world, client, 6)
    assert client.refusal is None
    send_inputs(world, client, 310)
    assert client.refusal[0] == Refusal.TOO_FAST


def test_the_input_limit_leaves_room_for_two_inputs_a_tick():
    class Fast(Arena):
        tick_rate = 60

    world = World(Fast(Grid()))
    client = world.join()
    world.tick()
    for _ in range(800):
        send_inputs(world, client, 2)
    assert client.refusal is None and client.game["input_rate"] == 120


def test_a_long_absence_of_redis_is_named_as_the_reason():
    world = World(Arena(Grid()))
    client = world.join()
    world.tick()
    world.gateway.allow_for_stall(1000)
    messages = np.zeros(protocol.MAX_KEPT_INPUTS + 1, world.gateway.message)
    messages["kind"], messages["number"] = protocol.INPUT, np.arange(len(messages)) + 1
    slots = np.full(len(messages), client.player.slot)
    world.gateway.receive_many(slots[:-1], messages[:-1])
    assert client.refusal is None
    world.gateway.receive_many(slots[-1:], messages[-1:])
    assert client.refusal[0] == Refusal.RESUME and "Redis" in client.refusal[1]
