"""The figures of the running world, from the stored plan and the servers' reports.

With a margin, an avatar's owner cannot be told from its cell, so the figures go by who reported it.
Without one they go by cell, and so follow a new plan at once.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray, Owners
from zonemesh.balancer.model.scores import by_server, cross, forced, fragment_cells
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.strategies.planning import oversized_cells
from zonemesh.services.protocol.load_reports import LoadReport, OwnerCounts
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

_HANDOFF_SMOOTHING_SECONDS = 10.0


@dataclass(frozen=True)
class Sample:
    """The figures of one second."""

    time: float
    epoch: int
    strategy: str
    avatars: int
    peak: float
    cross: float
    fragments: int
    max_utilisation: float
    forced: float
    walked: float
    waste: float


class LiveFigures:
    """Arrays are by the plan's servers. Capacities are as stated, or measured if `by_cost`."""

    def __init__(self, plan: Plan, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.avatars = round(snapshot.latest.heads.sum())
        self.by_cost = False
        self._reports: Mapping[int, LoadReport] = {}
        self._measured_capacities: Mapping[str, float] = {}
        self._handoff_rates = np.zeros(2)
        """Forced and walked, per avatar-minute."""
        self._counted: dict[int, OwnerCounts] = {}
        self._forced_by_plans = 0.0
        self.plan = plan
        self.set_plan(plan)

    def set_plan(self, plan: Plan) -> None:
        """Takes a plan that Redis has stored."""
        self._forced_by_plans += forced(self.snapshot.latest, self._ids(self.plan), self._ids(plan))
        self.plan, count = plan, len(plan.servers)
        self.fragment_cells = np.flatnonzero(fragment_cells(self.snapshot.world, plan.owners))
        self.cells = np.bincount(plan.owners + 1, minlength=count + 1)[1:]
        self.fragments = np.bincount(plan.owners[self.fragment_cells] + 1, minlength=count + 1)[1:]
        self._update()

    def observe(
        self,
        snapshot: Snapshot,
        reports: Mapping[int, LoadReport],
        avatars: int | None,
        measured_capacities: Mapping[str, float] | None = None,
    ) -> None:
        """Takes one second's reports, by incarnation. `avatars` is an exact count, if known.

        `measured_capacities` are by id, and given only if the snapshot is in costs.
        """
        self.by_cost, self._measured_capacities = (
            bool(measured_capacities),
            measured_capacities or {},
        )
        seconds = max(snapshot.time - self.snapshot.time, 0.1)
        self.snapshot, self._reports = snapshot, reports
        heads = snapshot.latest.heads.sum()
        self.avatars = round(heads) if avatars is None else avatars
        rates = self._count_handoffs(seconds) / (max(heads, 1) * seconds / 60)
        share = -math.expm1(-seconds / _HANDOFF_SMOOTHING_SECONDS)
        self._handoff_rates += share * (rates - self._handoff_rates)
        self._update()

    def sample(self, time: float, strategy: str) -> Sample:
        forced_rate, walked_rate = self._handoff_rates.tolist()
        handoffs = self.snapshot.handoff_cost * (forced_rate + walked_rate)
        return Sample(
            time=time,
            epoch=self.plan.epoch,
            strategy=strategy,
            avatars=self.avatars,
            peak=self._peak,
            cross=self._cross,
            fragments=len(self.fragment_cells),
            max_utilisation=self._max_utilisation,
            forced=forced_rate,
            walked=walked_rate,
            waste=self._peak - 1 + self._cross + handoffs,
        )

    def weights(self) -> FloatArray:
        """By cell, whichever unit the snapshot is in."""
        if not self.by_cost:
            return self.snapshot.latest.weights
        weights = np.zeros(self.snapshot.world.cells)
        for report in self._reports.values():
            np.add.at(weights, report.cells, report.weights)
        return weights

    def oversized_cells(self) -> list[int]:
        """Cells that neither a plan nor the margin can relieve, the heaviest first."""
        if not self.plan.servers:
            return []
        snapshot = replace(self.snapshot, capacities=self._usable_capacities)
        return oversized_cells(snapshot, self.plan.margin if self._has_margin else 0)

    def _update(self) -> None:
        plan, load = self.plan, self.snapshot.latest
        self._has_margin = plan.margin > 0 and any(s.soft_borders for s in plan.servers)
        if self._has_margin:
            reports = [self._reports.get(server.incarnation) for server in plan.servers]
            reports = [r.in_costs if r and self.by_cost else r for r in reports]
            self.loads: FloatArray = np.array([r.weights.sum() if r else 0.0 for r in reports])
            split = sum(report.split_pairs(plan.owners) for report in self._reports.values())
            self._cross = min(split / load.pairs, 1.0) if load.pairs else 0.0
        else:
            self.loads = by_server(load.weights, plan.owners, len(plan.servers))
            self._cross = cross(load, plan.owners)
        measured = self._measured_capacities
        typical = np.median([*measured.values()]) if measured else 0
        self.capacities = np.array(
            [measured.get(s.id, typical) or s.capacity for s in plan.servers]
        )
        # A server that takes no cells adds nothing to what the fleet can carry.
        active = [server.state == pb.SERVER_STATE_ACTIVE for server in plan.servers]
        self._usable_capacities = self.capacities[active]
        self._max_utilisation = float((self.loads / self.capacities).max(initial=0))
        total = self.loads.sum()
        fleet = total / self._usable_capacities.sum() if total else 0
        self._peak = max(float(self._max_utilisation / fleet), 1.0) if fleet else 1.0

    def _count_handoffs(self, seconds: float) -> FloatArray:
        """Forced and walked handoffs since the last reports."""
        before, reports = self._counted, self._reports
        self._counted = {key: r.owner_counts for key, r in reports.items() if r.owner_counts}
        by_plans, self._forced_by_plans = self._forced_by_plans, 0.0
        if not self._counted:
            return np.array([by_plans, self.snapshot.latest.flows.cut(self.plan.owners) * seconds])
        handoffs = np.zeros(2)
        for key in self._counted.keys() & before.keys():
            new, old = self._counted[key], before[key]
            handoffs += max(new.forced - old.forced, 0), max(new.walked - old.walked, 0)
        return handoffs

    @staticmethod
    def _ids(plan: Plan) -> Owners:
        """Each cell's owner as an incarnation, which unlike an index holds across plans."""
        return np.array([*(s.incarnation for s in plan.servers), NOBODY], np.int32)[plan.owners]
