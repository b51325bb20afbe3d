import numpy as np
import pytest

from zonemesh.game.walls import Walls
from zonemesh.world.grid import World
from zonemesh.world.ground import ground_of


def world_of(*rows, cell_size=10.0):
    ground = np.array([[tile == "." for tile in row] for row in rows])
    return World(len(rows[0]), len(rows), cell_size, ground=ground)


def moved(world, start, step):
    return Walls(world).moved([start], [step])[0].tolist()


def test_a_long_step_does_not_jump_a_thin_wall():
    x, y = moved(world_of(".#."), (5, 5), (20, 0))
    assert 5 <= x < 10 and y == 5


def test_a_walker_slides_along_a_wall():
    assert moved(world_of(".#", ".#"), (9.5, 5), (1, 1)) == [9.5, 6]


def test_nobody_squeezes_between_two_corners():
    assert moved(world_of(".#", "#."), (9.5, 9.5), (1, 1)) == [9.5, 9.5]


def test_the_worlds_edge_is_a_wall():
    world = World(2, 2, 10, origin=(-5, 100))
    assert moved(world, (0, 110), (-15, 15)) == [-5, 120]
    assert moved(world, (0, 110), (np.nan, 1)) == [0, 110]


@pytest.mark.parametrize("seed", range(5))
def test_random_walkers_never_leave_their_island(seed):
    rng = np.random.default_rng(seed)
    world = World(7, 5, 13.7, origin=(1000.1, -3.3), ground=rng.random((23, 31)) < 0.55)
    walls, ground = Walls(world), ground_of(world)
    xy = walls.on_ground(rng.uniform(-0.1, 1.1, (300, 2)) * world.size + world.origin)
    start, islands = xy, ground.island_at(xy)
    assert (islands >= 0).all()
    inside = np.add(world.origin, 1e-3), np.add(world.origin, world.size) - 1e-3
    for _ in range(100):
        xy = walls.moved(xy, rng.normal(0, 4, xy.shape))
        assert (ground.island_at(np.clip(xy, *inside)) == islands).all()
    assert np.abs(xy - start).mean() > 1


def test_any_wish_gives_a_place_on_the_ground():
    world = world_of("#.#")
    xy = Walls(world).on_ground(np.array([[15, 5], [np.nan, 0], [np.inf, -np.inf], [2, 2]]))
    assert xy[0].tolist() == [15, 5]
    assert (ground_of(world).island_at(xy) == 0).all()
