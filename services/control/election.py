"""Taking turns as leader: one balancer holds the lease, and the others stand by."""

import asyncio
import json
import logging
import secrets
import time
from contextlib import suppress
from typing import NamedTuple

from redis.exceptions import AuthenticationError

from zonemesh.errors import InputError
from zonemesh.services.control.leader_loop import BalancerContext, LeaderLoop, UnavailableError
from zonemesh.services.control.state.cluster_state import check_world, open_cluster_state
from zonemesh.services.runtime.tasks import run_until_one_ends
from zonemesh.services.store.cluster import ClusterStore, DeposedError
from zonemesh.services.store.connection import STORE_ERRORS

log = logging.getLogger(__name__)

_POLL = 0.4
_HEAD_START = 3.0
"""Seconds for which a standby leaves an empty Redis to the leader, which remembers the plan."""
_PRESENCE = 5


class Addresses(NamedTuple):
    grpc: str
    rest: str


class Election:
    def __init__(self, context: BalancerContext, store: ClusterStore, own: Addresses) -> None:
        self.context, self.own = context, own
        self.term: LeaderLoop | None = None
        """The present term, or the last one until another balancer leads."""
        self.other: Addresses | None = None
        """The leader, if it is another balancer."""
        self.balancers = [own.rest]
        self.changed = asyncio.Event()
        """Set, and replaced, whenever the leader changes."""
        self._store = store
        self._other_seen = -_HEAD_START
        self._has_read = False
        self._redis_up = True

    def leading(self) -> LeaderLoop:
        if self.term is None or self.term.over:
            raise UnavailableError("there is no leader that can reach Redis; try again")
        return self.term

    @property
    def is_leading(self) -> bool:
        return self.term is not None and not self.term.over

    async def run(self) -> None:
        await run_until_one_ends(self._keep_standing, self._be_present)

    async def resign(self) -> None:
        """Let a standby take over without waiting for the lease to run out."""
        with suppress(*STORE_ERRORS, DeposedError):
            async with asyncio.timeout(1):
                await self._store.release()

    async def _keep_standing(self) -> None:
        while True:
            try:
                await self._stand()
            except DeposedError as error:
                log.warning("no longer leading: %s", error)
                continue
            except STORE_ERRORS as error:
                if isinstance(error, AuthenticationError) and not self._has_read:
                    raise InputError("Redis refuses the cluster's secret") from None
                self._note_redis(error)
            await asyncio.sleep(_POLL)

    async def _stand(self) -> None:
        context = self.context
        if not self._has_read:
            if stored := await self._store.read():
                check_world(stored, context.world)
            self._has_read = True
        lease = json.dumps([*self.own, secrets.token_hex(8)])
        holder = await self._store.claim(lease, time.monotonic() - self._other_seen > _HEAD_START)
        self._note_redis(None)
        if holder == lease:
            await self._lead()
        elif holder and (other := Addresses(*json.loads(holder)[:2])) != self.own:
            self._other_seen = time.monotonic()
            if other != self.other:
                log.info("standing by for the leader at %s", other.grpc)
                self._set(None, other)

    async def _lead(self) -> None:
        context, remembered = self.context, self.term.state if self.term else None
        state = await open_cluster_state(
            self._store, context.world, context.strategies.opening, remembered
        )
        if remembered and remembered.plan.generation != state.plan.generation:
            log.warning("Redis came back empty; the cell servers will write their avatars back")
            context.metrics.redis_resets.inc()
        term = LeaderLoop(context, state)
        self._set(term, None)
        log.info("leading from epoch %d with %s", state.plan.epoch, state.choice.name)
        context.metrics.leader.set(1)
        try:
            await term.run()
        finally:
            context.metrics.leader.set(0)

    def _set(self, term: LeaderLoop | None, other: Addresses | None) -> None:
        self.term, self.other = term, other
        self.changed.set()
        self.changed = asyncio.Event()

    def _note_redis(self, error: Exception | None) -> None:
        if error and self._redis_up:
            log.warning("waiting for Redis: %s", str(error) or "it does not answer")
        if error and self.other:
            self._other_seen = time.monotonic()
        self._redis_up = error is None
        self.context.metrics.redis_up.set(self._redis_up)

    async def _be_present(self) -> None:
        while True:
            with suppress(*STORE_ERRORS):
                self.balancers = await self._store.present(self.own.rest, 3 * _PRESENCE)
            await asyncio.sleep(_PRESENCE)
