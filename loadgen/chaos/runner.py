"""One fault after another: inject it, repair it, wait for the cluster to heal, and check."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from zonemesh.arrays import StructArray
from zonemesh.loadgen.api import Unavailable
from zonemesh.loadgen.chaos.checks import TIMEOUT, wait_until_passes
from zonemesh.loadgen.chaos.cluster import ChaosCluster
from zonemesh.loadgen.chaos.faults import Fault
from zonemesh.loadgen.chaos.injector import Injector
from zonemesh.loadgen.chaos.witnesses import Witnesses
from zonemesh.services.store.snapshot import read_snapshot

GIVE_UP_ON_GATEWAY = 1.0
"""Seconds of silence from their gateway after which players resume at the other."""
REPLAN_CHANCE = 0.5
"""Of a fault landing amid the forced handoffs of a new plan."""
REPLAN_STRATEGIES = "progrega", "kdtree"

Audit = Callable[[dict[str, StructArray]], str | None]
"""Given all that Redis holds, by the name of each kind and message, returns what is wrong."""


@dataclass(frozen=True)
class Result:
    """What one fault did. Times are in seconds."""

    kind: str
    victims: list[str]
    held: float
    recovery: float
    """The longest that any player waited for a frame or for an input to be confirmed."""
    healed: float
    """From the end of the fault until all processes were back and every input durable."""
    violations: list[str]


class Runner:
    """Injects faults into a cluster on which the witnesses play."""

    def __init__(
        self,
        cluster: ChaosCluster,
        witnesses: Witnesses,
        chance: random.Random,
        audit: Audit | None,
    ) -> None:
        self._cluster, self._witnesses, self._random = cluster, witnesses, chance
        self._audit = audit

    async def settle(self) -> None:
        """Wait until the cluster is whole, and everyone's next input is durable."""
        await wait_until_passes(lambda: asyncio.to_thread(self._cluster.check_health))
        await self._witnesses.catch_up()

    async def inject(self, fault: Fault) -> Result:
        witnesses = self._witnesses
        await witnesses.spread()
        candidates = await self._candidates()
        if self._random.random() < REPLAN_CHANCE:
            await self._force_handoffs()
        for witness in witnesses.steady:
            witness.longest_wait = 0.0
            witness.endings.clear()
        gateway_of = {witness: witness.gateway for witness in witnesses.steady}
        children = self._cluster.local.children
        pids = {name: child.pid for name, child in children.items()}
        injector = Injector(self._cluster, witnesses, candidates, self._random)
        async with AsyncExitStack() as actions:
            for action in fault.actions:
                await actions.enter_async_context(injector.applied(action))
            urls = zip(
                self._cluster.names("gateway"), self._cluster.local.gateway_urls, strict=True
            )
            failed = {url for name, url in urls if name in injector.victims}
            await self._hold(fault.seconds, failed)
            repaired_at = time.monotonic()
        await self.settle()
        violations = injector.violations + witnesses.take_violations() + await self._audit_saves()
        violations += [
            f"avatar {witness.session.avatar} was disconnected, with code {witness.endings[0]}"
            for witness, gateway in gateway_of.items()
            if witness.endings and gateway not in failed and witness not in injector.may_disconnect
        ]
        violations += [
            f"{name} ended, although the fault did not end it; see its log"
            for name, pid in pids.items()
            if name not in injector.may_end and children[name].pid != pid
        ]
        measured = set(witnesses.steady) - injector.may_disconnect or witnesses.steady
        recovery = max(witness.longest_wait for witness in measured)
        healed = time.monotonic() - repaired_at
        return Result(fault.kind, injector.victims, fault.seconds, recovery, healed, violations)

    async def audit(self) -> None:
        await self._witnesses.audit(self._cluster.apis[0])

    async def _audit_saves(self) -> list[str]:
        if not self._audit:
            return []
        async with self._cluster.local.settings.connect_redis(timeout=TIMEOUT) as redis:
            problem = self._audit(await read_snapshot(redis))
        return [problem] if problem else []

    async def _candidates(self) -> dict[str, list[str]]:
        """For each role, the processes that can play it, in a random order."""
        candidates = {kind: self._cluster.names(kind) for kind in ("cell", "gateway", "redis")}
        for names in candidates.values():
            self._random.shuffle(names)
        # Victims are taken from the end, and a server that has just come back may be empty.
        servers = await asyncio.to_thread(self._cluster.apis[0].get, "servers")
        candidates["cell"].sort(key={row["id"]: row["avatars"] > 0 for row in servers}.__getitem__)
        leader = await asyncio.to_thread(self._cluster.leader)
        standbys = [name for name in self._cluster.names("balancer") if name != leader]
        return candidates | {"leader": [leader], "standby": standbys}

    async def _force_handoffs(self) -> None:
        request = {"afresh": True, "strategy": {"name": self._random.choice(REPLAN_STRATEGIES)}}
        with suppress(Unavailable):  # it lost a race with a plan of the balancer's own
            await asyncio.to_thread(self._cluster.apis[0].call, "POST", "rebalance", request)
        await asyncio.sleep(self._random.uniform(0, 0.3))

    async def _hold(self, seconds: float, failed_gateways: set[str]) -> None:
        await asyncio.sleep(min(seconds, GIVE_UP_ON_GATEWAY))
        if seconds > GIVE_UP_ON_GATEWAY:
            for witness in self._witnesses.all:
                if witness.gateway in failed_gateways:
                    witness.hang_up()
            await asyncio.sleep(seconds - GIVE_UP_ON_GATEWAY)
