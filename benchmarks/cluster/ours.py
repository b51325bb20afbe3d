"""A Zonemesh cluster for a benchmark, and light clients that speak to it."""

import asyncio
import math
import ssl
import tempfile
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from light_clients import SPEED, VIEW_SAMPLE, Area, Connect, Crowd, LightClient
from picows import WSMsgType, WSTransport, ws_connect
from prometheus_client.parser import text_string_to_metric_families

from zonemesh.client import Session
from zonemesh.client.view import read_varint
from zonemesh.game import walkers_codec as codec
from zonemesh.loadgen.api import Api
from zonemesh.services.launcher.cluster import LocalCluster
from zonemesh.services.protocol import player as protocol
from zonemesh.services.runtime.settings import Tls
from zonemesh.world.files import setup_toml
from zonemesh.world.grid import Setup, World

IN_VIEW = 20


class Client(LightClient):
    """Asks for deltas. Most read only each one's counters; a sample keep the whole view."""

    def on_ws_connected(self, transport: WSTransport) -> None:
        super().on_ws_connected(transport)
        self._session, self.version, self._applied = Session(self.spawn), 0, 0
        transport.send(WSMsgType.BINARY, self._session.join())

    def input(self, number: int, x: float, y: float) -> bytes:
        return protocol.INPUT_HEAD.pack(protocol.INPUT, number) + codec.walk_to(x, y, SPEED)

    def read(self, message: bytes) -> int | None:
        if not self.number % VIEW_SAMPLE:
            self._session.receive(message)
        if message[0] != protocol.DELTA:
            self.playing.set()
            return None
        at = 2 if message[1] < 0x80 else read_varint(message, 1)[1]
        flags, at = message[at], at + 1
        if flags & 1:
            self.version, at = read_varint(message, at)
        if flags & 2:
            self._applied, at = read_varint(message, at)
        return self._applied

    def view_size(self, frame: bytes) -> int:
        return len(self._session.entities)


def even_setup(players: int, servers: int = 2) -> Setup:
    """A square in which an even crowd's players each see 20 others, and a fleet 70% used."""
    radius = World.view_radius
    side = radius * math.sqrt(players * math.pi / IN_VIEW)
    for _ in range(5):  # those near the edge see fewer
        side = radius * math.sqrt(players * (math.pi - 8 * radius / (3 * side)) / IN_VIEW)
    columns = round(side / World.cell_size)
    capacity = round(players * (IN_VIEW + 1) / 0.7 / servers)
    return Setup(World(columns, columns, side / columns), (capacity,) * servers)


def scraped(api: Api, role: str, name: str, **labels: str) -> float:
    """A Prometheus metric, summed over the processes of one kind."""
    total = 0.0
    for group in api.get("targets"):
        for target in group["targets"] if group["labels"]["role"] == role else ():
            with urllib.request.urlopen(f"http://{target}/metrics") as answer:
                families = text_string_to_metric_families(answer.read().decode())
            for sample in (sample for family in families for sample in family.samples):
                if sample.name == name and labels.items() <= sample.labels.items():
                    total += sample.value
    return total


def tick_counts(api: Api) -> np.ndarray:
    """The cell servers' ticks so far, and how many of them overran."""
    names = "zonemesh_tick_seconds_count", "zonemesh_tick_overruns_total"
    return np.array([scraped(api, "cell", name) for name in names])


class Running:
    """A cluster that has started."""

    def __init__(self, cluster: LocalCluster, tls: Tls | None) -> None:
        self._trust = tls and ssl.create_default_context(cafile=tls.ca)
        self.cluster, self.api = cluster, Api(cluster.url, cluster.token, timeout=60)
        self.everywhere: Area = (0, 0, *cluster.setup.world.size)

    @property
    def pids(self) -> dict[str, int]:
        return {name: child.pid for name, child in self.cluster.children.items()}

    @property
    def connect(self) -> Connect:
        async def connect(crowd: Crowd, number: int, area: Area) -> LightClient:
            client, url = Client(crowd, number, area), self.cluster.gateway_urls[0]
            await ws_connect(
                lambda: client, url, ssl_context=self._trust, websocket_handshake_timeout=60
            )
            return client

        return connect

    async def call(self, method: str, route: str, body: object = None) -> Any:
        """Without holding up the clients."""
        return await asyncio.to_thread(self.api.call, method, route, body)


@contextmanager
def zonemesh(
    setup: Setup,
    capacities: Sequence[float] | None = None,
    strategy: str | None = None,
    tls: Tls | None = None,
) -> Iterator[Running]:
    """Default settings: Redis, one balancer, one gateway and the cell servers."""
    with tempfile.TemporaryDirectory(prefix="zonemesh-benchmark-") as folder:
        world = Path(folder, "world.toml")
        world.write_text(setup_toml(setup))
        with LocalCluster(
            Path(folder), world, capacities=capacities, strategy=strategy, tls=tls
        ) as cluster:
            yield Running(cluster, tls)
