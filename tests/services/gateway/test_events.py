import random

import numpy as np
import pytest

from tests.services.gateway.games import Arena, Blinked, Said
from tests.services.gateway.stand_ins import Client, World
from zonemesh.game.channels import channel_keys
from zonemesh.services.protocol.views import Audience
from zonemesh.world.grid import World as Grid

ORC = 5


@pytest.fixture
def world():
    world = World(Arena(Grid()))
    world.add(1, ORC, 1, 1, b"orc", (1, 2, 3), *range(9))
    return world


def say(world, number, audience=Audience.VIEW, target=None, source=ORC, server=1, text=""):
    targets = None if target is None else np.array([target], np.uint64)
    rows = np.array([(number, text.encode())], Said.dtype)
    world.server(server).emit(0, audience, np.array([source], np.uint32), targets, rows)


def numbers(client):
    return [event.fields["number"] for event in client.events]


def test_an_event_reaches_its_audience_on_any_server_and_nobody_else(world):
    near, far, member = (world.join(Client((x, 1))) for x in (2, 200, 400))
    world.tick()
    world.row(member.avatar)["party"] = 7
    world.hand_over(near.avatar, 2)
    world.tick()
    say(world, 1, text="<b>grüß</b>")
    say(world, 2, Audience.PLAYER, far.avatar, server=2)
    say(world, 3, Audience.CHANNEL, channel_keys(np.array([7]))[0])
    say(world, 4, source=far.avatar)
    say(world, 5, Audience.CHANNEL, 0)
    world.tick()
    assert near.events == [("said", ORC, {"number": 1, "text": "<b>grüß</b>"})]
    assert (sorted(numbers(far)), numbers(member)) == ([2, 4], [3])


def test_an_event_may_have_no_fields(world):
    client = world.join()
    world.tick()
    world.server(1).emit(1, Audience.VIEW, np.array([ORC]), None, np.zeros(1, Blinked.dtype))
    world.tick()
    assert client.events == [("blinked", ORC, {})]


def test_the_last_event_of_a_removed_entity_arrives_but_none_of_a_hidden_one(world):
    client, rogue = world.join(), world.join()
    world.row(rogue.player.avatar)["sneaks"] = world.row(rogue.player.avatar)["party"] = 1
    world.tick()
    say(world, 1)
    say(world, 2, source=rogue.avatar)
    world.remove(ORC)
    world.tick()
    assert (numbers(client), numbers(rogue)) == ([1], [1, 2])


def test_an_event_emitted_at_a_login_follows_the_first_view(world):
    client = world.join()
    world.records[client.player.avatar].server = 0
    say(world, 1, Audience.PLAYER, client.player.avatar)
    world.tick(2)
    assert not client.messages
    world.records[client.player.avatar].server = 1
    world.tick()
    assert [message[0] for message in client.messages] == [5, 6, 7]


@pytest.mark.parametrize("seed", range(5))
def test_events_come_once_and_in_order_through_handoffs_lost_batches_and_full_sockets(world, seed):
    rng, clients = random.Random(seed), [world.join() for _ in range(3)]
    for server in (1, 2, 3):
        world.server(server)
    world.tick()
    queues = {1: [], 2: [], 3: []}
    for number in range(100):
        for client in clients:
            world.gateway.set_blocked(client.player, rng.random() < 0.3)
            if rng.random() < 0.3:
                world.hand_over(client.avatar, rng.randint(1, 3))
        say(world, number, server=rng.randint(1, 3))
        for batch in world.batches():
            queues[batch.server] += [batch] * rng.choice([0, 1, 1, 2] if number % 4 else [1])
        for queue in rng.sample(list(queues.values()), 3):
            if rng.random() < 0.5 or number % 4 == 0:
                rng.shuffle(queue)
                while queue:
                    world.deliver(queue.pop())
        world.tick_gateway(acknowledge=rng.random() < 0.7)
    world.tick(2)
    assert all(numbers(client) == list(range(100)) for client in clients)


def test_a_dead_server_holds_up_the_events_of_others_for_a_second_at_most(world):
    client = world.join()
    world.server(2)
    world.tick()
    del world.servers[2]
    say(world, 1)
    world.tick(11)
    say(world, 2)
    world.tick()
    assert numbers(client) == [1, 2]
