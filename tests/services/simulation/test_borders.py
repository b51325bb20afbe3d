"""Soft borders on the real cell servers' logic."""

import numpy as np
import pytest

from zonemesh.game import walkers_codec as codec
from zonemesh.world.grid import World

PAIR = {"world": World(2, 1, 100, 30), "owners": (1, 2)}


def held(cluster):
    return [len(cell.server.table) for cell in cluster.cells.values()]


def handoffs(cluster):
    return sum(cell.server.ownership.handoffs.total() for cell in cluster.cells.values())


def crowd_near_the_border(cluster):
    return cluster.join(*np.random.default_rng(0).uniform((80, 0), (95, 100), (30, 2)).tolist())


def test_a_crowd_in_one_cell_is_shared_and_then_left_alone(make_cluster):
    cluster = make_cluster(**PAIR, margin=1.0)
    crowd_near_the_border(cluster)
    cluster.run(50)
    assert abs(np.subtract(*held(cluster))) <= 4
    settled = handoffs(cluster)
    cluster.run(100)
    assert handoffs(cluster) == settled

    servers = [cell.server for cell in cluster.cells.values()]
    pairs = sum(server.load().pairs for server in servers)
    assert 0 < sum(server.owner_counts().split_pairs for server in servers) / pairs < 0.4


def test_all_go_back_to_their_cells_owner_when_the_margin_goes(make_cluster):
    cluster = make_cluster(**PAIR, margin=1.0)
    crowd_near_the_border(cluster)
    cluster.run_until(lambda: min(held(cluster)) > 5)
    cluster.margin = 0.0
    cluster.replan()
    cluster.run_until(lambda: held(cluster) == [30, 0], ticks=10)


def test_a_server_that_knows_no_margins_gets_nobody_outside_its_region(make_cluster):
    cluster = make_cluster(**PAIR, margin=1.0)
    cluster.hard_bordered.add(2)
    cluster.replan()
    crowd_near_the_border(cluster)
    cluster.run(50)
    assert held(cluster) == [30, 0]


@pytest.mark.parametrize(("margin", "expected"), [(0.0, 2), (1.0, 0)])
def test_one_who_only_grazes_a_border_keeps_its_server(make_cluster, margin, expected):
    cluster = make_cluster(**PAIR, margin=margin)
    grazer, _ = cluster.join((96, 5), (195, 45))
    for x in (104, 96):
        grazer.send(codec.walk_to(x, 5, 2))
        cluster.run(45)
    assert handoffs(cluster) == expected
