"""How each action of a fault is done to a cluster, and undone."""

import asyncio
import random
import signal
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from functools import partial

from zonemesh.errors import InputError
from zonemesh.loadgen.chaos.checks import wait_until_passes
from zonemesh.loadgen.chaos.cluster import CAPACITY, ChaosCluster
from zonemesh.loadgen.chaos.failover import failed_over
from zonemesh.loadgen.chaos.faults import Action
from zonemesh.loadgen.chaos.network import Cut
from zonemesh.loadgen.chaos.witnesses import Witness, Witnesses
from zonemesh.services.launcher.autoscaler import Autoscaler
from zonemesh.services.launcher.children import Child
from zonemesh.services.launcher.cluster import service_command
from zonemesh.services.protocol.player import Refusal
from zonemesh.services.runtime.tasks import cancel_and_wait

STARVED_RUN = 0.02, 0.1
STARVED_PAUSE = 0.1, 0.9
"""Seconds for which a starved process runs, and is then stopped."""


class Injector:
    """Does the actions of one fault, and notes what they excuse.

    `candidates` holds, for each role, the processes that can play it, the next one last.
    """

    def __init__(
        self,
        cluster: ChaosCluster,
        witnesses: Witnesses,
        candidates: dict[str, list[str]],
        generator: random.Random,
    ) -> None:
        self._cluster, self._witnesses = cluster, witnesses
        self._candidates, self._random = candidates, generator
        self.victims: list[str] = []
        self.may_end: set[str] = set()
        """The processes that the fault ends."""
        self.may_disconnect: set[Witness] = set()
        """The players that it disconnects, apart from those whose gateway is a victim."""
        self.violations: list[str] = []

    def applied(self, action: Action) -> AbstractAsyncContextManager[None]:
        """Entering does the action. Leaving undoes it, and waits for ended processes to start."""
        match action.how:
            case "kill" | "terminate":
                return self._ended(self._take(action.victim), action.how == "kill")
            case "freeze":
                return self._frozen(self._take(action.victim))
            case "cut":
                other = action.other and self._candidates[action.other].pop()
                return self._cut(Cut(self._take(action.victim).name, other))
            case "poison":
                return self._poisoned(self._random.choice(self._witnesses.steady))
            case "mix":
                return self._mixed_build()
            case "fail over":
                return failed_over(self._cluster, self._witnesses.catch_up)
            case "stop":
                return self._all_stopped()
            case "resize":
                return self._resized()
            case "starve":
                return self._all_starved()

    def _take(self, role: str) -> Child:
        self.victims.append(self._candidates[role].pop())
        return self._cluster.local[self.victims[-1]]

    @asynccontextmanager
    async def _ended(self, child: Child, at_once: bool) -> AsyncIterator[None]:
        pid = child.pid
        self.may_end.add(child.name)
        child.signal(signal.SIGKILL if at_once else signal.SIGTERM)
        yield
        await wait_until_passes(
            lambda: f"{child.name} was not replaced" if child.pid == pid else None
        )

    @asynccontextmanager
    async def _frozen(self, child: Child) -> AsyncIterator[None]:
        child.freeze()
        yield
        child.thaw()

    @asynccontextmanager
    async def _cut(self, cut: Cut) -> AsyncIterator[None]:
        self._cluster.network.cut(cut)
        yield
        self._cluster.network.cut(None)

    @asynccontextmanager
    async def _poisoned(self, witness: Witness) -> AsyncIterator[None]:
        avatar = witness.session.avatar

        def check_told() -> str | None:
            told = Refusal.SET_ASIDE in witness.endings
            return None if told else f"poisoned avatar {avatar}'s player has not been told"

        def check_released() -> str | None:
            try:
                self._cluster.apis[0].call("POST", f"set-aside/avatars/{avatar}/release")
            except InputError as error:
                return str(error)
            return None

        self.victims.append(f"avatar {avatar}")
        self.may_disconnect.add(witness)
        self._cluster.poisoned.write_text(str(avatar))
        await wait_until_passes(check_told)
        yield
        self._cluster.poisoned.write_text("")
        await wait_until_passes(partial(asyncio.to_thread, check_released))

    @asynccontextmanager
    async def _mixed_build(self) -> AsyncIterator[None]:
        flags = ["--game=zonemesh.loadgen.chaos.games:NewerBuild", "--port=0"]
        with ExitStack() as running:
            newer = [
                running.enter_context(
                    self._cluster.extra_process(f"newer-{kind}", service_command(kind, *flags))
                )
                for kind in ("cell", "gateway")
            ]
            yield
            await wait_until_passes(
                lambda: "a newer build still runs" if any(c.running for c in newer) else None
            )
            self.violations += [
                f"{child.name} was not told how it differs: {child.last_words()}"
                for child in newer
                if child.wait() == 0 or "visible" not in child.last_words()
            ]

    @asynccontextmanager
    async def _all_stopped(self) -> AsyncIterator[None]:
        """As systemd stops `zonemesh up`: every process gets SIGTERM, and the launcher too."""
        local = self._cluster.local
        self.may_end |= local.children.keys()
        self.may_disconnect |= set(self._witnesses.all)
        for child in local.children.values():
            child.restart = False
            child.signal(signal.SIGTERM)
        await asyncio.to_thread(local.stop_children)
        self.violations += local.losses
        for witness in self._witnesses.all:
            witness.expect_no_rewind()
        yield
        for child in local.children.values():
            child.start()
            child.restart = True

    @asynccontextmanager
    async def _resized(self) -> AsyncIterator[None]:
        """Adds a server, or drains and stops one if the fleet has grown, as `--autoscale` does."""
        local, servers = self._cluster.local, self._cluster.servers
        before = self._cluster.names("cell")
        wanted = servers if len(before) > servers else servers + 1
        autoscaler = Autoscaler(local, wanted, wanted, CAPACITY)
        spare = self._candidates["cell"][-1]

        def check_size() -> str | None:
            autoscaler.resize(wanted, spare, len(before))
            return None if len(local.of_kind("cell")) == wanted else f"{spare} has not stopped"

        if wanted > len(before):
            await self._cluster.add_cell()
        check_size()
        self.victims.append(f"{len(before)} to {wanted}")
        self.may_end |= {spare} if wanted < len(before) else set()
        yield
        await wait_until_passes(check_size)

    @asynccontextmanager
    async def _all_starved(self) -> AsyncIterator[None]:
        """Stops and continues the cluster's own processes, so the rest of the machine is spared."""

        async def starve(child: Child) -> None:
            while True:
                await asyncio.sleep(self._random.uniform(*STARVED_RUN))
                child.freeze()
                try:
                    await asyncio.sleep(self._random.uniform(*STARVED_PAUSE))
                finally:
                    child.thaw()

        tasks = [asyncio.create_task(starve(c)) for c in self._cluster.local.children.values()]
        try:
            yield
        finally:
            await cancel_and_wait(*tasks)
