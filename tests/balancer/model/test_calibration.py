import numpy as np

from zonemesh.balancer.model.load import loads_of
from zonemesh.balancer.model.snapshot import Tracker
from zonemesh.balancer.offline.scenarios.contract import Stage
from zonemesh.balancer.offline.scenarios.visits import CORRIDORS
from zonemesh.world.grid import World


def test_where_people_come_and_go_the_calibrated_forecast_beats_the_plain_one():
    world = World()
    loads = list(loads_of(world, CORRIDORS.frames(Stage(world, 8, 750, 3), range(90)), 1.0))
    tracker, errors = Tracker(world), []
    for time, load in enumerate(loads[:-10]):
        tracker.observe(time, load)
        snapshot, truth = tracker.snapshot([1]), loads[time + 10].weights
        errors.append(
            [np.abs(each - truth).sum() for each in (snapshot.expected[1], snapshot.later)]
        )
    calibrated, plain = np.mean(errors[20:], axis=0)
    assert calibrated < 0.9 * plain
