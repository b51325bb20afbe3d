"""Runs the leader's loops while this balancer holds the lease.

After a failed write it is unknown what Redis holds. The term then ends, and the next one, under a
new lease, reads what is there.
"""

import asyncio
import logging
import random
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from zonemesh.services.control.context import BalancerContext
from zonemesh.services.control.errors import UnavailableError
from zonemesh.services.control.membership.fleet import STARTED_AGAIN
from zonemesh.services.control.membership.queries import ServerQueries
from zonemesh.services.control.membership.streams import MemberStreams
from zonemesh.services.control.planning.figures import LiveFigures
from zonemesh.services.control.planning.leader import PLACEMENT, Change, Leader
from zonemesh.services.control.planning.runner import StrategyRunner
from zonemesh.services.control.state.cluster_state import ClusterState
from zonemesh.services.control.state.records import HistoryEntry
from zonemesh.services.protocol.load_reports import LoadReport
from zonemesh.services.runtime.tasks import run_until_one_ends
from zonemesh.services.store.cluster import DeposedError
from zonemesh.services.store.connection import STORE_ERRORS
from zonemesh.services.store.counts import count_avatars, count_owned
from zonemesh.services.store.operations import StoreBusyError, count_set_aside, expire_guests
from zonemesh.services.store.sweep import sweep

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")
_REVIEW_SECONDS = 0.25
_JOIN_WINDOW_SECONDS = 0.02
"""Servers that join within this time share one plan."""
_RENEW_SECONDS = 1.0
_SWEEP_SECONDS = 1.0
_EXPIRY_SECONDS = 2.0
_REPORT_DELAY_SECONDS = 0.3
"""Servers report at each whole second. Their reports are added up this much later."""


class LeaderLoop:
    """One term as leader: joins the Leader's decisions to the clock, Redis and the members."""

    def __init__(self, context: BalancerContext, state: ClusterState) -> None:
        self.context, self.state = context, state
        self.leader = Leader(
            state.plan,
            context.snapshot(),
            time.monotonic(),
            reclaiming=state.reclaiming,
            readmitting=state.readmitting,
            timeout=context.tuning.death_timeout,
            rng=random.SystemRandom(),
        )
        self.leader.note_epoch(state.store.highest_epoch if state.readmitting else 0)
        self.leader.fleet.by_cost = context.by_cost
        self.streams = MemberStreams(state.plan.message())
        self.queries = ServerQueries(self.streams)
        self.figures = LiveFigures(state.plan, self.leader.snapshot)
        self.runner = StrategyRunner(context, state, self.leader, self.settle)
        self.refusals: dict[str, tuple[float, str]] = {}
        """By id, when and why members were last refused."""
        self.set_aside = 0, 0
        """How many avatars, and how many messages."""
        self.ended_at: float | None = None
        self._writing = asyncio.Lock()
        self._failure: Exception | None = None
        self._review_due, self._sweep_due = asyncio.Event(), asyncio.Event()

    @property
    def over(self) -> bool:
        return self.ended_at is not None

    async def run(self) -> None:
        """Leads until the lease or Redis is lost, and raises that error."""
        try:
            await run_until_one_ends(
                self._renew,
                self._review,
                self._observe,
                self.runner.run,
                self._sweep,
                self._expire_guests,
            )
        except UnavailableError as error:
            raise self._failure or error from None
        finally:
            self.ended_at = time.monotonic()
            self.streams.close_all()

    def review_soon(self) -> None:
        self._review_due.set()

    async def write(self, writing: Coroutine[Any, Any, _Result]) -> _Result:
        """Awaits a change to the state, one at a time. If it fails, the term ends."""
        try:
            async with self._writing:
                return await writing
        except (*STORE_ERRORS, DeposedError) as error:
            self._failure = self._failure or error
            self.review_soon()
            raise UnavailableError("Redis did not confirm the change; try again") from error
        finally:
            writing.close()  # It has not begun if this was cancelled while it waited.

    async def settle(self) -> None:
        """Brings the plan into line with the fleet, stores what has changed, then announces it."""
        began = time.monotonic()
        self.leader.review(began)
        fleet = self.leader.fleet
        outbox, fleet.outbox = fleet.outbox, []
        await self.write(self._save_changes(time.monotonic() - began))
        if self._failure or self.over:
            raise UnavailableError("the leader has lost Redis or its lease; try again")
        for member, notice in outbox:
            self.streams.send(member, notice)

    async def _save_changes(self, placement_seconds: float) -> None:
        while self.leader.unsaved and not (self._failure or self.over):
            change = self.leader.unsaved.popleft()
            if change.entry and change.entry.strategy == PLACEMENT:
                change.entry.seconds = placement_seconds
                await self._count_rescues(change.entry)
            await self._save(change)

    async def _save(self, change: Change) -> None:
        if change.plan:
            self.streams.publish(await self.state.commit(change.plan))
            self.figures.set_plan(change.plan)
            self.runner.wake()
            self._sweep_due.set()
        if entry := change.entry:
            entry.time = time.time()
            await self.state.add_history(entry)
            moved = entry.after.cells_moved if entry.after else 0
            self.context.metrics.cells_moved.inc(moved)
            self.context.metrics.deaths.inc(sum(d.cause != STARTED_AGAIN for d in entry.deaths))
            result = entry.error or f"{moved} cells moved"
            log.info("epoch %d, %s: %s; %s", entry.epoch, entry.strategy, entry.reason, result)

    async def _count_rescues(self, entry: HistoryEntry) -> None:
        """Counts in Redis, as a server may have died before this leader had a report from it."""
        in_redis = {s.id: s.incarnation for s in self.state.plan.servers if s.layout_checksum}
        for death in entry.deaths:
            if owner := in_redis.get(death.server):
                death.rescued = await count_owned(self.state.store.redis, owner)
        if entry.after:
            rescued = sum(death.rescued or 0 for death in entry.deaths)
            entry.after.avatars_moved = max(entry.after.avatars_moved, rescued)

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            await self.state.store.renew()
            self.streams.send_heartbeats()

    async def _review(self) -> None:
        while True:
            await self.settle()
            if self.leader.reclaiming and self.leader.has_reclaimed(time.monotonic()):
                await self.write(self.state.end_reclaim())
                self.leader.reclaiming = False
            await _wait_and_clear(self._review_due, _REVIEW_SECONDS)
            if self.leader.fleet.changes:
                await asyncio.sleep(_JOIN_WINDOW_SECONDS)

    async def _observe(self) -> None:
        context, leader = self.context, self.leader
        while True:
            # Never twice in one second, although a timer may fire a little early.
            await asyncio.sleep((_REPORT_DELAY_SECONDS - time.time() - 0.1) % 1 + 0.1)
            self.streams.send_fleet_loads(leader.fleet.loads(context.tuning.handoff_cost))
            reports = leader.current_reports(time.monotonic())
            if reports is not None and self.state.plan.servers:
                await self._count(reports)
                self.runner.wake()

    async def _count(self, reports: dict[int, LoadReport]) -> None:
        context, fleet, figures = self.context, self.leader.fleet, self.figures
        by_cost, avatars = fleet.all_measure(), await self._count_avatars()
        snapshot = await asyncio.to_thread(context.observe, reports.values(), by_cost)
        fleet.by_cost, now = by_cost, time.monotonic()
        capacities = fleet.capacities()
        self.leader.observe(snapshot, now)
        figures.observe(snapshot, reports, avatars, capacities if by_cost else None)
        context.samples.append(figures.sample(time.time(), self.state.choice.name))
        loads = dict(zip((s.id for s in figures.plan.servers), figures.loads, strict=True))
        if ids := [s.id for s in fleet.in_order() if s.active and s.id in loads]:
            columns = (np.array([by_id[one] for one in ids]) for by_id in (loads, capacities))
            context.scaling.observe(now, ids, *columns)

    async def _count_avatars(self) -> int | None:
        """Redis's count, if the servers keep avatars there. Reports miss those in mid-handoff."""
        servers = self.leader.fleet.servers.values()
        if not any(server.layout_checksum and server.attending for server in servers):
            return None
        if self.leader.reclaiming:
            return None
        return await count_avatars(self.state.store.redis)

    async def _sweep(self) -> None:
        while True:
            await _wait_and_clear(self._sweep_due, _SWEEP_SECONDS)
            plan = self.state.plan
            if plan.servers and not self.leader.reclaiming:
                self.context.metrics.rescued.inc(await sweep(self.state.store.redis, plan))
            self.set_aside = await count_set_aside(self.state.store.redis)

    async def _expire_guests(self) -> None:
        while True:
            await asyncio.sleep(_EXPIRY_SECONDS)
            if (seconds := self.state.guest_expiry) and not self.leader.reclaiming:
                with suppress(StoreBusyError):
                    if count := await expire_guests(self.state.store.redis, time.time() - seconds):
                        log.info("deleted %d guests that were away for %g seconds", count, seconds)


async def _wait_and_clear(event: asyncio.Event, seconds: float) -> None:
    """Waits for the event, but no longer than `seconds`."""
    timer = asyncio.get_running_loop().call_later(seconds, event.set)
    try:
        await event.wait()
    finally:
        timer.cancel()
    event.clear()
