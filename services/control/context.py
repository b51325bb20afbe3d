"""What a balancer keeps from one term as leader to the next."""

import math
import time
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass

from zonemesh.balancer.model.snapshot import Snapshot, Tracker
from zonemesh.errors import InputError
from zonemesh.services.control.planning.figures import Sample
from zonemesh.services.control.planning.scaling import ScalingAdvice
from zonemesh.services.control.planning.strategy_registry import StrategyRegistry
from zonemesh.services.control.planning.worker import Worker
from zonemesh.services.protocol.load_reports import LoadReport, total_load
from zonemesh.services.runtime.metrics import BalancerMetrics
from zonemesh.world.grid import World

_SAMPLES_KEPT = 3600


@dataclass(frozen=True)
class Tuning:
    """The command line's options of the same names."""

    every: float
    handoff_cost: float
    plan_limit: float
    death_timeout: float
    boot: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if math.isnan(value):
                raise InputError(f"--{name.replace('_', '-')} must be a number")


class BalancerContext:
    """A balancer's settings, its planning process, and the load and figures seen so far."""

    def __init__(self, world: World, tuning: Tuning, strategies: StrategyRegistry) -> None:
        self.world, self.tuning, self.strategies = world, tuning, strategies
        self.metrics = BalancerMetrics()
        self.worker = Worker(tuning.plan_limit)
        self.samples: deque[Sample] = deque(maxlen=_SAMPLES_KEPT)
        self.by_cost = False
        self.forget_load()

    def forget_load(self) -> None:
        self._tracker = Tracker(self.world)
        self.scaling = ScalingAdvice(self.tuning.boot)

    def snapshot(self) -> Snapshot:
        """The load so far. The caller fills in the fleet and the plan."""
        return self._tracker.snapshot([], None, self.tuning.every, self.tuning.handoff_cost)

    def observe(self, reports: Collection[LoadReport], by_cost: bool) -> Snapshot:
        """Adds one second's reports to the load so far, and returns it."""
        if by_cost != self.by_cost:
            self.by_cost = by_cost
            self.forget_load()
        counted = [report.in_costs if by_cost else report for report in reports]
        self._tracker.observe(time.monotonic(), total_load(counted, self.world.cells))
        return self.snapshot()
