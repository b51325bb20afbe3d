"""Memory while players keep joining and leaving: python benchmarks/cluster/soak.py

Each is a new avatar that walks and gives coins for a few seconds. Half log out, and half just drop.
"""

import asyncio
import random
import time
from collections import Counter

import click
import uvloop
from meter import private_megabytes
from ours import Running, zonemesh

from zonemesh.game import walkers_codec as codec
from zonemesh.loadgen.player import Player
from zonemesh.loadgen.walker import WalkerSession
from zonemesh.world.grid import Setup, World

REPORTS = 6


async def visit(running: Running, chance: random.Random, counts: Counter[str]) -> None:
    player = Player(WalkerSession(), running.cluster.gateway_urls)
    playing = asyncio.create_task(player.play())
    for _ in range(chance.randint(3, 9)):
        await asyncio.sleep(1)
        if player.session.frame:
            if (seen := list(player.session.entities)) and chance.random() < 0.3:
                player.send_bytes(codec.give(chance.choice(seen)))
            else:
                player.send_bytes(codec.steer(chance.uniform(-7, 7), chance.uniform(-7, 7)))
    counts.update(
        visits=1,
        unserved=int(player.session.frame is None),
        dropped=len(player.endings),
        violations=len(player.violations),
    )
    player.hang_up(leaving=chance.random() < 0.5)
    playing.cancel()


async def soak(running: Running, minutes: float, rate: float) -> None:
    chance, counts, began = random.Random(0), Counter(), time.monotonic()
    async with asyncio.TaskGroup() as visits:
        for report in range(1, REPORTS + 1):
            while time.monotonic() - began < minutes * 60 * report / REPORTS:
                visits.create_task(visit(running, chance, counts))
                await asyncio.sleep(1 / rate)
            memory = {
                name: round(size, 1) for name, size in private_megabytes(running.pids).items()
            }
            print(f"{minutes * report / REPORTS:g} min: MB {memory}; {dict(counts)}", flush=True)


@click.command(help=__doc__)
@click.option("--minutes", default=30.0)
@click.option("--rate", default=10.0, help="Joins a second.")
def main(minutes: float, rate: float) -> None:
    with zonemesh(Setup(World(8, 8), (1000, 2000, 3000))) as running:
        uvloop.run(soak(running, minutes, rate))


if __name__ == "__main__":
    main()
