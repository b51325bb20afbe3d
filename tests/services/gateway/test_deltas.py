import math
import random

import numpy as np
import pytest

from tests import whole_views
from tests.services.gateway.games import Arena, Monster
from tests.services.gateway.stand_ins import Client, World
from zonemesh.game.walkers import Walkers
from zonemesh.services.protocol.stubs.mesh_pb2 import FrameBatch
from zonemesh.world.grid import World as Grid


class Exact(Arena):
    precision = None


class Wide(Exact):
    state = np.dtype([("x", "f8"), ("y", "f8"), *Arena.state.descr[2:]])


def whole_view(world, avatar):
    """By id: x, y and the fields that this avatar's player should hold."""
    me = world.row(avatar)
    view = {avatar: (me["x"], me["y"], {"gold": me["gold"], "health": me["health"]})}
    for kind, rows in enumerate(world.seen):
        for row in rows:
            near = math.dist(row.item()[1:3], me.item()[1:3]) <= Grid.view_radius
            hidden = not kind and row["sneaks"] and row["party"] != me["party"]
            if near and not hidden and row["id"] != avatar:
                fields = {name: row[name].tolist() for name in (Monster if kind else Arena).visible}
                if kind:
                    fields["name"] = fields["name"].decode()
                view[int(row["id"])] = row["x"], row["y"], fields
    return view


def assert_holds(client, view, precision):
    held = {**client.entities, client.me.id: client.me}
    assert held.keys() == view.keys()
    for entity, (x, y, fields) in view.items():
        assert abs(held[entity].x - float(x)) <= (precision or 0) / 2 * 1.0001
        assert abs(held[entity].y - float(y)) <= (precision or 0) / 2 * 1.0001
        assert held[entity].fields == fields


def stir(world, rng):
    for rows in world.seen:
        for row in rows:
            if rng.random() < 0.4:
                reach = rng.choice([0.01, 1, 1, 80])
                row["x"] = (row["x"] + rng.uniform(-reach, reach)) % 80
                row["y"] = (row["y"] + rng.uniform(-reach, reach)) % 80 - 40
            if rng.random() < 0.2:
                name = rng.choice(rows.dtype.names[3:])
                row[name] = rng.choice([0, 1, 100]) if name != "name" else "é".encode() * 3
    if rng.random() < 0.5 and len(world.seen[1]):
        world.remove(rng.choice(world.seen[1]["id"]))
    for _ in range(rng.choice([0, 0, 0, 1, 1, 15])):
        place = rng.uniform(0, 80), rng.uniform(-40, 40)
        world.add(1, rng.randrange(1, 1 << 24), *place, b"orc", (1, 2, 3), *range(9))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("game", [Arena, Exact, Wide])
def test_a_client_holds_the_whole_view_through_losses_full_sockets_and_handoffs(game, seed):
    rng, world = random.Random(seed), World(game(Grid()), view_limit=1000)
    clients = [world.join() for _ in range(6)]
    world.tick()
    late, views, checks = [], {}, 0
    for _ in range(40):
        stir(world, rng)
        for client in clients:
            world.gateway.set_blocked(client.player, rng.random() < 0.2)
            if rng.random() < 0.1:
                world.hand_over(client.avatar, rng.randint(1, 3))
        if rng.random() < 0.1:
            world.gateway.close(clients.pop(0).player)
            world.tick_gateway()
            clients.append(world.join())
            world.tick()
            views[world.clock] = {c.avatar: whole_view(world, c.avatar) for c in clients}
        world.tick_gateway()
        batches = world.batches()
        views[world.clock] = {client.avatar: whole_view(world, client.avatar) for client in clients}
        late += batches
        rng.shuffle(late)
        for batch in [batch for batch in late if rng.random() < 0.7]:
            before = [len(client.messages) for client in clients]
            world.deliver(batch)
            for client, count in zip(clients, before, strict=True):
                if len(client.messages) > count:
                    assert_holds(client, views[client.frame.tick][client.avatar], game.precision)
                    checks += 1
        late = [batch for batch in late if rng.random() < 0.4]
    for client in clients:
        world.gateway.set_blocked(client.player, False)
    world.tick()
    for client in clients:
        assert_holds(client, whole_view(world, client.avatar), game.precision)
    assert checks > 60


def test_a_player_to_whom_nothing_happens_gets_only_a_sign_of_life_each_second():
    world = World(Walkers(Grid()))
    client, _ = world.join(), world.join()
    world.tick()
    client.messages.clear()
    world.tick(30)
    assert client.messages == [b"\x06\0\0"] * 3


def test_a_step_and_an_applied_input_take_the_bytes_that_the_docs_show():
    world = World(Walkers(Grid()))
    client, other = world.join(), world.join()
    world.tick()
    world.row(other.avatar)["x"] += 8 / 32
    world.row(other.avatar)["y"] -= 2 / 32
    world.records[client.avatar].applied = 7
    world.tick()
    assert client.messages[-1].hex(" ") == "06 02 06 07 07 04 10 03"


def test_a_delta_may_be_longer_than_65535_bytes():
    world = World(Arena(Grid()), view_limit=5000)
    client = world.join()
    world.seen[1] = np.zeros(3000, world.seen[1].dtype)
    world.seen[1]["id"] = np.arange(3000) + 1
    world.tick()
    assert len(client.messages[-1]) > 65535 and len(client.entities) == 3000


def test_a_released_client_gets_whole_views_of_avatars_only():
    class Released(Client):
        def join(self, login):
            return whole_views.encode_join(x=2, y=3)

        def receive(self, message):
            pass

    world = World(Arena(Grid()))
    released, other = world.join(Released()), world.join()
    world.add(1, 5, 1, 1, b"orc", (1, 2, 3), *range(9))
    world.tick(2)
    welcome, _, frame = map(whole_views.decode, released.messages)
    assert (welcome.own_size, welcome.visible_size, frame.in_view) == (20, 12, 1)
    assert np.frombuffer(frame.body, "<f4", 2).tolist() == [2, 3]
    assert frame.body[20:] == np.array((other.avatar, 1, 1, 0), "u4,f4,f4,u4").tobytes()


def test_secrets_and_hidden_entities_never_leave_the_cell_server():
    world = World(Arena(Grid()))
    watcher = world.join()
    world.add(0, 0x11223344, 1, 1, 0, 0, 0x55667788, True)
    world.add(0, 0x0A0B0C0D, 1, 1, 0, 0, 0x55667788, False)
    [batch] = world.batches()
    sent = batch.SerializeToString()
    assert bytes.fromhex("44332211") not in sent and bytes.fromhex("88776655") not in sent
    world.deliver(batch)
    assert list(watcher.entities) == [0x0A0B0C0D]


def test_all_are_hidden_while_the_game_fails_to_say_who_is(caplog):
    class Broken(Arena):
        def hidden(self, entities, watchers):
            raise KeyError

    world = World(Broken(Grid()))
    client, _ = world.join(), world.join()
    world.tick(3)
    assert client.me and not client.entities
    assert len(caplog.records) == 1


def test_a_damaged_batch_is_an_error_at_worst():
    rng, world = random.Random(0), World(Arena(Grid()))
    for _ in range(4):
        world.join()
    world.tick()
    refused = 0
    for _ in range(1500):
        stir(world, rng) if len(world.seen[1]) < 10 else None
        [batch] = world.batches()
        field = rng.choice(["views", "own", "channels", "entities", "members", "replaced"])
        data = bytearray(getattr(batch, field))
        at = rng.randrange(len(data) + 1)
        size = rng.choice([1, 4, 8])
        data[at : at + rng.choice([size, size, 0])] = rng.randbytes(size)
        setattr(batch, field, bytes(data))
        try:
            world.gateway.on_frame_batch(batch)
        except ValueError:
            refused += 1
    assert 100 < refused < 1400
    world.gateway.on_frame_batch(FrameBatch())
