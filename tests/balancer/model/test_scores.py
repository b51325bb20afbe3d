import numpy as np

from zonemesh.balancer.model.load import measure
from zonemesh.balancer.model.scores import cross, fragments, peak
from zonemesh.world.grid import World


def test_an_empty_world_is_perfect():
    load, owners = measure(World(2, 1), np.empty((0, 2))), np.array([0, 1], np.int32)
    assert (peak(load.weights, owners, np.ones(2)), cross(load, owners)) == (1, 0)


def test_fragments_are_cells_outside_the_largest_group_and_unowned_ones():
    owners = np.array([0, 0, 0, 1, 0, 0, -1, 1, 1], np.int32)
    assert fragments(World(9, 1), owners) == (4, 3)


def test_a_whole_island_is_no_fragment_but_part_of_one_is():
    world = World(7, 1, ground=np.array([[1, 1, 1, 1, 0, 1, 1]], bool))
    assert fragments(world, np.array([0, 0, 1, 1, -1, 0, 0], np.int32)) == (0, 0)
    assert fragments(world, np.array([0, 0, 1, 1, -1, 0, 1], np.int32)) == (2, 2)
