"""The two costs that grow with players: python benchmarks/mesh/costs.py ticks|sends"""

import math
import multiprocessing
import resource
import selectors
import socket
import time
from statistics import median

import click
import numpy as np

from zonemesh.game.walkers import Walkers
from zonemesh.services.cell.server import Limits
from zonemesh.services.cell.warm_up import WarmUpServer, even_crowd, warm_up
from zonemesh.services.gateway.direct import sent_one_by_one
from zonemesh.services.gateway.ring import Ring
from zonemesh.services.protocol.player import TICK
from zonemesh.world.grid import World

FRAME = 280
"""Bytes in a frame that shows 20 others."""


@click.group(help=__doc__)
def main() -> None:
    pass


def seconds_of(action) -> float:
    """Processor time, after a pause as between ticks, in which the caches go cold."""
    time.sleep(TICK)
    began = time.thread_time()
    action()
    return time.thread_time() - began


@main.command()
def ticks() -> None:
    """A cell server's tick, without the network."""
    limits = Limits(100, math.inf)
    warm_up(Walkers(World()), limits)
    crowds = {f"{n:,}, 20 in view": even_crowd(n, 20) for n in (100, 1000, 10_000, 100_000)}
    for n in (1000, 4000):
        crowds[f"{n:,} in one spot"] = World(), np.random.default_rng(0).uniform(365, 385, (n, 2))
    print("| Players | Tick, ms | µs a player |\n| --- | ---: | ---: |")
    for name, (world, xy) in crowds.items():
        rehearsal = WarmUpServer(Walkers(world), limits, xy)
        took = median(seconds_of(rehearsal.tick) for _ in range(15))
        print(f"| {name} | {took * 1e3:.1f} | {took / len(xy) * 1e6:.2f} |")


def read_until_closed(address: tuple[str, int], players: int) -> None:
    selector = selectors.DefaultSelector()
    for _ in range(players):
        selector.register(socket.create_connection(address), selectors.EVENT_READ)
    while all(key.fileobj.recv(4096) for key, _ in selector.select()):
        pass


@main.command()
@click.option("--players", default=3000)
def sends(players: int) -> None:
    """A frame to each of many loopback sockets, by both of a gateway's means in turn."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (players + 100, hard))
    server = socket.create_server(("127.0.0.1", 0), backlog=players)
    arguments = server.getsockname(), players
    multiprocessing.Process(target=read_until_closed, args=arguments, daemon=True).start()
    connections = [server.accept()[0] for _ in range(players)]
    for connection in connections:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    frames = np.ones((players, FRAME), np.uint8)
    batch = (
        np.array([connection.fileno() for connection in connections], np.int32),
        frames.ctypes.data + FRAME * np.arange(players),
        np.full(players, FRAME),
    )
    means = {"io_uring": Ring().sent, "send": sent_one_by_one}
    rounds = [[seconds_of(lambda s=s: s(*batch)) for s in means.values()] for _ in range(40)]
    for name, took in zip(means, np.median(rounds, axis=0), strict=True):
        print(f"{name}: {took / players * 1e6:.1f} µs a frame")


if __name__ == "__main__":
    main()
