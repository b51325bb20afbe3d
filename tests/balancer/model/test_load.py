from collections import Counter

import numpy as np
import pytest

from tests.balancer.worlds import as_dict, random_crowd, random_world
from zonemesh.balancer.model.load import LATER, SOON, Load, Meter, measure
from zonemesh.world.grid import World


@pytest.mark.parametrize("seed", range(30))
def test_load_is_what_comparing_every_pair_gives(seed):
    random = np.random.default_rng(seed)
    world = random_world(random)
    xy = random_crowd(random, world)
    cells = world.cell_of(xy)
    in_view = ((xy[:, None] - xy) ** 2).sum(axis=2) <= world.view_radius**2
    pairs = [sorted((cells[i], cells[j])) for i, j in np.argwhere(np.triu(in_view, 1))]

    load = measure(world, xy)

    assert load.weights.tolist() == np.bincount(cells, in_view.sum(axis=1), world.cells).tolist()
    assert load.pairs == len(pairs)
    assert as_dict(load.links) == Counter((a, b) for a, b in pairs if a != b)


@pytest.mark.parametrize("seed", range(10))
def test_servers_loads_add_up_to_the_worlds(seed):
    random = np.random.default_rng(seed)
    world = random_world(random)
    xy = random_crowd(random, world)
    server = random.integers(0, 3, len(xy))
    parts = [
        measure(world, np.vstack([xy[server == s], xy[server != s]]), own=(server == s).sum())
        for s in range(3)
    ]
    total, whole = Load.total(parts), measure(world, xy)
    assert total.weights.tolist() == whole.weights.tolist()
    assert (total.pairs, as_dict(total.links)) == (whole.pairs, as_dict(whole.links))


def test_an_avatar_exactly_at_the_view_radius_is_seen():
    assert measure(World(), np.array([[10.0, 10], [28, 34], [10, 40.001]])).pairs == 2


def test_a_weight_counts_no_more_than_the_view_limit():
    assert measure(World(), np.full((10, 2), 5.0), view_limit=3).weights[0] == 10 * (1 + 3)


def test_flows_follow_ids_and_leave_out_newcomers():
    meter = Meter(World())
    meter.load(0, np.array([7, 3, 9]), np.array([[10, 10], [45, 10], [200, 200]]))
    load = meter.load(2, np.array([3, 8, 7]), np.array([[55, 10], [300, 300], [10, 12]]))
    assert as_dict(load.flows) == {(0, 1): 0.5}


def test_the_outlook_carries_walkers_on_and_leaves_jumpers_where_they_landed():
    world, ids = World(), np.arange(4)
    before = np.array([[40.0, 10], [40, 110], [40, 210], [10, 310]])
    velocity = np.array([[5.0, 0], [5, 0], [5, 0], [400, 0]])
    meter = Meter(world)
    meter.load(0, ids, before)
    outlook = meter.load(1, ids, before + velocity).outlook
    for heads, lead in ((outlook.soon.heads, SOON), (outlook.later_heads, LATER)):
        expected = before + velocity + velocity * lead * [[1], [1], [1], [0]]
        assert np.flatnonzero(heads).tolist() == sorted(world.cell_of(expected))
