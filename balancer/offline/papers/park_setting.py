"""The world of Park, Kim and Cho (2019): avatars of equal weight, walking in random directions."""

from collections.abc import Iterable, Iterator

import numpy as np

from zonemesh.balancer.model.load import Frame
from zonemesh.balancer.model.snapshot import Snapshot, snapshot_of
from zonemesh.balancer.offline.scenarios.contract import Scenario, Stage
from zonemesh.balancer.offline.scenarios.walking import SPEED
from zonemesh.errors import InputError
from zonemesh.world.grid import Setup, World

SETUP = Setup(World(15, 15, 50.0, 30.0), tuple(20_000.0 * n for n in range(1, 9)))
AVATARS = 750


class RandomDirections(Scenario):
    """Each avatar keeps one direction, rebounds at the edges, and weighs as much as there are."""

    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        if stage.world.ground is not None:
            raise InputError("the scenario park needs open ground; use a world with no map")
        random, size = np.random.default_rng(stage.seed), np.array(stage.world.size)
        starts = random.random((stage.avatars, 2)) * size
        angles = random.uniform(0, 2 * np.pi, stage.avatars)
        velocities = SPEED * np.column_stack([np.cos(angles), np.sin(angles)])
        costs = np.full(stage.avatars, float(stage.avatars))
        for time in times:
            folded = size - np.abs((starts + velocities * time) % (2 * size) - size)
            yield Frame(time, stage.ids, folded + stage.world.origin, costs)


PARK = RandomDirections()


def park_snapshot(seed: int) -> Snapshot:
    """What one division starts from: a crowd, and no plan."""
    stage = Stage(SETUP.world, len(SETUP.capacities), AVATARS, seed)
    return snapshot_of(SETUP.world, next(PARK.loads(stage, 1.0, 1)), SETUP.capacities)
