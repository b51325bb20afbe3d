"""What a handoff and a split pair cost: python benchmarks/cluster/handoff_cost.py

Light clients play the built-in game on eight cell servers, under plans that differ widely in their
handoffs and in their borders. A least-squares fit then prices each, in processor time of the cell
servers, the gateway and Redis.
"""

import asyncio
import os
import sys
import time
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import uvloop
from light_clients import Crowd
from meter import cpu_seconds
from ours import IN_VIEW, Running, even_setup, scraped, zonemesh

from zonemesh import Snapshot, Strategy

PLAYERS, SERVERS, SETTLING, SECONDS = 1000, 8, 3, 6
PLANS = [{"side": side, "turning": turning} for side in (4, 2, 1) for turning in (False, True)]


@dataclass(frozen=True)
class Squares(Strategy):
    """Deals out squares of cells. If `turning`, each passes to the next server every second."""

    tolerance: float = 1.0
    side: int = 4
    turning: bool = False

    def propose(self, snapshot: Snapshot, seed: int) -> np.ndarray:
        row, column = np.divmod(np.arange(snapshot.world.cells), snapshot.world.columns)
        turn = round(snapshot.time) * self.turning
        return (column // self.side + 3 * (row // self.side) + turn) % snapshot.servers


async def sample(running: Running, settings: dict) -> list[float]:
    """Split pairs, and each second's handoffs and processor seconds, under one kind of plan."""
    pids = {name: pid for name, pid in running.pids.items() if not name.startswith("balancer")}

    async def totals() -> np.ndarray:
        moved = await asyncio.to_thread(scraped, running.api, "cell", "zonemesh_handoffs_total")
        return np.array([time.time(), moved, sum(cpu_seconds(pids).values())])

    await running.call("PUT", "strategy", {"name": "handoff_cost:Squares", "settings": settings})
    await asyncio.sleep(SETTLING)
    before = await totals()
    await asyncio.sleep(SECONDS)
    took, handoffs, processor = await totals() - before
    cross = fmean(each["cross"] for each in await running.call("GET", f"figures?since={before[0]}"))
    row = [cross * PLAYERS * IN_VIEW / 2, handoffs / took, processor / took]
    print(settings, "{:.0f} split pairs, {:.0f} handoffs/s, {:.3f} cores".format(*row), flush=True)
    return row


async def play(running: Running) -> np.ndarray:
    async with Crowd(running.connect) as crowd:
        await crowd.join([running.everywhere] * PLAYERS)
        return np.array([await sample(running, settings) for settings in PLANS * 2])


if __name__ == "__main__":
    os.environ |= {"PYTHONPATH": os.pathsep.join(sys.path), "ZONEMESH_EVERY": "1"}
    with zonemesh(even_setup(PLAYERS, SERVERS), strategy="handoff_cost:Squares") as cluster:
        rows = uvloop.run(play(cluster))
    terms = np.column_stack([np.ones(len(rows)), rows[:, :2]])
    rest, split_pair, handoff = np.linalg.lstsq(terms, rows[:, 2])[0] * 1e6
    print(
        f"A handoff costs {handoff:.0f} µs, a split pair {60 * split_pair:.0f} µs a minute, and "
        f"all else {60 * rest / PLAYERS:.0f} µs a player-minute"
    )
