import numpy as np
import pytest

from tests.game.scenes import Archers, Arrow, scene_at
from zonemesh import InputError


@pytest.mark.parametrize("seed", range(12))
def test_near_and_nearest_agree_with_comparing_every_pair(seed):
    rng = np.random.default_rng(seed)
    spread, offset = rng.choice([3, 40, 400]), rng.choice([0, -5000])
    xy, others = (np.round(rng.normal(offset, spread, (n, 2))) for n in rng.integers(1, 200, 2))
    radii, who = rng.integers(0, 31, len(xy)), rng.random(len(xy)) < 0.8
    _, scene = scene_at(xy, others)
    distances = np.linalg.norm(xy[:, None] - others, axis=2)
    within = (distances <= radii[:, None]) & who[:, None] & (np.arange(len(others)) % 3 != 2)
    options = {"who": who, "where": lambda rows: rows["id"] % 3 != 0}

    rows, found = scene.near(Arrow, radii, **options)
    assert sorted(zip(rows, found["id"] - 1, strict=True)) == list(map(tuple, np.argwhere(within)))
    rows, found = scene.nearest("arrow", radii, **options)
    assert rows.tolist() == np.flatnonzero(within.any(axis=1)).tolist()
    assert (found["id"] - 1 == np.where(within, distances, np.inf).argmin(axis=1)[rows]).all()


def test_an_entity_finds_neither_itself_nor_the_one_it_skips():
    _, scene = scene_at([(0, 0), (1, 0), (3, 0)])
    assert (scene.nearest(Archers, 5).others["id"] == scene.ids[[1, 0, 1]]).all()
    assert (scene.nearest(Archers, 5, skip=scene.ids[1]).others["id"] == scene.ids[[2, 0, 0]]).all()


def test_a_query_beyond_the_view_radius_is_refused():
    with pytest.raises(InputError, match="at most the view radius"):
        scene_at([(0, 0)])[1].near(Arrow, 31)


def test_find_gives_those_whose_target_is_in_view():
    _, scene = scene_at([(0, 0)] * 3, others=[(5, 0), (50, 0)])
    rows, found = scene.find(Arrow, np.array([2, 1, 9]))
    assert (rows.tolist(), found["x"].tolist()) == ([1], [5])
    assert not len(scene_at([(0, 0)], others=[])[1].find(Arrow, np.array([1])).rows)


def test_an_entitys_random_numbers_do_not_depend_on_its_company():
    together = scene_at([(0, 0)] * 3, ids=[5, 6, 7])[1].random(count=4)
    draws = np.zeros(1, "u4")
    first = scene_at([(0, 0)], ids=[6], draws=draws)[1].random([0, 0])
    later = scene_at([(0, 0)], ids=[6], draws=draws)[1].random(count=2)[0]
    assert [*first, *later] == together[1].tolist()


def test_random_numbers_are_uniform_unrelated_and_follow_the_seed():
    class Reseeded(Archers):
        random_seed = 1

    numbers, others = (
        scene_at(np.zeros((100, 2)), game=game)[1].random(count=100) for game in (Archers, Reseeded)
    )
    assert np.abs(np.histogram(numbers, 10, (0, 1))[0] - 1000).max() < 120
    for related in (np.roll(numbers, 1, 0), np.roll(numbers, 1, 1), others):
        assert abs(np.corrcoef(numbers.ravel(), related.ravel())[0, 1]) < 0.04


@pytest.mark.parametrize("rate", [5, 20, 60])
def test_a_timer_runs_out_once_after_its_seconds_at_any_tick_rate(rate):
    game = type("Timed", (Archers,), {"tick_rate": rate})
    states, scene = scene_at([(0, 0)] * 3, game=game)
    states["speed"] = 0, 1, 3
    ended = np.array([scene.count_down("speed") for _ in range(4 * rate)])
    assert np.argwhere(ended).tolist() == [[rate - 1, 1], [3 * rate - 1, 2]]
