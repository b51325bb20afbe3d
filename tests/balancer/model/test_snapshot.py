import numpy as np
import pytest

from zonemesh.balancer.model.load import Meter, measure
from zonemesh.balancer.model.snapshot import Tracker
from zonemesh.world.grid import World

WORLD = World(20, 20)


def watch(positions_at, seconds):
    meter, tracker = Meter(WORLD), Tracker(WORLD)
    for time in range(seconds + 1):
        xy = positions_at(time)
        tracker.observe(time, meter.load(time, np.arange(len(xy)), xy))
    return tracker.snapshot([1.0])


def test_a_marching_crowd_is_foreseen():
    start = np.random.default_rng(0).normal(300, 50, (400, 2))
    snapshot = watch(lambda time: start + 6.0 * time, 30)
    for foreseen, lead in ((snapshot.soon.weights, 3), (snapshot.later, 10)):
        true = measure(WORLD, start + 6.0 * (30 + lead)).weights
        assert np.abs(foreseen - true).sum() < 0.5 * np.abs(snapshot.latest.weights - true).sum()


def test_a_crowd_that_mills_about_is_not_expected_to_leave():
    random = np.random.default_rng(0)
    snapshot = watch(lambda time: random.uniform(505, 545, (200, 2)), 30)
    assert snapshot.soon.heads.max() > 195


def test_the_trend_is_the_rate_at_which_a_cell_fills():
    snapshot = watch(lambda time: np.full((2 * time, 2), 10.0), 40)
    assert snapshot.trend.heads[0] == pytest.approx(2, rel=0.15)
