"""Runs the strategy in use whenever the leader says that a plan is due."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from zonemesh.arrays import Owners
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.planning import proposal
from zonemesh.errors import InputError
from zonemesh.services.control.errors import ConflictError
from zonemesh.services.control.planning.leader import Leader, PlanningJob, Proposal
from zonemesh.services.control.planning.worker import JobError, Worker
from zonemesh.services.control.state.cluster_state import ClusterState
from zonemesh.services.control.state.records import HistoryEntry, Swap

if TYPE_CHECKING:
    from zonemesh.services.control.context import BalancerContext

log = logging.getLogger(__name__)


class StrategyRunner:
    """The strategy in use during one term. `settle` stores and announces the leader's changes."""

    def __init__(
        self,
        context: "BalancerContext",
        state: ClusterState,
        leader: Leader,
        settle: Callable[[], Awaitable[None]],
    ) -> None:
        self.problem: str | None = None
        """Why the strategy makes no plans, if it does not."""
        self._context, self._state, self._leader, self._settle = context, state, leader, settle
        self._strategy: Strategy | None = None
        self._woken = asyncio.Event()

    def wake(self) -> None:
        """A plan may be due."""
        self._woken.set()

    async def use(self, strategy: Strategy) -> None:
        """Follows the stored choice, which `strategy` was made from. Its margin holds at once."""
        self._strategy, self.problem = strategy, None
        if swaps := self._state.pending_swaps:
            self._leader.request_plan(swaps[-1].reason)
        self._leader.margin = strategy.margin
        await self._settle()

    async def run(self) -> None:
        await self._load_strategy()
        while await self._woken.wait():
            self._woken.clear()
            if self._strategy and (job := self._leader.due_job(self._strategy.tolerance)):
                await self._plan(self._strategy, job)

    async def apply(self, proposed: Proposal, swaps: list[Swap] | None = None) -> HistoryEntry:
        """Puts a proposal in force. Raises ConflictError if it is for another fleet."""
        entry = self._leader.apply(proposed, time.monotonic())
        entry.swaps = swaps or []
        self._context.metrics.plans[entry.result].inc()
        await self._settle()
        return entry

    async def _load_strategy(self) -> None:
        state, create = self._state, self._context.strategies.create
        try:
            _, strategy = await asyncio.to_thread(create, state.choice, state.policies)
        except InputError as error:
            if not self._strategy:
                self.problem = f"The stored strategy cannot run here, so swap it: {error}"
                log.error(self.problem)
        else:
            if not self._strategy:  # Otherwise it was swapped meanwhile.
                await self.use(strategy)

    async def _plan(self, strategy: Strategy, job: PlanningJob) -> None:
        name, metrics, leader = self._state.choice.name, self._context.metrics, self._leader
        swaps = [] if job.routine else self._state.pending_swaps
        try:
            owners, seconds = await propose(self._context.worker, strategy, job.snapshot)
        except JobError as error:
            metrics.plans["failed"].inc()
            if strategy is self._strategy:
                self.problem = f"The strategy {name} failed, which changed nothing: {error}"
            leader.note_failure(job, name, str(error), error.seconds).swaps = swaps
            await self._settle()
            return
        metrics.plan_seconds.observe(seconds)
        if strategy is not self._strategy:
            return
        self.problem = None
        if leader.is_outdated(job):
            if not job.routine:
                leader.request_plan(job.reason)
        elif job.routine and np.array_equal(owners, job.snapshot.owners):
            metrics.plans["unchanged"].inc()  # Too common to belong in the history.
        else:
            try:
                await self.apply(Proposal(job, owners, name, seconds), swaps)
            except ConflictError:
                log.debug("dropped a plan, as a change of fleet has asked for another")


async def propose(worker: Worker, strategy: Strategy, snapshot: Snapshot) -> tuple[Owners, float]:
    """A strategy's checked proposal and its seconds. Any failure is a JobError."""
    try:
        return await worker.run(partial(proposal, strategy, snapshot, random.randrange(2**31)))
    except InputError as error:
        raise JobError(str(error), 0.0) from error
