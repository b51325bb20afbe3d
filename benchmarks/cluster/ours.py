"""A Zonemesh cluster for a benchmark, and light clients that speak to it."""

import asyncio
import math
import tempfile
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from light_clients import SPEED, Area, Connect, Crowd, LightClient
from picows import WSMsgType, WSTransport, ws_connect
from prometheus_client.parser import text_string_to_metric_families

from zonemesh.game import walkers_codec as codec
from zonemesh.loadgen.api import Api
from zonemesh.services.launcher.cluster import LocalCluster
from zonemesh.services.protocol import player as protocol
from zonemesh.world.files import setup_toml
from zonemesh.world.grid import Setup, World

IN_VIEW = 20
_unpack_head = protocol.FRAME_HEAD.unpack_from


class Client(LightClient):
    version = 0

    def on_ws_connected(self, transport: WSTransport) -> None:
        super().on_ws_connected(transport)
        transport.send(WSMsgType.BINARY, protocol.encode_join(b"", *self.spawn))

    def input(self, number: int, x: float, y: float) -> bytes:
        return protocol.encode_input(number, codec.walk_to(x, y, SPEED))

    def read(self, message: bytes) -> int | None:
        kind, _, _, self.version, applied, _ = _unpack_head(message)
        if kind == protocol.FRAME:
            return applied
        self.playing.set()
        return None

    def view_size(self, frame: bytes) -> int:
        return _unpack_head(frame)[1]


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


class Running:
    def __init__(self, cluster: LocalCluster) -> None:
        self.cluster, self.api = cluster, Api(cluster.url, cluster.token, timeout=60)
        self.everywhere: Area = (0, 0, *cluster.setup.world.size)

    @property
    def pids(self) -> dict[str, int]:
        return {name: child.pid for name, child in self.cluster.children.items()}

    @property
    def connect(self) -> Connect:
        async def connect(crowd: Crowd, number: int, area: Area) -> LightClient:
            client, url = Client(crowd, number, area), self.cluster.gateway_urls[0]
            await ws_connect(lambda: client, url, websocket_handshake_timeout=60)
            return client

        return connect

    async def call(self, method: str, route: str, body: object = None) -> Any:
        """Without holding up the clients."""
        return await asyncio.to_thread(self.api.call, method, route, body)


@contextmanager
def zonemesh(
    setup: Setup, capacities: Sequence[float] | None = None, strategy: str | None = None
) -> Iterator[Running]:
    """Default settings: Redis, one balancer, one gateway and the cell servers."""
    with tempfile.TemporaryDirectory(prefix="zonemesh-benchmark-") as folder:
        world = Path(folder, "world.toml")
        world.write_text(setup_toml(setup))
        with LocalCluster(Path(folder), world, capacities=capacities, strategy=strategy) as cluster:
            yield Running(cluster)
