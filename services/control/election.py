"""Leader election: one balancer holds the lease, and the others stand by."""

import asyncio
import json
import logging
import math
import secrets
import time
from contextlib import suppress
from typing import NamedTuple

from redis.exceptions import AuthenticationError

from zonemesh.errors import InputError
from zonemesh.services.control.context import BalancerContext
from zonemesh.services.control.errors import UnavailableError
from zonemesh.services.control.leader_loop import LeaderLoop
from zonemesh.services.control.state.loading import check_world, load_state
from zonemesh.services.runtime.tasks import run_until_one_ends
from zonemesh.services.store.cluster import ClusterStore, DeposedError, Lease
from zonemesh.services.store.connection import STORE_ERRORS

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.4
_LEASE_SECONDS = 2.7
"""A standby takes over once it has seen no write of the leader's for this long."""
_ANNOUNCE_SECONDS = 5


class Addresses(NamedTuple):
    """Where a balancer serves."""

    grpc: str
    rest: str


class Election:
    """Takes the lease whenever it is free or has lapsed, and leads for as long as it holds."""

    def __init__(self, context: BalancerContext, store: ClusterStore, own: Addresses) -> None:
        self.context, self.store, self.own = context, store, own
        self.term: LeaderLoop | None = None
        """The present term as leader, or the last one until another balancer leads."""
        self.other: Addresses | None = None
        """The leader, if it is another balancer."""
        self.balancers = [own.rest]
        self.changed = asyncio.Event()
        """Set, and replaced, whenever the leader changes."""
        self._run_id = secrets.token_hex(8)
        self._lease: Lease | None = None
        self._lease_since = -math.inf
        self._has_checked_world = self._has_claimed = False
        self._redis_up = True

    def current_term(self) -> LeaderLoop:
        """Raises UnavailableError unless this balancer leads."""
        if self.term is None or self.term.over:
            raise UnavailableError("there is no leader that can reach Redis; try again")
        return self.term

    @property
    def is_leading(self) -> bool:
        return self.term is not None and not self.term.over

    async def run(self) -> None:
        await run_until_one_ends(self._keep_campaigning, self._keep_announcing)

    async def resign(self) -> None:
        """Lets a standby take over without waiting for the lease to lapse."""
        with suppress(*STORE_ERRORS, DeposedError):
            await run_until_one_ends(self.store.release, lambda: asyncio.sleep(1))

    async def _keep_campaigning(self) -> None:
        while True:
            try:
                await self._campaign()
            except DeposedError as error:
                log.warning("no longer leading: %s", error)
                continue
            except STORE_ERRORS as error:
                if isinstance(error, AuthenticationError) and not self._has_checked_world:
                    raise InputError("Redis refuses the cluster's secret") from None
                self._lease = None  # The leader could not write meanwhile either.
                self._note_redis(error)
            await asyncio.sleep(_POLL_SECONDS)

    async def _campaign(self) -> None:
        if not self._has_checked_world:
            if stored := await self.store.read():
                check_world(stored, self.context.world)
            self._has_checked_world = True
        lease = await self.store.read_lease()
        self._note_redis(None)
        if lease != self._lease:
            self._lease, self._lease_since = lease, time.monotonic()
        if self._may_claim(lease):
            self._has_claimed = True
            own = json.dumps([*self.own, self._run_id, secrets.token_hex(8)])
            if await self.store.claim(own, lease):
                await self._lead()
        elif lease.holder and (other := _addresses_in(lease)) not in (self.own, self.other):
            log.info("standing by for the leader at %s", other.grpc)
            self._set_leader(None, other)

    def _may_claim(self, lease: Lease) -> bool:
        if time.monotonic() - self._lease_since > _LEASE_SECONDS or self._run_id in lease.holder:
            return True
        if lease.holder:
            # An earlier run at this address has ended, as this one listens on its port.
            return _addresses_in(lease) == self.own and not self._has_claimed
        # A standby leaves an empty Redis to the leader, which remembers the plan.
        return not (lease.redis_is_empty and self.other)

    async def _lead(self) -> None:
        context, remembered = self.context, self.term.state if self.term else None
        state = await load_state(self.store, context.world, context.strategies.startup, remembered)
        if remembered and remembered.plan.generation != state.plan.generation:
            if state.readmitting:
                log.warning("Redis came back empty; the cell servers will write their avatars back")
            context.metrics.redis_resets.inc()
        term = LeaderLoop(context, state)
        self._set_leader(term, None)
        log.info("leading from epoch %d with %s", state.plan.epoch, state.choice.name)
        context.metrics.leader.set(1)
        try:
            await term.run()
        except (DeposedError, *STORE_ERRORS):
            raise
        except Exception:
            # Members' messages are the leader's only input, so none may end the process.
            log.exception("the leader failed, and starts again from what Redis holds")
            context.forget_load()
        finally:
            context.metrics.leader.set(0)

    def _set_leader(self, term: LeaderLoop | None, other: Addresses | None) -> None:
        self.term, self.other = term, other
        self.changed.set()
        self.changed = asyncio.Event()

    def _note_redis(self, error: Exception | None) -> None:
        if error and self._redis_up:
            log.warning("waiting for Redis: %s", str(error) or "it does not answer")
        self._redis_up = error is None
        self.context.metrics.redis_up.set(self._redis_up)

    async def _keep_announcing(self) -> None:
        while True:
            with suppress(*STORE_ERRORS):
                self.balancers = await self.store.announce(self.own.rest)
            await asyncio.sleep(_ANNOUNCE_SECONDS)


def _addresses_in(lease: Lease) -> Addresses:
    return Addresses(*json.loads(lease.holder)[:2])
