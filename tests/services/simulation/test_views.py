import math

import numpy as np
import pytest

from tests import whole_views
from zonemesh.game import walkers_codec as codec
from zonemesh.world.grid import World


def assert_views_are_a_single_servers(clients, radius, ticks):
    """Every frame comes, and shows the others as they stood at most two ticks before."""
    across = 0
    for tick in ticks:
        trails = {
            client.session.avatar: [
                whole_views.own(client.frames[tick - late])[:2] for late in range(3)
            ]
            for client in clients
        }
        for client in clients:
            here = trails[client.session.avatar][0]
            shown = {avatar: (x, y) for avatar, x, y in whole_views.others(client.frames[tick])}
            assert len(shown) == client.frames[tick].in_view
            assert client.session.avatar not in shown
            for avatar, trail in trails.items():
                if avatar in shown:
                    assert shown[avatar] in trail
                    assert math.dist(shown[avatar], here) <= radius
                    across += shown[avatar] != trail[0]
                elif avatar != client.session.avatar:
                    assert max(math.dist(xy, here) for xy in trail) > radius
    assert across, "nobody was seen across a border"


def roam(cluster, clients, ticks, each_tick=lambda tick: None):
    """Gives the ticks that were played."""
    rng, size = cluster.network.rng, cluster.game.world.size
    cluster.run(4)
    first = cluster.network.now // 100
    for tick in range(ticks):
        for client in rng.sample(clients, 2):
            client.send(codec.walk_to(rng.uniform(0, size[0]), rng.uniform(0, size[1]), 1e9))
        each_tick(tick)
        cluster.run(1)
    return range(first, first + ticks)


def quarters(make_cluster, seed, cell_size, radius, margin=0.0):
    world = World(6, 6, cell_size, radius)
    owners = [1 + (cell % 6 >= 3) + 2 * (cell >= 18) for cell in range(36)]
    cluster = make_cluster(seed, world=world, owners=owners, margin=margin)
    spawns = np.random.default_rng(seed).uniform(0.2, 0.8, (24, 2)) * world.size
    return cluster, cluster.join(*spawns.tolist())


@pytest.mark.parametrize("margin", [0, 1])
@pytest.mark.parametrize(("cell_size", "radius"), [(50, 30), (10, 25), (4, 30)])
def test_players_near_borders_see_what_a_single_server_would_show(
    make_cluster, cell_size, radius, margin
):
    cluster, clients = quarters(make_cluster, 1, cell_size, radius, margin)
    cluster.handoff_cost = 0.001
    assert_views_are_a_single_servers(clients, radius, roam(cluster, clients, 120))
    walked = sum(cell.server.ownership.handoffs["walked"] for cell in cluster.cells.values())
    assert walked > (0 if margin else 5)


@pytest.mark.parametrize("seed", range(3))
def test_nobody_flickers_or_misses_a_frame_when_plans_move_them(make_cluster, seed):
    cluster, clients = quarters(make_cluster, seed, 30, 30, margin=0.5 * (seed == 2))

    def shuffle(tick):
        if tick % 20 == 0:
            cluster.replan([cluster.network.rng.choice(cluster.live) for _ in range(36)])

    assert_views_are_a_single_servers(clients, 30, roam(cluster, clients, 80, shuffle))
    assert sum(cell.server.ownership.handoffs["forced"] for cell in cluster.cells.values()) > 20


def test_views_stay_whole_while_redis_is_away_and_avatars_stray_far(make_cluster):
    world = World(12, 1, 20, 15)
    cluster = make_cluster(world=world, owners=[1 + cell // 2 for cell in range(12)])
    clients = cluster.join((35, 10), (205, 12), (125, 8))
    cluster.store.up = False
    clients[0].send(codec.walk_to(130, 10, 5))
    clients[1].send(codec.walk_to(120, 12, 5))
    cluster.run(30)
    first = cluster.network.now // 100
    cluster.run(180)
    assert [cluster.holders(client.session.avatar) for client in clients] == [[1], [6], [4]]
    assert [client.session.frame.in_view for client in clients] == [2, 2, 2]
    assert_views_are_a_single_servers(clients, 15, range(first, first + 179))


def test_a_crowd_past_the_limit_is_shown_the_nearest_and_weighs_what_is_sent(make_cluster):
    cluster = make_cluster(view_limit=3)
    clients = cluster.join(*((17.1 + 0.05 * n * n, 5) for n in range(12)))
    cluster.run(3)
    places = {client.session.avatar: client.session.own.x for client in clients}
    for client in clients:
        nearest = sorted(places, key=lambda avatar: abs(places[avatar] - client.session.own.x))
        shown = [avatar for avatar, _, _ in whole_views.others(client.session.frame)]
        assert sorted(shown) == sorted(nearest[1:4])
    assert sum(cell.server.load().weights.sum() for cell in cluster.cells.values()) == 12 * 4


def test_ghosts_go_only_to_neighbours(make_cluster):
    world = World(16, 1, 50, 30)
    cluster = make_cluster(world=world, owners=range(1, 17))
    cluster.join(*((12.5 + 25 * n, 25) for n in range(32)))
    cluster.run(20)
    assert {abs(sender - receiver) for sender, receiver in cluster.shared} == {1}
