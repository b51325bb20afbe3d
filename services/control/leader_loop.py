"""One spell as leader: the leader's decisions, given a clock, Redis and an streams.

A write that fails leaves it in doubt what Redis holds. The term then simply ends, and the next
one, under a new lease, reads what is there.
"""

import asyncio
import logging
import math
import random
import time
from collections import deque
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from zonemesh.arrays import Owners
from zonemesh.balancer.model.snapshot import Snapshot, Tracker
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.planning import proposal
from zonemesh.errors import InputError
from zonemesh.services.control.api.models import HistoryEntry, Sample, StrategyChoice
from zonemesh.services.control.membership.fleet import ConflictError
from zonemesh.services.control.membership.streams import MemberStreams
from zonemesh.services.control.overview import Overview
from zonemesh.services.control.planning.leader import PLACEMENT, Change, Leader, PlanningJob
from zonemesh.services.control.planning.strategy_registry import StrategyRegistry
from zonemesh.services.control.planning.worker import JobError, Worker
from zonemesh.services.control.state.cluster_state import ClusterState
from zonemesh.services.protocol.load_reports import LoadReport, total_load
from zonemesh.services.runtime.metrics import BalancerMetrics
from zonemesh.services.runtime.tasks import run_until_one_ends
from zonemesh.services.store.cluster import DeposedError
from zonemesh.services.store.connection import STORE_ERRORS
from zonemesh.services.store.sweep import sweep
from zonemesh.world.grid import World

log = logging.getLogger(__name__)

_REVIEW = 0.25
_SHORTEST_REVIEW = 0.02
"""Lets servers that join together share one plan."""
_RENEWAL = 1.0
_SWEEP = 1.0
_REPORTS_ARE_IN = 0.3
"""Seconds past each whole second, when servers report."""
_MOMENTS = 3600


class UnavailableError(Exception):
    """There is no leader that can reach Redis."""


@dataclass(frozen=True)
class Tuning:
    every: float
    handoff_cost: float
    plan_limit: float
    death_timeout: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if math.isnan(value):
                raise InputError(f"--{name.replace('_', '-')} must be a number")


@dataclass
class BalancerContext:
    """What a balancer keeps from one term to the next."""

    world: World
    tuning: Tuning
    strategies: StrategyRegistry
    metrics: BalancerMetrics = field(default_factory=BalancerMetrics)
    moments: deque[Sample] = field(default_factory=lambda: deque(maxlen=_MOMENTS))

    def __post_init__(self) -> None:
        self.worker = Worker(self.tuning.plan_limit)
        self._tracker = Tracker(self.world)

    def view(self) -> Snapshot:
        """The load so far. Whoever uses it fills in the fleet and the plan."""
        return self._tracker.snapshot([], None, self.tuning.every, self.tuning.handoff_cost)

    def observe(self, shares: list[LoadReport]) -> Snapshot:
        self._tracker.observe(time.monotonic(), total_load(shares, self.world.cells))
        return self.view()


class LeaderLoop:
    def __init__(self, context: BalancerContext, state: ClusterState) -> None:
        self.context, self.state = context, state
        self.leader = Leader(
            state.plan,
            context.view(),
            time.monotonic(),
            reclaiming=state.reclaiming,
            timeout=context.tuning.death_timeout,
            rng=random.SystemRandom(),
        )
        self.streams = MemberStreams(state.plan.message())
        self.overview = Overview(self.leader)
        self.over = False
        self.trouble: str | None = None
        """Why the strategy makes no plans, if it does not."""
        self._strategy: Strategy | None = None
        self._saving = asyncio.Lock()
        self._failure: Exception | None = None
        self._review_due, self._plan_due, self._sweep_due = (asyncio.Event() for _ in range(3))

    async def run(self) -> None:
        """Lead until the lease or Redis is lost, and raise that error."""
        try:
            await run_until_one_ends(
                self._renew, self._review, self._observe, self._plan, self._sweep
            )
        except UnavailableError as error:
            raise self._failure or error from None
        finally:
            self.over = True
            self.streams.dismiss()

    def review_soon(self) -> None:
        self._review_due.set()

    async def write(self, writing: Awaitable[None]) -> None:
        try:
            await writing
        except (*STORE_ERRORS, DeposedError) as error:
            self._failure = self._failure or error
            self.review_soon()
            raise UnavailableError("Redis did not confirm the change; try again") from error

    async def settle(self) -> None:
        """Bring the plan into line with the fleet, store what has changed, then tell of it."""
        began = time.monotonic()
        self.leader.review(began)
        seconds = time.monotonic() - began
        fleet = self.leader.fleet
        outbox, fleet.outbox = fleet.outbox, []
        if fleet.deaths:
            self.context.metrics.deaths.inc(fleet.deaths)
            fleet.deaths = 0
        async with self._saving:
            while self.leader.unsaved and not (self._failure or self.over):
                change = self.leader.unsaved.popleft()
                if change.record and change.record.strategy == PLACEMENT:
                    change.record.seconds = seconds
                    self._plan_due.set()
                    self._sweep_due.set()
                await self.write(self._save(change))
        if self._failure or self.over:
            raise UnavailableError("the leader has lost Redis or its lease; try again")
        for member, notice in outbox:
            self.streams.send(member, notice)

    async def swap(self, choice: StrategyChoice, strategy: Strategy, reason: str) -> None:
        await self.write(self.state.choose(choice))
        self._strategy, self.trouble = strategy, None
        self.leader.want_plan(reason)
        log.info(reason)

    async def apply(
        self, asked: PlanningJob, owners: Owners, name: str, seconds: float
    ) -> HistoryEntry:
        """Put a strategy's proposal in force, as an operator or an event asked."""
        record = self.leader.answer(asked, owners, name, seconds, time.monotonic())
        if record.result == "unchanged":
            self.leader.note(record)
        self.context.metrics.plans[record.result].inc()
        await self.settle()
        return record

    async def _save(self, change: Change) -> None:
        if change.plan:
            message = change.plan.message()
            await self.state.commit(change.plan, message)
            self.streams.publish(message)
        if record := change.record:
            record.time = time.time()
            await self.state.record(record)
            moved = record.after.cells_moved if record.after else 0
            self.context.metrics.cells_moved.inc(moved)
            result = record.error or f"{moved} cells moved"
            log.info("epoch %d, %s: %s; %s", record.epoch, record.strategy, record.reason, result)

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(_RENEWAL)
            async with asyncio.timeout(2 * _RENEWAL):
                await self.state.store.renew()
            self.streams.reassure()

    async def _review(self) -> None:
        while True:
            await self.settle()
            if self.leader.reclaiming and self.leader.has_reclaimed(time.monotonic()):
                await self.state.store.reclaimed()
                self.leader.reclaiming = False
            await _wait_for(self._review_due, _REVIEW)
            if self.leader.fleet.changes:
                await asyncio.sleep(_SHORTEST_REVIEW)

    async def _observe(self) -> None:
        while True:
            # Never twice in one second, though a timer may fire a little early.
            await asyncio.sleep((_REPORTS_ARE_IN - time.time() - 0.1) % 1 + 0.1)
            shares = self.leader.shares(time.monotonic())
            if shares is not None and self.leader.plan.servers:
                seen = await asyncio.to_thread(self.context.observe, shares)
                self.leader.see(seen, time.monotonic())
                self.context.moments.append(self.overview.moment(self.state.choice.name))
                self._plan_due.set()

    async def _plan(self) -> None:
        await self._load_strategy()
        while True:
            await self._plan_due.wait()
            self._plan_due.clear()
            if self._strategy and (due := self.leader.due(self._strategy.tolerance)):
                await self._consult(self._strategy, *due)

    async def _load_strategy(self) -> None:
        choice, create = self.state.choice, self.context.strategies.create
        try:
            _, strategy = await asyncio.to_thread(create, choice, self.state.policies)
            self._strategy = self._strategy or strategy
        except InputError as error:
            if not self._strategy:
                self.trouble = f"The stored strategy cannot run here, so swap it: {error}"
                log.error(self.trouble)

    async def _consult(self, strategy: Strategy, asked: PlanningJob, routine: bool) -> None:
        name, metrics = self.state.choice.name, self.context.metrics
        try:
            owners, seconds = await propose(self.context.worker, strategy, asked.snapshot)
        except JobError as error:
            metrics.plans["failed"].inc()
            if strategy is self._strategy:
                self.trouble = f"The strategy {name} failed, which changed nothing: {error}"
            self.leader.fail(asked, name, str(error), error.seconds, time.monotonic())
            return await self.settle()
        metrics.plan_seconds.observe(seconds)
        if strategy is not self._strategy:
            return None
        self.trouble = None
        if self.leader.is_outdated(asked):
            return None if routine else self.leader.want_plan(asked.reason)
        if routine and np.array_equal(owners, asked.snapshot.owners):
            return metrics.plans["unchanged"].inc()  # Too common to belong in the history.
        with suppress(ConflictError):  # The change of fleet has asked for a plan of its own.
            await self.apply(asked, owners, name, seconds)
        return None

    async def _sweep(self) -> None:
        while True:
            await _wait_for(self._sweep_due, _SWEEP)
            async with self._saving:
                plan = self.state.plan
            if plan.servers and not self.leader.reclaiming:
                rescued = await sweep(self.state.store.redis, plan)
                self.context.metrics.rescued.inc(rescued)


async def propose(worker: Worker, strategy: Strategy, snapshot: Snapshot) -> tuple[Owners, float]:
    """A strategy's checked proposal and its seconds. Any failure is a JobError."""
    try:
        return await worker.run(partial(proposal, strategy, snapshot, random.randrange(2**31)))
    except InputError as error:
        raise JobError(str(error), 0.0) from error


async def _wait_for(event: asyncio.Event, seconds: float) -> None:
    """Wait for the event or the time, whichever is first, and clear the event."""
    timer = asyncio.get_running_loop().call_later(seconds, event.set)
    try:
        await event.wait()
    finally:
        timer.cancel()
    event.clear()
