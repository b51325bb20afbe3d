"""All that a strategy sees, and the tracker that builds it from the loads so far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray, Owners
from zonemesh.balancer.model.forecaster import Forecaster
from zonemesh.balancer.model.load import Load
from zonemesh.balancer.model.scores import HANDOFF_COST, peak, utilisations
from zonemesh.world.grid import World

EVERY = 5.0
"""Seconds between plans, unless set."""

# Trained policies read the tracker's output, so changing either of these means training again.
SMOOTHING = 4.0
LASTING = 30.0

# A crowd is still if its weights differ from their recent mean by less than this share.
_STILL = 0.005


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What a strategy plans from: the load so far and to come, the fleet, and the plan in force.

    Arrays by cell have `world.cells` entries. Servers are indexes into `capacities`.
    """

    world: World
    time: float
    """Seconds, on the trace's or the balancer's clock."""
    latest: Load
    """The load now."""
    smoothed: Load
    """The mean over about the last SMOOTHING seconds."""
    trend: Load
    """The change of `smoothed` in a second."""
    lasting: Load
    """The mean over about the last LASTING seconds."""
    unrest: FloatArray
    """By cell, the mean square change of its weight, per second, over LASTING seconds."""
    soon: Load
    """What is foreseen for the next few seconds, from where avatars are heading."""
    later: FloatArray
    """The weights foreseen for about ten seconds from now."""
    expected: FloatArray
    """Two rows of weights, in 3 s and in 10 s, corrected for arrivals, exits and past errors."""
    capacities: FloatArray
    """By server, the load that it sustains."""
    owners: Owners
    """The plan in force. NOBODY marks closed cells, and open ones whose server has gone."""
    every: float = EVERY
    """Seconds until the next chance to plan."""
    handoff_cost: float = HANDOFF_COST
    """The waste of one handoff per avatar-minute."""

    @property
    def servers(self) -> int:
        """The number of servers."""
        return len(self.capacities)

    @property
    def utilisations(self) -> FloatArray:
        """By server, the latest weight of its region ÷ its capacity."""
        return utilisations(self.latest.weights, self.owners, self.capacities)

    @property
    def peak(self) -> float:
        """The highest of `utilisations` ÷ the fleet's utilisation; 1 for an empty world."""
        return peak(self.latest.weights, self.owners, self.capacities)

    @property
    def is_still(self) -> bool:
        """Whether the weights have hardly changed in the last few seconds."""
        weights = self.latest.weights
        return bool(np.abs(weights - self.smoothed.weights).sum() < _STILL * weights.sum())


class Tracker:
    """Follows the world's load through time, in the simulator and live alike."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._first_time: float | None = None
        self._time = 0.0
        self._latest = self._smoothed = self._twice = self._lasting = Load.empty(world.cells)
        self._unrest = np.zeros(world.cells)
        self._forecaster = Forecaster(world)

    def observe(self, time: float, load: Load) -> None:
        """Take in the whole world's load at a time later than the last."""
        if self._first_time is None:
            self._first_time = time
            self._smoothed = self._twice = self._lasting = load
        else:
            seconds = time - self._time
            quick = -math.expm1(-seconds / SMOOTHING)
            # A plain mean while the history is short, so that the first frame is not overrated.
            slow = max(-math.expm1(-seconds / LASTING), seconds / (time - self._first_time))
            self._smoothed = self._smoothed.mix(1 - quick, load, quick)
            self._twice = self._twice.mix(1 - quick, self._smoothed, quick)
            self._lasting = self._lasting.mix(1 - slow, load, slow)
            change = (load.weights - self._latest.weights) ** 2 / seconds
            self._unrest = self._unrest * (1 - slow) + change * slow
        self._time, self._latest = time, load
        self._forecaster.observe(time, load, self._lasting)

    def snapshot(
        self,
        capacities: Sequence[float] | FloatArray,
        owners: Owners | None = None,
        every: float = EVERY,
        handoff_cost: float = HANDOFF_COST,
    ) -> Snapshot:
        """The snapshot now, for a fleet and its plan in force (None before the first)."""
        return Snapshot(
            world=self._world,
            time=self._time,
            latest=self._latest,
            smoothed=self._smoothed,
            trend=self._smoothed.mix(1 / SMOOTHING, self._twice, -1 / SMOOTHING),
            lasting=self._lasting,
            unrest=self._unrest,
            soon=self._forecaster.soon(self._latest),
            later=self._forecaster.later(self._latest),
            expected=self._forecaster.expected(self._latest),
            capacities=np.array(capacities, np.float64),
            owners=np.full(self._world.cells, NOBODY, np.int32) if owners is None else owners,
            every=every,
            handoff_cost=handoff_cost,
        )


def snapshot_of(
    world: World, load: Load, capacities: Sequence[float] | FloatArray, owners: Owners | None = None
) -> Snapshot:
    """The snapshot of a single load, with no history."""
    tracker = Tracker(world)
    tracker.observe(0.0, load)
    return tracker.snapshot(capacities, owners)
