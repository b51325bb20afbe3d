"""A cluster under hard crowds: python benchmarks/cluster/crowds.py NAME"""

import asyncio
import re
import subprocess
import time
from collections import Counter

import click
import numpy as np
import psutil
import uvloop
from light_clients import Crowd, Tally
from meter import private_megabytes, read
from ours import Running, even_setup, scraped, zonemesh

from zonemesh.services.protocol.player import TICK
from zonemesh.world.grid import Setup, World

SETTLE = 7.0
"""Seconds in which the balancer makes a plan and the servers carry it out."""


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--players", default=4000)
@click.option("--seconds", default=30.0)
def full(players: int, seconds: float) -> None:
    """Ticks, latency, and the memory of each player added after the first quarter."""

    async def play(running: Running) -> None:
        async with Crowd(running.connect) as crowd:
            await crowd.join([running.everywhere] * (players // 4))
            await asyncio.sleep(SETTLE)
            before, added = private_megabytes(running.pids), players - len(crowd.clients)
            await crowd.join([running.everywhere] * added)
            await asyncio.sleep(SETTLE)
            print(await read(crowd, running.pids, seconds))
            after = private_megabytes(running.pids)
            each = {name: round((after[name] - before[name]) * 1000 / added, 1) for name in after}
            print(f"{sum(each.values()):.1f} KB for each added player: {each}")

    with zonemesh(even_setup(players)) as running:
        uvloop.run(play(running))


@main.command()
@click.option("--players", default=2100)
@click.option("--rounds", default=3)
def handoffs(players: int, rounds: int) -> None:
    """The frames that players miss when one plan moves half of them: a server of two drains."""

    async def drain(running: Running, crowd: Crowd, server: str) -> None:
        versions = {client: client.version for client in crowd.clients}
        tally = crowd.tally = Tally()
        await running.call("POST", f"servers/{server}/drain")
        while all(row["state"] != "drained" for row in await running.call("GET", "servers")):
            await asyncio.sleep(0.25)
        took = time.monotonic() - tally.began
        await asyncio.sleep(1)
        late, waits = Counter(), Counter()
        for client, wait in tally.late:
            late[client] += round(wait / TICK) - 1
            waits[client] = max(waits[client], wait)
        moved = [client for client, version in versions.items() if client.version != version]
        frames = [late[client] for client in moved]
        print(
            f"{len(moved)} avatars moved within {took:.1f} s; late frames each: "
            f"p99 {np.percentile(frames, 99, method='higher')}, most {max(frames)}, "
            f"{np.count_nonzero(frames)} players had any; longest wait "
            f"{max(waits.values(), default=0) * 1000:.0f} ms (0: none over 150); "
            f"input to frame p99 {tally.percentile_ms(99):.0f} ms; {crowd.dropped} dropped"
        )
        await running.call("DELETE", f"servers/{server}/drain")

    async def play(running: Running) -> None:
        async with Crowd(running.connect) as crowd:
            await crowd.join([running.everywhere] * players)
            for turn in range(rounds):
                await asyncio.sleep(2)
                await running.call("POST", "rebalance", {"afresh": True})
                await asyncio.sleep(4)
                await drain(running, crowd, f"cell-{turn % 2}")

    with zonemesh(even_setup(players)) as running:
        uvloop.run(play(running))


@main.command()
@click.option("--players", default=1000)
@click.option("--seconds", default=15.0)
def spot(players: int, seconds: float) -> None:
    """Everyone in view of everyone, inside one cell of the default world."""

    async def play(running: Running) -> None:
        async with Crowd(running.connect) as crowd:
            await crowd.join([(365, 365, 20, 20)] * players)
            await asyncio.sleep(SETTLE)
            print(await read(crowd, running.pids, seconds))
            servers = await running.call("GET", "servers")
            busiest = max(server["busy"] for server in servers)
            weight = sum(server["load"] for server in servers) / players
            print(
                f"the busiest tick takes {busiest * TICK * 1000:.1f} ms; weight {weight:.1f} each"
            )

    with zonemesh(Setup(World(), (2000, 2000))) as running:
        uvloop.run(play(running))


@main.command()
@click.option("--players", default=1000)
@click.option("--seconds", default=10.0)
def borders(players: int, seconds: float) -> None:
    """Bytes on the wire between cell servers, as one world is split among 2, 4, 8 and 16."""
    world, capacity = World(16, 16), 4000

    async def play(running: Running) -> None:
        cluster = running.cluster
        async with Crowd(running.connect) as crowd:
            await crowd.join([running.everywhere] * players)
            for servers in (2, 4, 8, 16):
                while len(cluster.of_kind("cell")) < servers:
                    cluster.add_cell(capacity)
                    await asyncio.to_thread(cluster.wait_ready)
                afresh = {"afresh": True, "strategy": {"name": "anneal"}}
                owners = np.array((await running.call("POST", "rebalance", afresh))["owners"])
                sides = ((world.sides >= 0) & (owners[world.sides] != owners[:, None])).sum() // 2
                await asyncio.sleep(SETTLE)
                before, began = _bytes_between_servers(running), time.monotonic()
                await asyncio.sleep(seconds)
                sent = _bytes_between_servers(running) - before
                rate = sent.total() / (time.monotonic() - began) / 1000
                print(
                    f"{servers} servers, {sides} cell sides of border: {rate:.0f} KB/s, "
                    f"{rate / sides:.2f} a side, on {len(sent)} connections "
                    f"of {servers * (servers - 1)} possible"
                )

    with zonemesh(Setup(world, (capacity,) * 2), strategy="static") as running:
        uvloop.run(play(running))


@main.command()
@click.option("--players", default=1000)
@click.option("--seconds", default=8.0)
def margin(players: int, seconds: float) -> None:
    """What soft borders cost eight servers in bytes between them, and in processor time."""

    async def play(running: Running) -> None:
        def sent() -> float:
            return scraped(running.api, "cell", "zonemesh_sent_bytes_total", to="servers")

        async with Crowd(running.connect) as crowd:
            await crowd.join([running.everywhere] * players)
            for margin in (0, 1, 0, 1):
                strategy = {"name": "anneal", "settings": {"margin": margin}}
                await running.call("PUT", "strategy", strategy)
                await asyncio.sleep(SETTLE)
                before, began = await asyncio.to_thread(sent), time.monotonic()
                reading = await read(crowd, running.pids, seconds)
                rate = (await asyncio.to_thread(sent) - before) / (time.monotonic() - began)
                print(f"margin {margin}: {rate / 1000:.0f} KB/s between servers; {reading}")

    with zonemesh(even_setup(players, servers=8)) as running:
        uvloop.run(play(running))


def _bytes_between_servers(running: Running) -> Counter[tuple[int, int]]:
    """By connection from one cell server to another, TCP's own count of bytes both ways."""
    cells = running.cluster.of_kind("cell")
    listening = {cell.ports["port"] for cell in cells}
    between = {
        (socket.laddr.port, socket.raddr.port)
        for cell in cells
        for socket in psutil.Process(cell.pid).net_connections("tcp")
        if socket.raddr and socket.raddr.port in listening
    }
    counts = Counter()
    for line in subprocess.check_output(["ss", "-HOtin"], text=True).splitlines():
        ports = tuple(int(end.rpartition(":")[2]) for end in line.split()[3:5])
        if ports in between:
            counts[ports] = sum(map(int, re.findall(r"bytes_(?:acked|received):(\d+)", line)))
    return counts


if __name__ == "__main__":
    main()
