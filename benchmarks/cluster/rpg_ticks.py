"""Ticks on time in the example RPG: python benchmarks/cluster/rpg_ticks.py

Each player walks, and shoots twice a second. There are five saved monsters for each. A tick is on
time for a player if its frame arrives before the next tick is due; a skipped tick is not.
"""

import asyncio
import math
import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click
import numpy as np
import uvloop
from light_clients import SPEED, VIEW_SAMPLE, Area, Crowd, LightClient
from meter import cpu_seconds
from ours import Running, tick_counts
from picows import WSMsgType, WSTransport, ws_connect

from zonemesh.client import Event, Session
from zonemesh.services.launcher.cluster import LocalCluster
from zonemesh.services.protocol import player as protocol
from zonemesh.world.files import setup_toml
from zonemesh.world.grid import Setup, World

FOLDERS = [str(Path(__file__).parent), str(Path(__file__).parents[2] / "examples" / "rpg")]
sys.path += FOLDERS

import rpg  # noqa: E402

PERIOD = 1 / rpg.Rpg.tick_rate
HERO_SPEED = World.view_radius / 3
AREA_A_PLAYER = 1400
"""With its monsters, arrows and loot, a player then sees about 20 entities."""
TURN_EVERY = 6
"""Shots between changes of direction."""
SETTLING_SECONDS = 15


class Hero(LightClient):
    """Most only send inputs and drain their socket. A sample decode everything, and count."""

    def on_ws_connected(self, transport: WSTransport) -> None:
        super().on_ws_connected(transport)
        self.session, self.random = Session(self.spawn), random.Random(self.number)
        self.session.on("event", self._count_hit)
        self.delays: list[float] = []
        self.counts: Counter[str] = Counter()
        self._inputs = self._turns = 0
        transport.send(WSMsgType.BINARY, self.session.join())

    def steer(self, now: float) -> None:
        if self._turns % TURN_EVERY == 0:
            self._send(rpg.WALK, np.subtract(self._place(now + 1), self._place(now)).tolist())
        self._turns += 1
        self._send(rpg.SHOOT, (self.random.gauss(), self.random.gauss()))

    def _place(self, now: float) -> tuple[float, float]:
        """Where its even, bouncing path leads at a hero's speed."""
        return self.place(self._born + (now - self._born) * HERO_SPEED / SPEED)

    def read(self, message: bytes) -> None:
        if self.playing.is_set() and self.number % VIEW_SAMPLE:
            return
        last = self.session.frame
        if frame := self.session.receive(message):
            self.playing.set()
            if last and frame.tick > last.tick:
                self.delays.append(time.time() - frame.tick * PERIOD)
                self.counts["in view"] += len(self.session.entities)

    def _send(self, action: int, aim: tuple[float, float]) -> None:
        self._inputs += 1
        head = protocol.INPUT_HEAD.pack(protocol.INPUT, self._inputs)
        self.transport.send(WSMsgType.BINARY, head + self.session.encode(action=action, aim=aim))

    def _count_hit(self, event: Event) -> None:
        if event.name == "hurt":
            self.counts["hits"] += event.fields["attacker"] == self.session.avatar
            self.counts["wounds"] += event.source == self.session.avatar


async def play(running: Running, players: int, seconds: float) -> None:
    async def connect(crowd: Crowd, number: int, area: Area) -> LightClient:
        hero, url = Hero(crowd, number, area), running.cluster.gateway_urls[0]
        await ws_connect(lambda: hero, url, websocket_handshake_timeout=60)
        return hero

    async with Crowd(connect) as crowd:
        await crowd.join([running.everywhere] * players)
        await asyncio.sleep(SETTLING_SECONDS)
        sample, pids = [h for h in crowd.clients if not h.number % VIEW_SAMPLE], running.pids
        ticks_before = await asyncio.to_thread(tick_counts, running.api)
        for hero in sample:
            hero.delays, hero.counts = [], Counter(shots=-hero.session.me.shots)
        began, cpu_before, own_before = time.time(), cpu_seconds(pids), time.process_time()
        await asyncio.sleep(seconds)
        seconds, cpu, counts = time.time() - began, cpu_seconds(pids), Counter()
        for hero in sample:
            counts.update(hero.counts, shots=hero.session.me.shots)
        delays = np.concatenate([hero.delays for hero in sample])
        used = {name: cpu[name] - cpu_before[name] for name in cpu}
        used["clients"] = time.process_time() - own_before
        ticks, overruns = await asyncio.to_thread(tick_counts, running.api) - ticks_before
        dropped = crowd.dropped

    due, a_second = len(sample) * seconds / PERIOD, players / len(sample) / seconds
    p50, p99 = 1000 * np.percentile(delays, [50, 99])
    print(
        f"{players} players who see {counts['in view'] / len(delays):.1f} entities and are wounded "
        f"{counts['wounds'] * a_second:.0f} times a second; {counts['shots'] * a_second:.0f} "
        f"arrows a second, of which {counts['hits'] / counts['shots']:.1%} hit; {dropped} dropped\n"
        f"on time: {(delays < PERIOD).sum() / due:.2%} of ticks; from tick to frame p50 {p50:.0f} "
        f"p99 {p99:.0f} ms; {overruns:.0f} of the servers' {ticks:.0f} ticks overran\n"
        f"cores: {', '.join(f'{name} {spent / seconds:.2f}' for name, spent in used.items())}"
    )


@click.command(help=__doc__)
@click.option("--players", default=1000)
@click.option("--servers", default=2)
@click.option("--seconds", default=60.0)
def main(players: int, servers: int, seconds: float) -> None:
    columns = round(math.sqrt(players * AREA_A_PLAYER) / World.cell_size)
    setup = Setup(World(columns, columns), (round(players * 220 / servers),) * servers)
    env = {
        "ZONEMESH_GAME": "rpg_game:Crowded",
        "RPG_MONSTERS": str(5 * players),
        "PYTHONPATH": os.pathsep.join([*FOLDERS, os.environ.get("PYTHONPATH", "")]),
    }
    with tempfile.TemporaryDirectory(prefix="zonemesh-benchmark-") as folder:
        world = Path(folder, "world.toml")
        world.write_text(setup_toml(setup))
        with LocalCluster(Path(folder), world, env=env) as cluster:
            uvloop.run(play(Running(cluster, None), players, seconds))


if __name__ == "__main__":
    main()
