"""Snapshots for the tests of learned strategies."""

from itertools import islice

import numpy as np

from tests.balancer.worlds import random_crowd, random_owners, random_world
from zonemesh.balancer.model.load import Meter
from zonemesh.balancer.model.snapshot import Tracker
from zonemesh.balancer.offline.cases import scenario_case


def scenario_snapshot(name, seed, size="small", frames=11):
    """A scenario after some seconds, with no plan yet."""
    case = scenario_case(name, size, seed, seconds=frames)
    tracker = Tracker(case.setup.world)
    for time, load in enumerate(islice(case.loads(), frames)):
        tracker.observe(time, load)
    return tracker.snapshot(case.setup.capacities)


def random_snapshots(count):
    """Odd worlds with walls and islands, shattered plans, and extreme fleets and timings."""
    for seed in range(count):
        random = np.random.default_rng(seed)
        world = random_world(random)
        xy, meter, tracker = random_crowd(random, world), Meter(world), Tracker(world)
        for time in range(random.integers(1, 4)):
            xy = xy + random.normal(0, random.choice([0, 5, 200]), xy.shape)
            tracker.observe(time, meter.load(time, np.arange(len(xy)), xy))
        capacities = random.choice([1.0, 2, 1000], random.integers(2, 7))
        owners = random_owners(random, world, len(capacities))
        if len(xy):
            yield tracker.snapshot(capacities, owners, *random.choice([0.001, 0.1, 5, 900], 2))
