"""One fault after another: deal it, mend it, wait for the cluster to heal, and check."""

import asyncio
import random
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from zonemesh.loadgen.api import Unavailable
from zonemesh.loadgen.chaos.cluster import ChaosCluster
from zonemesh.loadgen.chaos.faults import Blow, Fault
from zonemesh.loadgen.chaos.network import Cut
from zonemesh.loadgen.chaos.polling import until_well
from zonemesh.loadgen.chaos.witnesses import Witnesses

GIVE_UP_ON_GATEWAY = 1.0
"""Seconds of silence from their gateway after which players resume at the other."""
STIR_CHANCE = 0.5
"""Of a fault landing amid the forced handoffs of a new plan."""
STIRRERS = "progrega", "kdtree"


@dataclass(frozen=True)
class Result:
    kind: str
    victims: list[str]
    held: float
    recovery: float
    """The longest that any player waited for a frame or for an input to be confirmed."""
    healed: float
    """From the end of the fault until all processes were back and every input durable."""
    violations: list[str]


class Runner:
    def __init__(self, rig: ChaosCluster, witnesses: Witnesses, chance: random.Random) -> None:
        self._rig, self._witnesses, self._chance = rig, witnesses, chance

    async def settle(self) -> None:
        """Wait until the cluster is whole, and everyone's next input is durable."""
        await until_well(lambda: asyncio.to_thread(self._rig.unhealed))
        await self._witnesses.catch_up()

    async def suffer(self, fault: Fault) -> Result:
        witnesses = self._witnesses
        await witnesses.spread()
        cast = await self._cast()
        if self._chance.random() < STIR_CHANCE:
            await self._stir()
        for witness in witnesses.steady:
            witness.longest_wait = 0.0
            witness.endings.clear()
        gateway_of = {witness: witness.gateway for witness in witnesses.steady}
        pids = {name: child.pid for name, child in self._rig.cluster.children.items()}
        victims = [self._deal(blow, cast) for blow in fault.blows]
        urls = dict(zip(self._rig.names("gateway"), self._rig.cluster.gateway_urls, strict=True))
        failed = {urls[name] for name in victims if name in urls}
        await self._hold(fault.seconds, failed)
        mended_at = time.monotonic()
        await self._mend(fault, {name: pids[name] for name in victims})
        await self.settle()
        violations = witnesses.take_violations() + [
            f"avatar {witness.session.avatar} was disconnected, with code {witness.endings[0]}"
            for witness, gateway in gateway_of.items()
            if witness.endings and gateway not in failed
        ]
        recovery = max(witness.longest_wait for witness in witnesses.steady)
        healed = time.monotonic() - mended_at
        return Result(fault.kind, victims, fault.seconds, recovery, healed, violations)

    async def audit(self) -> None:
        await self._witnesses.audit(self._rig.apis[0])

    async def _cast(self) -> dict[str, list[str]]:
        """For each role, the processes that can play it, in a random order."""
        cast = {kind: self._rig.names(kind) for kind in ("cell", "gateway", "redis")}
        for names in cast.values():
            self._chance.shuffle(names)
        # Victims are taken from the end, and a server that has just come back may be empty.
        servers = await asyncio.to_thread(self._rig.apis[0].get, "servers")
        cast["cell"].sort(key={row["id"]: row["avatars"] > 0 for row in servers}.__getitem__)
        leader = await asyncio.to_thread(self._rig.leader)
        standbys = [name for name in self._rig.names("balancer") if name != leader]
        return cast | {"leader": [leader], "standby": standbys}

    async def _stir(self) -> None:
        request = {"afresh": True, "strategy": {"name": self._chance.choice(STIRRERS)}}
        with suppress(Unavailable):  # it lost a race with a plan of the balancer's own
            await asyncio.to_thread(self._rig.apis[0].call, "POST", "rebalance", request)
        await asyncio.sleep(self._chance.uniform(0, 0.3))

    def _deal(self, blow: Blow, cast: dict[str, list[str]]) -> str:
        child = self._rig.cluster[cast[blow.victim].pop()]
        match blow.how:
            case "kill":
                child.kill()
            case "terminate":
                child.signal(signal.SIGTERM)
            case "freeze":
                child.freeze()
            case "cut":
                self._rig.network.cut(Cut(child.name, blow.other and cast[blow.other].pop()))
        return child.name

    async def _hold(self, seconds: float, failed_gateways: set[str]) -> None:
        await asyncio.sleep(min(seconds, GIVE_UP_ON_GATEWAY))
        if seconds > GIVE_UP_ON_GATEWAY:
            for witness in self._witnesses.all:
                if witness.gateway in failed_gateways:
                    witness.hang_up()
            await asyncio.sleep(seconds - GIVE_UP_ON_GATEWAY)

    async def _mend(self, fault: Fault, victims: dict[str, int]) -> None:
        """Thaw and reconnect, and wait for the launcher to replace what was ended."""
        self._rig.network.cut(None)
        for name in victims:
            self._rig.cluster[name].thaw()
        for blow, (name, pid) in zip(fault.blows, victims.items(), strict=True):
            if blow.how in ("kill", "terminate"):
                await until_well(partial(self._not_replaced, name, pid))

    def _not_replaced(self, name: str, pid: int) -> str | None:
        return f"{name} was not replaced" if self._rig.cluster[name].pid == pid else None
