import numpy as np

from zonemesh.world.grid import World


def walled(*rows, columns):
    ground = np.array([[tile == "." for tile in row] for row in rows])
    return World(columns, 1, ground=ground)


def test_a_position_off_the_grid_counts_in_the_nearest_cell():
    world = World(3, 2, origin=(-100, 0))
    xy = np.array([[-500, -1], [-50, 0], [1e12, 1e12], [49.9, 10]])
    assert world.cell_of(xy).tolist() == [0, 1, 5, 2]


def test_a_cell_with_no_ground_is_closed_and_parts_two_islands():
    world = walled(".@@@..", "@@@@..", columns=3)
    assert world.open.tolist() == [True, False, True]
    assert world.islands.tolist() == [0, -1, 1]
    assert world.open[world.cell_of(np.array([[75.0, 25]]))].all()


def test_open_cells_are_adjacent_only_where_one_can_walk_across():
    assert walled("..@.", ".@..", columns=2).islands.tolist() == [0, 1]
    assert walled("....", ".@@.", columns=2).islands.tolist() == [0, 0]
