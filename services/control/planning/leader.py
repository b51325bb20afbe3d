"""The leader's decisions, with no sockets or clocks: what the plan is, and when to renew it.

Every plan made here gives each open cell to one active server. A change of fleet is met at once by
the shared placement routine, so that no cell waits for a strategy, which may be slow or broken.
"""

import math
import random
from collections import deque
from dataclasses import asdict, dataclass, replace

import numpy as np

from zonemesh.arrays import NOBODY, Int32Array, Owners
from zonemesh.balancer.model.placement import completed, filled, with_ground
from zonemesh.balancer.model.snapshot import Snapshot, Tracker
from zonemesh.balancer.strategies.planning import outcome, reason_to_plan
from zonemesh.services.control.membership.fleet import ConflictError, Fleet
from zonemesh.services.control.membership.member_state import MemberState
from zonemesh.services.control.state.records import HistoryEntry, PlanFigures
from zonemesh.services.protocol.load_reports import LoadReport, total_load
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.world.grid import World

PLACEMENT = "placement"
_LATEST_REPORT = 10.0
"""Seconds after a plan for which older reports hold planning up."""
_TIME_TO_ATTEND = 2.0
_LISTED_CHANGES = 4


@dataclass(frozen=True, eq=False)
class PlanningJob:
    """What a strategy is asked."""

    reason: str
    snapshot: Snapshot
    """Of the active servers alone."""
    ids: tuple[str, ...]
    epoch: int


@dataclass(frozen=True, eq=False)
class Change:
    """What must be stored before anyone hears of it."""

    plan: Plan | None
    record: HistoryEntry | None


class Leader:
    def __init__(
        self,
        plan: Plan,
        seen: Snapshot,
        now: float,
        *,
        reclaiming: bool,
        timeout: float,
        rng: random.Random,
    ) -> None:
        """`seen` is the load last known, if only as empty."""
        self.plan, self.seen, self.reclaiming = plan, seen, reclaiming
        self.fleet = Fleet(plan.servers, now, timeout, rng)
        self.unsaved: deque[Change] = deque()
        self._began = self._moved_at = now
        self._moved_epoch = self._highest_reported = plan.epoch
        self._load_known = False
        self._inherited = bool(plan.servers)
        self._last_moment = -math.inf
        self._at_moment = False
        self._urgent: str | None = None
        self._wanted: str | None = None
        self._note_draining()

    def admit(self, wish: pb.Registration, now: float) -> MemberState:
        member = self.fleet.admit(wish, now, readmit=self.reclaiming)
        self._highest_reported = max(self._highest_reported, wish.epoch)
        return member

    def review(self, now: float) -> None:
        """Bring the plan into line with the fleet."""
        self.fleet.review(now)
        changes = self.fleet.changes
        if changes:
            more = len(changes) - _LISTED_CHANGES
            reason = ", ".join(changes[:_LISTED_CHANGES]) + (f" and {more} more" * (more > 0))
            changes.clear()
            self._place(reason, now)
        elif self._highest_reported > self.plan.epoch:
            self._adopt(self.plan.servers, self.plan.owners, None, now)

    def has_reclaimed(self, now: float) -> bool:
        """Whether every server has had time to attend, and has written its avatars back."""
        current = "", self.plan.generation
        return now - self._began >= _TIME_TO_ATTEND and all(
            member.generation in current for member in self.fleet.servers.values()
        )

    @property
    def has_counted(self) -> bool:
        """Whether `seen` tells of the present. Until a new leader has the reports, it does not."""
        return self._load_known or not (self.plan.servers and self._highest_reported)

    def shares(self, now: float) -> list[LoadReport] | None:
        """Every server's report, or None while some are older than the last move of cells.

        Reports from both sides of a move count the avatars that moved twice or not at all, and a
        strategy shown that would undo the move.
        """
        members = self.fleet.servers.values()
        late = any(s.share_epoch < self._moved_epoch and (s.active or s.avatars) for s in members)
        if late and now - self._moved_at < _LATEST_REPORT:
            return None
        return [s.share for s in members if s.share and self.fleet.liveness.is_heard(s, now)]

    def see(self, seen: Snapshot, now: float) -> None:
        """Take the tracker's view of those reports. Planning moments fall on such views."""
        self.seen, self._load_known = seen, True
        # Views come a second apart, give or take, so the nearest one is the moment.
        self._at_moment = now - self._last_moment > seen.every - 0.5
        if self._at_moment:
            self._last_moment = now

    def want_plan(self, reason: str) -> None:
        """Plan at the next moment, whatever the peak."""
        self._wanted = reason

    def due(self, tolerance: float) -> tuple[PlanningJob, bool] | None:
        """What to ask the strategy now, if anything, and whether it is mere routine."""
        if not (self._load_known and self.plan.servers and (self._urgent or self._at_moment)):
            return None
        events = [reason for reason in (self._urgent, self._wanted) if reason]
        self._urgent = self._wanted = None
        self._at_moment = False
        question = self.question("; ".join(events))
        if events:
            return question, False
        reason = reason_to_plan(question.snapshot, tolerance)
        return (replace(question, reason=reason), True) if reason else None

    def question(self, reason: str) -> PlanningJob:
        if not self.plan.servers:
            raise ConflictError("no cell server has registered yet")
        return self._question(reason, self.plan.servers)

    def answer(
        self, asked: PlanningJob, owners: Owners, strategy: str, seconds: float, now: float
    ) -> HistoryEntry:
        """Put a checked proposal in force. Raises ConflictError if it is for another fleet."""
        self.review(now)
        current = self.question(asked.reason)
        if current.ids != asked.ids:
            raise ConflictError("the fleet has changed since this plan was made")
        record = self._record(current, owners, strategy, seconds, now)
        if record.result == "applied":
            self._adopt(self.plan.servers, _spread(self.plan.servers, owners), record, now)
        return record

    def is_outdated(self, asked: PlanningJob) -> bool:
        """Whether cells have moved since."""
        return self._moved_epoch > asked.epoch

    def note(self, record: HistoryEntry) -> None:
        """Keep in the history an attempt that changed nothing."""
        self.unsaved.append(Change(None, record))

    def fail(
        self, asked: PlanningJob, strategy: str, error: str, seconds: float, now: float
    ) -> None:
        record = HistoryEntry(
            time=now,
            epoch=self.plan.epoch,
            strategy=strategy,
            reason=asked.reason,
            result="failed",
            seconds=seconds,
            error=error,
        )
        self.note(record)

    def _place(self, reason: str, now: float) -> None:
        servers = tuple(member.server() for member in self.fleet.in_order())
        question = self._question(reason, servers)
        snapshot, world = question.snapshot, self.seen.world
        before, after = _active(self.plan.servers), _active(servers)
        # Nobody is moved in an empty world, so a cluster's start ends in an even plan.
        empty = (self._load_known or not self._inherited) and not snapshot.latest.heads.any()
        if (snapshot.owners == NOBODY).all() or (empty and after.keys() - before.keys()):
            owners = completed(snapshot, np.full_like(snapshot.owners, NOBODY))
        else:
            weights = with_ground(world, snapshot.latest.weights)
            owners = filled(world, weights, snapshot.capacities, snapshot.owners)
        if before != after:
            self._urgent = reason
        record = self._record(question, owners, PLACEMENT, 0.0, now)
        self._adopt(servers, _spread(servers, owners), record, now)

    def _question(self, reason: str, servers: tuple[pb.Server, ...]) -> PlanningJob:
        """The plan in force, with the cells of all but the active `servers` unowned."""
        capacities = _active(servers)
        place = {server: index for index, server in enumerate(capacities)}
        renumbered = np.array([*(place.get(s.id, NOBODY) for s in self.plan.servers), NOBODY])
        for server, member in self.fleet.servers.items():
            if server in capacities:
                capacities[server] = member.effective_capacity
        snapshot = replace(
            self.seen,
            capacities=np.array(list(capacities.values())),
            owners=renumbered[self.plan.owners].astype(np.int32),
        )
        return PlanningJob(reason, snapshot, tuple(place), self.plan.epoch)

    def _record(
        self, question: PlanningJob, owners: Owners, strategy: str, seconds: float, now: float
    ) -> HistoryEntry:
        before, after = figures(question.snapshot, owners)
        return HistoryEntry(
            time=now,
            epoch=self.plan.epoch,
            strategy=strategy,
            reason=question.reason,
            result="applied" if after.cells_moved else "unchanged",
            seconds=seconds,
            before=before,
            after=after,
        )

    def _adopt(
        self,
        servers: tuple[pb.Server, ...],
        owners: Owners,
        record: HistoryEntry | None,
        now: float,
    ) -> None:
        epoch = max(self.plan.epoch, self._highest_reported) + 1
        self.plan = Plan(epoch, servers, owners, self.plan.generation)
        self._note_draining()
        if record:
            record.epoch = epoch
            if record.result == "applied":
                self._moved_epoch, self._moved_at, self._at_moment = epoch, now, False
        self.unsaved.append(Change(self.plan, record))

    def _note_draining(self) -> None:
        for member in self.fleet.servers.values():
            draining = member.state == pb.SERVER_STATE_DRAINING
            member.idle_from = (member.idle_from or self.plan.epoch) if draining else None


def figures(snapshot: Snapshot, owners: Owners) -> tuple[PlanFigures, PlanFigures]:
    """Of the plan in force, and of `owners`."""
    before, after = outcome(snapshot, snapshot.owners), outcome(snapshot, owners)
    return PlanFigures(**asdict(before)), PlanFigures(**asdict(after))


def warm_up(world: World) -> None:
    """Compile all that a leader runs in its own process, by leading a made-up fleet."""
    tracker = Tracker(world)
    no_plan = Plan(0, (), np.full(world.cells, NOBODY, np.int32), "")
    seen = tracker.snapshot([])
    leader = Leader(no_plan, seen, 0, reclaiming=False, timeout=1, rng=random.Random(0))
    members = [leader.admit(pb.Registration(id=name, capacity=1), 0) for name in "ab"]
    leader.review(0)
    leader.fleet.drain(members[0], 0)
    leader.review(0)
    report = pb.Load(cells=[0], weights=[1], heads=[1], outlook=pb.Outlook())
    for second in range(2):
        tracker.observe(second, total_load([LoadReport.of(report, world.cells)], world.cells))
        tracker.snapshot([])


def _active(servers: tuple[pb.Server, ...]) -> dict[str, float]:
    return {s.id: s.capacity for s in servers if s.state == pb.SERVER_STATE_ACTIVE}


def _spread(servers: tuple[pb.Server, ...], owners: Owners) -> Int32Array:
    """Indexes among the active servers as indexes among all."""
    active = [index for index, s in enumerate(servers) if s.state == pb.SERVER_STATE_ACTIVE]
    return np.array([*active, NOBODY], np.int32)[owners]
