import numpy as np
import pytest
from scipy import ndimage

from tests.data_sets import data_set
from zonemesh.world.grid import World
from zonemesh.world.ground import ground_of
from zonemesh.world.maps import read_map
from zonemesh.world.routes import Routes


def under(world, tiles, xy):
    """What `tiles` holds at each position."""
    column, row = ((xy - world.origin) / world.size * tiles.shape[::-1]).astype(int).T
    return tiles[row, column]


def check_routes(world, seed, count):
    islands, _ = ndimage.label(world.ground)
    starts, goals = (
        ground_of(world)
        .spread(np.random.default_rng(seed).random((2 * count, 2)))
        .reshape(2, -1, 2)
    )
    for start, goal, corners in zip(
        starts, goals, Routes(world).routes(starts, goals), strict=True
    ):
        path = np.linspace(np.vstack([start, corners[:-1]]), corners, 400).reshape(-1, 2)
        home, away = under(world, islands, np.array([start, goal]))
        assert home > 0
        assert (under(world, islands, path) == home).all()
        assert np.allclose(corners[-1], goal) == (home == away)


@pytest.mark.parametrize("seed", range(12))
def test_a_route_keeps_off_walls_and_reaches_any_goal_on_its_island(seed):
    random = np.random.default_rng(seed)
    ground = random.random(random.integers(3, 40, 2)) > seed / 25
    check_routes(World(7, 4, 3.3, origin=(-9.1, 250), ground=ground), seed, 40)


@pytest.mark.parametrize("name", ["dao_den312d", "dao_brc202d", "city_Berlin_0_256"])
def test_routes_keep_off_the_walls_of_real_maps(name):
    check_routes(World(ground=read_map(data_set(f"maps/{name}.map"))), 0, 60)


def test_the_way_round_a_wall_is_nearly_the_shortest():
    ground = np.ones((100, 100), bool)
    ground[:80, 50] = False
    corners = Routes(World(10, 10, 10, ground=ground)).route((10, 10), (90, 10))
    length = np.hypot(*np.diff(corners, axis=0, prepend=[(10, 10)]).T).sum()
    assert 1 < length / (2 * np.hypot(40, 70)) < 1.1


def test_a_goal_out_of_reach_gives_the_nearest_place_in_reach():
    routes = Routes(World(3, 1, 10, ground=np.array([[True, False, True]])))
    assert routes.route((5, 5), (25, 7))[-1] == pytest.approx((10, 7), abs=0.1)
    assert routes.route((19, -4), (99, 99))[-1] == pytest.approx((30, 10), abs=0.1)


def test_with_no_map_a_route_is_straight():
    assert Routes(World()).route((1, 2), (300, 400)).tolist() == [[300, 400]]


def test_places_are_spread_evenly_over_the_ground():
    world = World(ground=np.random.default_rng(0).random((6, 6)) > 0.3)
    xy = ground_of(world).spread(np.random.default_rng(1).random((50_000, 2)))
    counts = np.bincount(under(world, np.arange(36).reshape(6, 6), xy), minlength=36)
    assert counts == pytest.approx(world.ground.ravel() * 50_000 / world.ground.sum(), rel=0.1)
