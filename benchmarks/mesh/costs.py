"""Times a cell server's tick, without the network: python benchmarks/mesh/costs.py"""

import math
import time
from statistics import median

import numpy as np

from zonemesh.game.walkers import Walkers
from zonemesh.services.cell.server import Limits
from zonemesh.services.cell.warm_up import WarmUpServer, even_crowd, warm_up
from zonemesh.services.protocol.player import TICK
from zonemesh.world.grid import World


def seconds_of(action) -> float:
    """Processor time, after a pause as between ticks, in which the caches go cold."""
    time.sleep(TICK)
    began = time.thread_time()
    action()
    return time.thread_time() - began


def main() -> None:
    limits = Limits(100, math.inf)
    warm_up(Walkers(World()), limits)
    crowds = {f"{n:,}, 20 in view": even_crowd(n, 20) for n in (100, 1000, 10_000, 100_000)}
    for n in (1000, 4000):
        crowds[f"{n:,} in one spot"] = World(), np.random.default_rng(0).uniform(365, 385, (n, 2))
    print("| Players | Tick, ms | µs a player |\n| --- | ---: | ---: |")
    for name, (world, xy) in crowds.items():
        server = WarmUpServer(Walkers(world), limits, xy)
        took = median(seconds_of(server.tick) for _ in range(15))
        print(f"| {name} | {took * 1e3:.1f} | {took / len(xy) * 1e6:.2f} |")


if __name__ == "__main__":
    main()
