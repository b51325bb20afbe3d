"""Players per core: Zonemesh and Colyseus in turn on one workload.

    python benchmarks/cluster/side_by_side.py
    python benchmarks/cluster/side_by_side.py --only zonemesh --players 750 --seconds 8 --rounds 1

Everyone walks, sees about 20 others, gets 10 frames and sends 2 inputs a second. Needs Node 22.
"""

import asyncio
from statistics import fmean, median

import click
import uvloop
from light_clients import Area, Connect, Crowd
from meter import Pids, Reading, read
from ours import IN_VIEW, even_setup, zonemesh
from peer import CLIENTS, colyseus

SYSTEMS = "zonemesh", *CLIENTS
MOST_FOR_SCHEMA = 1000
"""With more, that room cannot make ten ticks a second on its one thread."""


async def play(connect: Connect, pids: Pids, areas: list[Area], seconds: float) -> Reading:
    async with Crowd(connect) as crowd:
        await crowd.join(areas)
        await asyncio.sleep(min(seconds, 8))  # for the first plans, and for Node's compiler
        return await read(crowd, pids, seconds)


def run(system: str, players: int, seconds: float) -> Reading:
    setup = even_setup(players)
    areas = [(0.0, 0.0, *setup.world.size)] * players
    if system == "zonemesh":
        with zonemesh(setup) as running:
            return uvloop.run(play(running.connect, running.pids, areas, seconds))
    with colyseus(system, setup.world.size[0], players) as (pid, connect):
        return uvloop.run(play(connect, {"node": pid}, areas, seconds))


def keeps_up(reading: Reading) -> bool:
    full_views = abs(fmean(reading.tally.views) / IN_VIEW - 1) < 0.1
    return full_views and reading.frame_rate > 9.7 and not reading.dropped


@click.command(help=__doc__)
@click.option("--players", "crowds", type=int, multiple=True, default=[750, 3000])
@click.option("--only", type=click.Choice(SYSTEMS), multiple=True, default=SYSTEMS)
@click.option("--seconds", type=float, default=10)
@click.option("--rounds", type=int, default=3)
def main(crowds: list[int], only: list[str], seconds: float, rounds: int) -> None:
    rows = []
    for players in crowds:
        readings = {name: [] for name in only if name != "schema" or players <= MOST_FOR_SCHEMA}
        for _ in range(rounds):
            for system, taken in readings.items():
                taken.append(run(system, players, seconds))
                print(f"{system}: {taken[-1]}", flush=True)
        for system, taken in readings.items():
            costs = [reading.microseconds for reading in taken]
            rows.append(
                f"| {players} | {system} | {median(costs):.1f} | {min(costs):.1f}–{max(costs):.1f} "
                f"| {1e5 / median(costs):.0f} | {sum(map(keeps_up, taken))} of {rounds} |"
            )
    print("\n| Players | System | µs a player-tick | Range | Players per core | Kept up |")
    print("| ---: | --- | ---: | ---: | ---: | --- |", *rows, sep="\n")


if __name__ == "__main__":
    main()
