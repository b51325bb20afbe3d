"""One strategy over a run of loads, offline."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray, Int32Array, Owners
from zonemesh.balancer.model.load import Avatars, Load
from zonemesh.balancer.model.scores import (
    HANDOFF_COST,
    Figures,
    FrameScore,
    Scorer,
    by_server,
    cross,
    forced,
)
from zonemesh.balancer.model.snapshot import EVERY, Snapshot, Tracker
from zonemesh.balancer.offline.soft_fleet import SoftFleet
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.planning import proposal, reason_to_plan
from zonemesh.errors import InputError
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
    peak: float
    cross: float
    handoffs: float
    """Those counted at this frame, forced and walked."""
    find_servers: Callable[[], Int32Array]
    server_loads: FloatArray
    """Each server's load in this frame."""

    @property
    def avatar_servers(self) -> Int32Array:
        """Each avatar's server in this frame, in the order of `load.avatars.frame.ids`."""
        return self.find_servers()


class StrategyPlanner:
    """A strategy behind its trigger and the check, with a new seed for each plan."""

    def __init__(self, strategy: Strategy, seed: int) -> None:
        self.strategy, self._seeds = strategy, np.random.default_rng(seed)

    def __call__(self, snapshot: Snapshot, fleet_changed: bool = False) -> Owners | None:
        seed = int(self._seeds.integers(2**31))
        if fleet_changed or reason_to_plan(snapshot, self.strategy.tolerance):
            return proposal(self.strategy, snapshot, seed)
        return None


def planner_for(strategy: Strategy, seed: int = 0) -> Planner:
    """The planner that a `Simulation` runs for a strategy, with that strategy's margin."""
    return StrategyPlanner(strategy, seed)


class Simulation:
    """Plans on the first frame and then at each interval, and scores what follows.

    `margin` is by default that of the planner's strategy, or 0 for a plain function.
    """

    def __init__(
        self,
        setup: Setup,
        planner: Planner,
        timing: Timing,
        handoff_cost: float = HANDOFF_COST,
        margin: float | None = None,
    ) -> None:
        if margin is None:
            margin = planner.strategy.margin if isinstance(planner, StrategyPlanner) else 0.0
        self._world, self._planner, self._timing = setup.world, planner, timing
        self._capacities, self._handoff_cost = np.array(setup.capacities, float), handoff_cost
        self._tracker, self._index = Tracker(setup.world), 0
        self._owners = np.full(setup.world.cells, NOBODY, np.int32)
        self._next_fleet: tuple[Sequence[float], Sequence[int]] | None = None
        self._soft = SoftFleet(setup.world, timing.step, margin, handoff_cost) if margin else None
        self.scorer = Scorer(setup.world, timing.step, handoff_cost)

    def advance(self, load: Load) -> Moment:
        """Score the next frame, and plan on it if it is time to."""
        timing, index, scorer = self._timing, self._index, self.scorer
        now, handoffs = timing.start + index * timing.step, self._handoffs()
        self._index += 1
        # A live strategy cannot see single avatars, so neither may a simulated one.
        self._tracker.observe(now, replace(load, avatars=None))
        ruling, score = self._owners, self._score(load) if index else None
        if score:
            scorer.add_frame(score, load.heads.sum())
        servers = self._soft.servers if self._soft else None
        fleet_changed = self._change_fleet()
        due = fleet_changed or index % timing.frames_per_plan == 0
        seconds = self._plan(load, ruling, fleet_changed) if due else None
        assert index or seconds is not None, "a planner must plan on the first frame"
        if self._soft:
            self._soft.choose(_avatars_of(load), self._owners, self._capacities)
        if score is None:
            ruling, servers, score = self._owners, None, self._score_by_cell(load)

        def find_servers() -> Int32Array:
            if servers is not None:
                return servers
            return ruling[self._world.cell_of(_avatars_of(load).frame.xy)]

        handoffs = self._handoffs() - handoffs
        return Moment(
            now,
            load,
            self._owners,
            seconds,
            score.peak,
            score.cross,
            handoffs,
            find_servers,
            score.loads,
        )

    def set_fleet(self, capacities: Sequence[float], kept: Sequence[int]) -> None:
        """Change the fleet once the next frame is scored, and plan on that frame.

        `kept` are the present indexes of the servers that stay, which come first in `capacities`.
        """
        self._next_fleet = capacities, kept

    def moments(self, loads: Iterable[Load]) -> Iterator[Moment]:
        return map(self.advance, loads)

    def run(self, loads: Iterable[Load]) -> Figures:
        for load in loads:
            self.advance(load)
        return self.scorer.figures()

    def _handoffs(self) -> float:
        return self.scorer.forced_handoffs + self.scorer.walked_handoffs

    def _score(self, load: Load) -> FrameScore:
        if self._soft:
            return self._soft.score(_avatars_of(load), self._capacities)
        return self._score_by_cell(load)

    def _score_by_cell(self, load: Load) -> FrameScore:
        owners, capacities = self._owners, self._capacities
        loads = by_server(load.weights, owners, len(capacities))
        walked = load.flows.cut(owners) * self._timing.step
        return FrameScore(loads, capacities, cross(load, owners), 0.0, walked)

    def _change_fleet(self) -> bool:
        if self._next_fleet is None:
            return False
        (capacities, kept), self._next_fleet = self._next_fleet, None
        new_indexes = np.full(len(self._capacities) + 1, NOBODY, np.int32)  # the last is NOBODY's
        new_indexes[list(kept)] = np.arange(len(kept))
        self._capacities, self._owners = np.array(capacities, float), new_indexes[self._owners]
        if self._soft:
            self._soft.renumber(new_indexes)
        return True

    def _plan(self, load: Load, ruling: Owners, fleet_changed: bool) -> float | None:
        """Ask the planner. Returns the processor time of its plan, if it made one."""
        interval, before = self._timing.frames_per_plan * self._timing.step, self._owners
        snapshot = self._tracker.snapshot(self._capacities, before, interval, self._handoff_cost)
        began = time.process_time()
        if isinstance(self._planner, StrategyPlanner):
            plan = self._planner(snapshot, fleet_changed)
        else:
            plan = self._planner(snapshot)
        if plan is None:
            return None
        seconds, self._owners = time.process_time() - began, plan
        orphaned = load.heads[(before == NOBODY) & (ruling != NOBODY)].sum()
        self.scorer.add_plan(plan, 0.0 if self._soft else forced(load, before, plan) + orphaned)
        return seconds


def _avatars_of(load: Load) -> Avatars:
    if load.avatars is None:
        raise InputError("this scenario gives only loads by cell, so it needs a margin of 0")
    return load.avatars
