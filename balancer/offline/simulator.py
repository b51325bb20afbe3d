"""One strategy over a run of loads, offline."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import Owners
from zonemesh.balancer.model.load import Load
from zonemesh.balancer.model.scores import HANDOFF_COST, Figures, Scorer
from zonemesh.balancer.model.snapshot import EVERY, Snapshot, Tracker
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.planning import proposal, reason_to_plan
from zonemesh.world.grid import Setup

Planner = Callable[[Snapshot], Owners | None]
"""Gives a plan, or None to keep the one in force."""


@dataclass(frozen=True)
class Timing:
    """In seconds: the first frame's time, the time between frames, and between chances to plan."""

    start: float = 0.0
    step: float = 1.0
    every: float = EVERY

    @property
    def frames_per_plan(self) -> int:
        return max(1, round(self.every / self.step))


@dataclass(frozen=True, eq=False)
class Moment:
    """One simulated frame, after any planning on it."""

    time: float
    load: Load
    owners: Owners
    """The plan that rules the next frame."""
    plan_seconds: float | None
    """The processor time of the plan made on this frame, if one was."""


def planner_for(strategy: Strategy, seed: int = 0) -> Planner:
    """A strategy behind its trigger and the check, with a new seed for each plan."""
    seeds = np.random.default_rng(seed)

    def plan(snapshot: Snapshot) -> Owners | None:
        plan_seed = int(seeds.integers(2**31))
        if reason_to_plan(snapshot, strategy.tolerance) is None:
            return None
        return proposal(strategy, snapshot, plan_seed)

    return plan


class Simulation:
    """Plans on the first frame and then at each interval, and scores what follows."""

    def __init__(
        self, setup: Setup, planner: Planner, timing: Timing, handoff_cost: float = HANDOFF_COST
    ) -> None:
        self._setup, self._planner, self._timing = setup, planner, timing
        self._handoff_cost = handoff_cost
        self.scorer = Scorer(setup.world, timing.step, handoff_cost)

    def moments(self, loads: Iterable[Load]) -> Iterator[Moment]:
        timing, tracker = self._timing, Tracker(self._setup.world)
        interval = timing.frames_per_plan * timing.step
        owners = None
        for index, load in enumerate(loads):
            now, seconds = timing.start + index * timing.step, None
            tracker.observe(now, load)
            if index:
                self.scorer.frame(load)
            if index % timing.frames_per_plan == 0:
                capacities = self._setup.capacities
                snapshot = tracker.snapshot(capacities, owners, interval, self._handoff_cost)
                began = time.process_time()
                if (plan := self._planner(snapshot)) is not None:
                    owners, seconds = plan, time.process_time() - began
                    self.scorer.plan(load, owners, snapshot.capacities)
            assert owners is not None, "a planner must plan on the first frame"
            yield Moment(now, load, owners, seconds)

    def run(self, loads: Iterable[Load]) -> Figures:
        for _ in self.moments(loads):
            pass
        return self.scorer.figures()
