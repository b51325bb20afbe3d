import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tests.balancer.worlds import random_owners, random_world
from zonemesh.world.groups import can_leave, group_labels


@pytest.mark.parametrize("seed", range(20))
def test_groups_are_the_connected_components(seed):
    random = np.random.default_rng(seed)
    world = random_world(random)
    owners = random_owners(random, world, 2)
    cell, side = np.nonzero((world.sides >= 0) & (owners[world.sides] == owners[:, None]))
    graph = coo_array((np.ones(len(cell)), (cell, world.sides[cell, side])), (world.cells,) * 2)
    expected = connected_components(graph)[1][world.open]
    labels = group_labels(world.sides, world.open, owners)[world.open]
    assert ((labels[:, None] == labels) == (expected[:, None] == expected)).all()


def test_a_cell_that_can_leave_never_splits_or_empties_its_group():
    random, left = np.random.default_rng(0), 0
    for _ in range(30):
        world = random_world(random)
        owners = (random.random(world.cells) < 0.25).astype(np.int32)
        groups = group_labels(world.sides, world.open, owners).max()
        for cell in np.flatnonzero(world.open):
            if can_leave(world.sides, owners, cell):
                rest = world.open & (np.arange(world.cells) != cell)
                assert group_labels(world.sides, rest, owners).max() == groups
                left += 1
    assert left > 100
