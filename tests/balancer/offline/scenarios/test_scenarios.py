import numpy as np
import pytest
from scipy import ndimage

from tests.world.test_routes import under
from zonemesh.balancer.offline.scenarios.contract import Stage
from zonemesh.balancer.offline.scenarios.registry import BENCHMARKS, load_scenario
from zonemesh.world.grid import World

WALKING = [*BENCHMARKS, "commute", "circle", "parties", "waves", "portals", "standing"]
WALKING += ["corridors", "concourse", "camps", "huddle", "evening", "rush"]
ROWS = ["..@...@...", "..@.@.@...", "....@.@...", "@@@.@.@.@.", "....@.@..."]
TWO_ISLANDS = World(6, 6, origin=(-40, 7), ground=np.array([list(row) for row in ROWS]) == ".")


def positions(name, times, world=None, avatars=300, seed=1):
    stage = Stage(world or World(), 8, avatars, seed)
    return [frame.xy for frame in load_scenario(name).frames(stage, list(times))]


@pytest.mark.parametrize("world", [World(), TWO_ISLANDS], ids=["open", "map"])
@pytest.mark.parametrize("name", WALKING)
def test_movement_depends_on_the_seed_and_not_on_the_step(name, world):
    end = positions(name, range(0, 91, 3), world, 60)[-1]
    assert np.array_equal(end, positions(name, [90], world, 60)[0])
    assert not np.array_equal(end, positions(name, [90], world, 60, seed=2)[0])


@pytest.mark.parametrize("name", WALKING)
def test_nobody_stands_in_a_wall(name):
    for xy in positions(name, range(0, 120), TWO_ISLANDS, 60):
        assert under(TWO_ISLANDS, TWO_ISLANDS.ground, xy).all()


@pytest.mark.parametrize("world", [World(), TWO_ISLANDS], ids=["open", "map"])
@pytest.mark.parametrize("name", BENCHMARKS)
def test_avatars_walk_at_four_units_a_second(name, world):
    strides = np.linalg.norm(np.diff(positions(name, range(60), world), axis=0), axis=2)
    assert strides.max() == pytest.approx(4)
    assert strides.mean() > 3.9


def test_avatars_live_on_every_island_and_stay_on_their_own():
    islands, _ = ndimage.label(TWO_ISLANDS.ground)
    first, last = (
        under(TWO_ISLANDS, islands, xy) for xy in positions("roam", [0, 300], TWO_ISLANDS)
    )
    assert np.array_equal(first, last)
    assert (first == 2).mean() == pytest.approx((islands == 2).sum() / (islands > 0).sum(), abs=0.1)


@pytest.mark.parametrize(
    ("name", "share"), [("roam", 0), ("towns", 0.7), ("armies", 0.6), ("event", 0.5)]
)
def test_each_crowd_has_its_share_drawn(name, share):
    assert load_scenario(name).crowd(World(), 8).drawn(np.arange(750)).mean() == share


def test_the_drawn_scatter_around_one_spot_for_every_three_servers():
    crowd = load_scenario("towns").crowd(World(64, 64), 32)
    ids = np.flatnonzero(crowd.drawn(np.arange(8000)))
    spots = crowd.spots(ids, np.zeros(len(ids)))
    assert len(np.unique(spots, axis=0)) == 10
    assert np.abs(spots / 3200 - 0.5).max() <= 0.35
    assert (crowd.starts(ids) - spots).std() == pytest.approx(80, rel=0.03)


def test_armies_march_at_two_units_a_second_and_turn_back():
    crowd = load_scenario("armies").crowd(World(), 8)
    spots = crowd.spots(np.ones(2000, np.int32), np.arange(2000.0))
    assert np.median(np.hypot(*np.diff(spots, axis=0).T)) == pytest.approx(2)
    assert 0 < spots.min() < spots.max() < 750


def test_one_avatar_alone_gets_the_waypoint_that_it_has_in_the_crowd():
    crowd, ids = load_scenario("armies").crowd(TWO_ISLANDS, 8, 5), np.arange(20)
    together = crowd.waypoints(ids, ids + 1, ids * 9.0)
    assert np.allclose([crowd.waypoint(i, i + 1, i * 9.0) for i in range(20)], together)


def test_a_seeds_movement_is_the_same_in_every_release():
    # Published tables and trained policies name their crowds by seed alone.
    total = positions("armies", [300], avatars=750, seed=0)[0].sum()
    assert total == pytest.approx(559702.18, abs=0.01)


def frames(name, times, avatars=300):
    return list(load_scenario(name).frames(Stage(World(), 8, avatars, 1), list(times)))


@pytest.mark.parametrize("name", ["corridors", "concourse"])
def test_visitors_stay_about_a_minute_and_never_return(name):
    ids = np.array([frame.ids for frame in frames(name, range(400))])
    assert (np.diff(ids, axis=0) >= 0).all()
    assert len(np.unique(ids[-1])) == 300
    stays = np.bincount(ids[~np.isin(ids, ids[[0, -1]])])
    assert 50 < stays[stays > 0].mean() < 70


def test_corridors_carry_people_both_ways_along_an_axis():
    before, after = frames("corridors", [30, 31])
    strides = (after.xy - before.xy)[::2]
    along = strides[:, np.abs(strides).mean(axis=0).argmax()]
    assert (along > 11).mean() > 0.4
    assert (along < -11).mean() > 0.4


def test_nine_in_ten_stay_in_their_camps():
    first, last = positions("camps", [0, 60])
    assert (np.hypot(*(last - first).T) < 5).mean() == pytest.approx(0.9, abs=0.01)


def test_a_huddle_keeps_moving_inside_one_cell():
    xy = np.array(positions("huddle", range(30)))
    assert len(set(World().cell_of(xy.reshape(-1, 2)))) == 1
    assert np.diff(xy, axis=0).all()


def test_an_evening_swells_sevenfold_and_is_busy_for_two_fifths_of_its_time():
    counts = np.array([len(frame.ids) for frame in frames("evening", range(0, 7201, 72), 70)])
    assert (counts[0], counts.max(), counts[-1]) == (10, 70, 10)
    assert (counts > 35).mean() == pytest.approx(0.4, abs=0.02)


def test_a_rush_triples_the_crowd_in_two_minutes():
    assert [len(frame.ids) for frame in frames("rush", [300, 420, 1200])] == [100, 300, 100]
