import numpy as np
import pytest

from tests.balancer.worlds import random_crowd, random_owners, random_world
from zonemesh.balancer.model.in_view import find_in_view, index_views
from zonemesh.balancer.model.soft_borders import (
    FleetLoad,
    LocalAvatars,
    beyond_margin,
    choose_servers,
)
from zonemesh.balancer.model.spreading import spread_weights
from zonemesh.balancer.model.velocity import VelocityEstimator
from zonemesh.world.grid import World

WORLD = World(8, 4)
HALVES = (WORLD.centres[:, 0] > 200).astype(np.int32)
EVEN = FleetLoad(np.array([1000.0, 1000]), np.ones(2), 500, 750)


def distances_to_regions(world, plan, xy, servers):
    gaps = np.maximum(np.abs(xy[:, None] - world.centres) - world.cell_size / 2, 0)
    return np.where(plan == servers[:, None], np.hypot(*gaps.T).T, np.inf).min(axis=1)


def choose(own, velocity=(0, 0), ghosts=(), fleet=EVEN, weights=None):
    """Server 0's choice, when its own avatars all weigh what the fleet says that they do."""
    xy = np.array([*own, *ghosts], float)
    servers = np.repeat([0, 1], [len(own), len(ghosts)])
    weights = np.full(len(own), fleet.loads[0] / len(own)) if weights is None else weights
    avatars = LocalAvatars(xy, np.broadcast_to(velocity, xy.shape), servers, weights)
    return choose_servers(WORLD, HALVES, 1.0, 0, avatars, fleet, 0.1)


def choose_light(own, *args, **options):
    """As `choose` for avatars of weight 4, with the rest of the load far from the border."""
    fleet = options.get("fleet", EVEN)
    weights = np.array([4.0] * len(own) + [fleet.loads[0] - 4 * len(own)])
    return choose([*own, (10, 10)], *args, weights=weights, **options)[:-1].tolist()


@pytest.mark.parametrize("seed", range(20))
def test_beyond_the_margin_means_that_far_from_every_cell_of_the_region(seed):
    random = np.random.default_rng(seed)
    world = random_world(random)
    plan, xy = random_owners(random, world, 5), random_crowd(random, world)
    servers, margin = random.integers(0, 5, len(xy)), random.uniform(0, 2)
    far = distances_to_regions(world, plan, xy, servers) > margin * world.view_radius
    expected = far & (servers != plan[world.cell_of(xy)])
    assert np.array_equal(beyond_margin(world, plan, margin, xy, servers), expected)


@pytest.mark.parametrize("seed", range(20))
def test_avatars_go_only_to_servers_within_the_margin_that_take_any(seed):
    random = np.random.default_rng(seed)
    world = random_world(random)
    plan, xy = random_owners(random, world, 5), random_crowd(random, world)
    servers, margin = np.sort(random.integers(0, 5, len(xy))), random.uniform(0.1, 2)
    avatars = LocalAvatars(xy, random.normal(0, 5, xy.shape), servers)
    fleet = FleetLoad(random.uniform(1, 900, 5), np.array([1.0, 2, 0, 4, 1]), len(xy), 900)
    chosen = choose_servers(world, plan, margin, 0, avatars, fleet, 0.1)
    moved = np.flatnonzero(chosen)
    assert len(chosen) == (servers == 0).sum()
    assert not beyond_margin(world, plan, margin, xy[moved], chosen[moved]).any()
    assert 2 not in chosen


def test_one_who_grazes_a_border_stays():
    assert choose_light([(210, 100)], velocity=(0, 4)) == [0]


def test_one_about_to_pass_the_margin_is_handed_over():
    assert choose_light([(229, 100)], velocity=(4, 0)) == [1]


@pytest.mark.parametrize(("loads", "server"), [((1100, 900), 1), ((900, 1100), 0)])
def test_one_who_will_cross_anyway_goes_early_or_late_to_even_the_load(loads, server):
    fleet = EVEN._replace(loads=np.array(loads, float))
    assert choose_light([(195, 100)], velocity=(4, 0), fleet=fleet) == [server]


def test_one_joins_the_server_of_those_that_it_sees():
    assert choose_light([(195, 100)], ghosts=[(205, 100 + y) for y in range(4)]) == [1]


def test_a_party_crosses_together_although_none_would_go_alone():
    party = [(215 + x, 100) for x in range(6)]
    fleet, ghosts = EVEN._replace(loads=np.array([1012.0, 988])), [(230, 95), (230, 105)]
    assert choose_light(party, velocity=(4, 0), ghosts=ghosts, fleet=fleet) == [1] * 6


def test_a_position_that_is_no_number_or_far_away_changes_nothing():
    assert choose_light([(np.nan, 5), (1e300, -np.inf), (229, 100)], velocity=(4, 0)) == [0, 0, 1]


def test_a_busy_server_gives_away_no_more_than_evens_the_load():
    fleet = FleetLoad(np.array([1200.0, 800]), np.ones(2), 50, 750)
    assert 3 <= choose([(190, 3 + 5 * n) for n in range(30)], fleet=fleet).sum() <= 5


def test_a_pair_lasts_until_the_two_are_out_of_view():
    xy = np.array([(0.0, 0), (10, 0), (-10, 0), (0, 10), (31, 0)])
    velocity = np.array([(0.0, 0), (4, 0), (4, 0), (0, 0), (0, 0)])
    others, seconds = np.empty(6, np.int32), np.empty(5)
    count = find_in_view(index_views(xy, velocity, 30.0, WORLD.box, 1e4), 0, others, seconds)
    found = dict(zip(others[:count].tolist(), seconds[:count], strict=True))
    assert found == pytest.approx({1: 5, 2: 10, 3: 1e4}, rel=0.01)


def test_velocity_is_a_walkers_own_and_near_zero_for_fidgets_newcomers_and_teleports():
    estimator = VelocityEstimator(30)
    for time in range(10):
        places = {1: (4 * time, 0), 2: (4 * (time % 2), 0), 3: (500 * (time == 9), 0)}
        places |= {0: (7, 7)} if time == 9 else {}
        ids = np.array(sorted(places))
        velocity = estimator.update(time, ids, np.array([places[each] for each in ids]))
    assert velocity[:, 0] == pytest.approx([0, 4, 0, 0], abs=0.15)


def test_only_a_cells_weight_above_the_limit_spreads_and_none_is_lost():
    weights = np.zeros(WORLD.cells)
    weights[[0, 12, 31]] = 50, 100, 30
    spread = spread_weights(WORLD, weights, 1.0, 30).reshape(4, 8)
    assert spread.sum() == pytest.approx(180)
    assert (spread[1, 4], spread[3, 7], spread[2, 7]) == pytest.approx((30, 30, 0))
    assert spread[1, 3] == spread[0, 4] > spread[0, 3] > 0
    assert spread_weights(WORLD, weights, 0.0, 30) is weights
