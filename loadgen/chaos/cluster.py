"""A small cluster with two of everything but Redis, and every link inside it through a relay."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zonemesh.errors import InputError
from zonemesh.loadgen.api import Api
from zonemesh.loadgen.chaos.checks import TIMEOUT
from zonemesh.loadgen.chaos.network import LOOPBACK, Network
from zonemesh.services.launcher.children import Child
from zonemesh.services.launcher.cluster import LocalCluster

# Small enough that a few dozen players always meet and cross borders.
WORLD = """\
[world]
columns = 6
rows = 6
cell_size = 30
view_radius = 30

[servers]
capacities = {capacities}
"""
CAPACITY = 2000
_PORT_FOR_PEERS = {"redis": "port", "balancer": "grpc_port", "cell": "port"}


class ChaosCluster:
    """Use with `async with`. The relays live in the caller's event loop, which must not block."""

    def __init__(self, data: Path, servers: int, game: str) -> None:
        data.mkdir(parents=True, exist_ok=True)
        (data / "world.toml").write_text(WORLD.format(capacities=[CAPACITY] * servers))
        self.servers = servers
        """The count at the start."""
        self.poisoned = data / "poisoned"
        """The file that holds the id of the avatar on which the game fails, if any."""
        self.poisoned.write_text("")
        self.local = LocalCluster(
            data,
            data / "world.toml",
            balancers=2,
            gateways=2,
            restart=True,
            save_timeout=TIMEOUT,
            env={
                "ZONEMESH_GAME": "zonemesh.loadgen.chaos.games:Poisonable",
                "ZONEMESH_CHAOS_GAME": game,
                "ZONEMESH_CHAOS_POISONED": str(self.poisoned),
            },
        )
        self.network = Network(lambda name: self.local[name].pid)
        self.apis = [Api(url, self.local.token) for url in self.local.urls]
        self._names: dict[str, str] = {}
        """By the address that peers dial."""
        self._routes: dict[str, str] = {}
        """The settings with which a process dials Redis and the balancers through their relays."""

    async def __aenter__(self) -> "ChaosCluster":
        try:
            await self._put_relays_between()
            self.local.start()
            await asyncio.to_thread(self.local.wait_ready)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self.network.cut(None)
        await asyncio.to_thread(self.local.stop)
        await self.network.close()

    def names(self, kind: str) -> list[str]:
        return [child.name for child in self.local.of_kind(kind)]

    async def add_cell(self) -> None:
        """Starts one more cell server, behind the relays like the others."""
        name = self.local.next_name("cell")
        env = self._routes | {"ZONEMESH_ADVERTISE": await self._add_relay(name, 0)}
        self.network.redirect(name, self.local.add_cell(CAPACITY, env).ports["port"])

    @contextmanager
    def extra_process(self, name: str, command: list[str]) -> Iterator[Child]:
        """Runs a program that is no part of the fleet, with the settings of a gateway."""
        env = self.local["gateway-0"].env
        child = self.local.add(name, "extra", command, env=env, restart=False)
        try:
            yield child
        finally:
            self.local.children.pop(name).kill()

    def leader(self) -> str:
        """It blocks, as `check_health` does."""
        return self._names[self.apis[0].get("status")["leader"]]

    def check_health(self) -> str | None:
        """What is wrong, unless every process runs and each balancer sees the whole fleet."""
        if dead := [name for name, child in self.local.children.items() if not child.running]:
            return f"{', '.join(dead)} is not running"
        try:
            for api in self.apis:
                status, servers = api.get("status"), api.get("servers")
                active = sorted(server["id"] for server in servers if server["state"] == "active")
                if active != sorted(self.names("cell")):
                    return f"the active servers are {active}"
                if not status["ready"] or status["gateways"] != len(self.names("gateway")):
                    return f"the status is {status}"
        except InputError as error:
            return str(error)
        return None

    async def _put_relays_between(self) -> None:
        children, relays = self.local.children, {}
        for name, child in children.items():
            if flag := _PORT_FOR_PEERS.get(child.kind):
                relays[name] = await self._add_relay(name, child.ports[flag])
                child.env["ZONEMESH_ADVERTISE"] = relays[name]
        self._routes = {
            "ZONEMESH_REDIS": f"redis://{relays['redis']}",
            "ZONEMESH_BALANCER": ",".join(relays[name] for name in self.names("balancer")),
        }
        for child in children.values():
            child.env.update(self._routes)

    async def _add_relay(self, name: str, port: int) -> str:
        """Returns the address that peers dial."""
        address = f"{LOOPBACK}:{await self.network.add_relay(name, port)}"
        self._names[address] = name
        return address
