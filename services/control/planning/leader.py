"""The leader's decisions, with no sockets or clocks: what the plan is, and when to renew it.

Every plan made here gives each open cell to one active server. A change of fleet is met at once by
the shared placement routine, so that no cell waits for a strategy, which may be slow or broken.
"""

import math
import random
from collections import deque
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from zonemesh.arrays import NOBODY, Owners
from zonemesh.balancer.model.placement import completed, filled, with_ground
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.strategies.planning import outcome, reason_to_plan
from zonemesh.services.control.errors import ConflictError
from zonemesh.services.control.membership.admission import check_registration
from zonemesh.services.control.membership.fleet import Fleet
from zonemesh.services.control.membership.member_state import MemberState
from zonemesh.services.control.state.records import HistoryEntry, PlanFigures
from zonemesh.services.protocol.load_reports import LoadReport
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

PLACEMENT = "placement"
_REPORT_WAIT_SECONDS = 10.0
"""After cells have moved, planning waits at most this long for every server's new report."""
_REGISTER_SECONDS = 2.0
"""For running servers to find a new leader."""
_LISTED_CHANGES = 4
_IDLE_UTILISATION = 0.02
_NOISY_PEAK = 1.15
"""Noise in measured costs can give a well-balanced fleet up to this peak."""
_AT_REST = 0.01
"""A crowd is at rest if less than this share of it has lately changed cells."""


@dataclass(frozen=True, eq=False)
class PlanningJob:
    """What a strategy is given to plan from."""

    reason: str
    snapshot: Snapshot
    """Of the active servers alone."""
    ids: tuple[str, ...]
    epoch: int
    routine: bool = False
    """True if only the load asks for it, and no event or operator."""


class Proposal(NamedTuple):
    """A strategy's checked answer to a job."""

    job: PlanningJob
    owners: Owners
    strategy: str
    seconds: float


class Change(NamedTuple):
    """What must be stored before anyone is told of it."""

    plan: Plan | None
    entry: HistoryEntry | None


class Leader:
    """Keeps the plan in line with the fleet, and says when the strategy should be asked.

    `plan` runs ahead of Redis by the changes in `unsaved`, so it must not be shown to anyone.
    """

    def __init__(
        self,
        plan: Plan,
        snapshot: Snapshot,
        now: float,
        *,
        timeout: float,
        rng: random.Random,
        reclaiming: bool = False,
        readmitting: bool = False,
    ) -> None:
        """`snapshot` is the load last known. The two flags are as in StoredCluster."""
        self.plan, self.snapshot, self.reclaiming = plan, snapshot, reclaiming
        self.margin = plan.margin
        """The strategy's. A change takes effect at the next review."""
        self.fleet = Fleet(plan.servers, now, timeout, rng)
        self.unsaved: deque[Change] = deque()
        self._capacities: dict[str, float] = {}
        """The last known, also of servers that have gone since the last plan."""
        self._rng, self._readmitting, self._generation = rng, readmitting, plan.generation
        self._reclaiming_since = self._moved_at = now
        self._moved_epoch = self._highest_epoch = plan.epoch
        self._load_known = False
        self._inherited = bool(plan.servers)
        self._last_chance = -math.inf
        self._may_plan = False
        self._urgent_reason: str | None = None
        self._requested_reason: str | None = None
        self.fleet.note_draining(plan.epoch)

    def admit(self, registration: pb.Registration, now: float) -> MemberState:
        """Raises InputError, ConflictError or FencedError if the member is refused."""
        check_registration(registration, self.plan.epoch)
        if registration.epoch > self.plan.epoch and self.plan.servers and not self.reclaiming:
            # Redis has lost that plan, and so perhaps the latest checkpoints and handoffs too.
            self._generation, self._readmitting = self._rng.randbytes(8).hex(), False
            self.reclaiming, self._reclaiming_since = True, now
        self.note_epoch(registration.epoch)
        return self.fleet.admit(registration, now, self.reclaiming and self._readmitting)

    def note_epoch(self, epoch: int) -> None:
        """Later plans get epochs above this one, which has been in force."""
        self._highest_epoch = max(self._highest_epoch, epoch)

    def review(self, now: float) -> None:
        """Brings the plan into line with the fleet and the margin."""
        self.fleet.review(now)
        changes, plan = self.fleet.changes, self.plan
        if changes:
            more = len(changes) - _LISTED_CHANGES
            reason = ", ".join(changes[:_LISTED_CHANGES]) + (f" and {more} more" * (more > 0))
            changes.clear()
            self._place(reason, now)
        elif plan.servers and (self._highest_epoch > plan.epoch or self.margin != plan.margin):
            self._adopt(plan.servers, plan.owners, None, now)

    def has_reclaimed(self, now: float) -> bool:
        """Whether every server has had time to register, and has written its avatars back."""
        return now - self._reclaiming_since >= _REGISTER_SECONDS and all(
            server.generation in ("", self._generation) for server in self.fleet.servers.values()
        )

    @property
    def has_counted(self) -> bool:
        """Whether `snapshot` is up to date. It is not until a new leader has the reports."""
        return self._load_known or not (self.plan.servers and self._highest_epoch)

    def current_reports(self, now: float) -> dict[int, LoadReport] | None:
        """The reports by incarnation, or None while some are older than the last move of cells.

        Reports from both sides of a move count the avatars that moved twice or not at all, and a
        strategy that saw this would undo the move.
        """
        servers = self.fleet.servers.values()
        late = any(s.report_epoch < self._moved_epoch and (s.active or s.avatars) for s in servers)
        if late and now - self._moved_at < _REPORT_WAIT_SECONDS:
            return None
        counts = self.fleet.liveness.report_counts
        return {s.incarnation: s.report for s in servers if s.report and counts(s, now)}

    def observe(self, snapshot: Snapshot, now: float) -> None:
        """Takes the load with those reports added. Routine plans are made on such snapshots."""
        self.snapshot, self._load_known = snapshot, True
        # Snapshots come about a second apart, so the one nearest to the due time is used.
        self._may_plan = now - self._last_chance > snapshot.every - 0.5
        if self._may_plan:
            self._last_chance = now

    def request_plan(self, reason: str) -> None:
        """Plans at the next chance, whatever the peak."""
        self._requested_reason = reason

    def due_job(self, tolerance: float) -> PlanningJob | None:
        """What the strategy should plan from now, if it should plan."""
        if not (self._load_known and self.plan.servers and (self._urgent_reason or self._may_plan)):
            return None
        events = [reason for reason in (self._urgent_reason, self._requested_reason) if reason]
        self._urgent_reason = self._requested_reason = None
        self._may_plan = False
        job = self.make_job("; ".join(events))
        if events:
            return job
        if self.fleet.by_cost and self._would_follow_noise(job.snapshot):
            return None
        reason = reason_to_plan(job.snapshot, tolerance)
        return replace(job, reason=reason, routine=True) if reason else None

    def make_job(self, reason: str) -> PlanningJob:
        if not self.plan.servers:
            raise ConflictError("no cell server has registered yet")
        return self._job_for(reason, self.plan.servers)

    def refresh_job(self, job: PlanningJob) -> PlanningJob:
        """The job on the present load and plan. Raises ConflictError if the fleet has changed."""
        current = self.make_job(job.reason)
        if current.ids != job.ids:
            raise ConflictError("the fleet has changed since this plan was made")
        return current

    def apply(self, proposed: Proposal, now: float) -> HistoryEntry:
        """Puts a proposal in force. Raises ConflictError if it is for another fleet."""
        self.review(now)
        entry = self._entry_for(proposed._replace(job=self.refresh_job(proposed.job)))
        if entry.result == "applied":
            servers = self.plan.servers
            self._adopt(servers, _among_all_servers(servers, proposed.owners), entry, now)
        else:
            self.unsaved.append(Change(None, entry))
        return entry

    def is_outdated(self, job: PlanningJob) -> bool:
        """Whether cells have moved since the job was made."""
        return self._moved_epoch > job.epoch

    def note_failure(
        self, job: PlanningJob, strategy: str, error: str, seconds: float
    ) -> HistoryEntry:
        entry = self._new_entry(job, strategy, seconds, result="failed", error=error)
        self.unsaved.append(Change(None, entry))
        return entry

    def _would_follow_noise(self, snapshot: Snapshot) -> bool:
        """Whether measured costs are nearly nothing, or nearly even under a crowd at rest."""
        if snapshot.utilisations.max() < _IDLE_UTILISATION:
            return True
        fleet, heads = self.fleet.loads(snapshot.handoff_cost), snapshot.latest.heads
        loads, capacities = np.array([fleet.loads, fleet.capacities])
        is_even = (loads * capacities.sum() <= _NOISY_PEAK * loads.sum() * capacities).all()
        return bool(
            is_even and np.abs(heads - snapshot.smoothed.heads).sum() < _AT_REST * heads.sum()
        )

    def _place(self, reason: str, now: float) -> None:
        servers = tuple(server.to_message() for server in self.fleet.in_order())
        job = self._job_for(reason, servers)
        snapshot, world = job.snapshot, self.snapshot.world
        before, after = _active_capacities(self.plan.servers), _active_capacities(servers)
        # Nobody is moved in an empty world, so a cluster's start ends in an even plan.
        empty = (self._load_known or not self._inherited) and not snapshot.latest.heads.any()
        if (snapshot.owners == NOBODY).all() or (empty and after.keys() - before.keys()):
            owners = completed(snapshot, np.full_like(snapshot.owners, NOBODY))
        else:
            weights = with_ground(world, snapshot.latest.weights)
            owners = filled(world, weights, snapshot.capacities, snapshot.owners)
        if before != after:
            self._urgent_reason = reason
        entry = self._entry_for(Proposal(job, owners, PLACEMENT, 0.0))
        if before and entry.after:
            # The job's snapshot lacks the servers that have gone, and so their load and avatars.
            old = self._job_for(reason, self.plan.servers).snapshot
            entry.before = plan_figures(old, old.owners)
            entry.after.avatars_moved = round(old.latest.heads[owners != snapshot.owners].sum())
        self._capacities = self.fleet.capacities()
        entry.deaths, self.fleet.deaths = self.fleet.deaths, []
        self._adopt(servers, _among_all_servers(servers, owners), entry, now)

    def _job_for(self, reason: str, servers: tuple[pb.Server, ...]) -> PlanningJob:
        """The plan in force, with the cells of all but the active `servers` unowned."""
        self._capacities |= self.fleet.capacities()
        capacities = _active_capacities(servers)
        indexes = {server: index for index, server in enumerate(capacities)}
        renumbered = np.array([*(indexes.get(s.id, NOBODY) for s in self.plan.servers), NOBODY])
        capacities = {
            server: self._capacities.get(server, stated) for server, stated in capacities.items()
        }
        snapshot = replace(
            self.snapshot,
            capacities=np.array(list(capacities.values())),
            owners=renumbered[self.plan.owners].astype(np.int32),
        )
        return PlanningJob(reason, snapshot, tuple(indexes), self.plan.epoch)

    def _entry_for(self, proposed: Proposal) -> HistoryEntry:
        job, owners, strategy, seconds = proposed
        before, after = (plan_figures(job.snapshot, one) for one in (job.snapshot.owners, owners))
        result = "applied" if after.cells_moved else "unchanged"
        return self._new_entry(job, strategy, seconds, result=result, before=before, after=after)

    def _new_entry(
        self, job: PlanningJob, strategy: str, seconds: float, **fields: Any
    ) -> HistoryEntry:
        """Its time is set when it is stored."""
        epoch, reason = self.plan.epoch, job.reason
        return HistoryEntry(
            time=0, epoch=epoch, strategy=strategy, reason=reason, seconds=seconds, **fields
        )

    def _adopt(
        self, servers: tuple[pb.Server, ...], owners: Owners, entry: HistoryEntry | None, now: float
    ) -> None:
        epoch = max(self.plan.epoch, self._highest_epoch) + 1
        self.plan = Plan(epoch, servers, owners, self._generation, self.margin)
        self.fleet.note_draining(epoch)
        if entry:
            entry.epoch = epoch
            if entry.result == "applied":
                self._moved_epoch, self._moved_at, self._may_plan = epoch, now, False
        self.unsaved.append(Change(self.plan, entry))


def plan_figures(snapshot: Snapshot, owners: Owners) -> PlanFigures:
    return PlanFigures(**asdict(outcome(snapshot, owners)))


def _active_capacities(servers: tuple[pb.Server, ...]) -> dict[str, float]:
    return {s.id: s.capacity for s in servers if s.state == pb.SERVER_STATE_ACTIVE}


def _among_all_servers(servers: tuple[pb.Server, ...], owners: Owners) -> Owners:
    """Turns indexes among the active servers into indexes among all."""
    active = [index for index, s in enumerate(servers) if s.state == pb.SERVER_STATE_ACTIVE]
    return np.array([*active, NOBODY], np.int32)[owners]
