"""The most players that one fleet holds: python benchmarks/cluster/players_held.py

Locust's bots play a clumped, moving scenario in a heavy game (heavy_game.py), on servers that each
get a fixed share of a core and balance measured load. The crowd grows in steps. A step is held if
99% of ticks are on time, and a run ends after two steps in a row that are not.

The same runs give the processor time of a handoff and of a pair in view that is split between two
servers, by a least-squares fit over all steps.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import click
import httpx
import numpy as np
import psutil
from heavy_game import WORK
from ours import scraped
from scipy.optimize import nnls

from zonemesh.loadgen.api import Api
from zonemesh.loadgen.launch import locust_command
from zonemesh.polling import poll
from zonemesh.services.launcher.cluster import LocalCluster
from zonemesh.services.launcher.ports import free_port
from zonemesh.services.runtime.settings import LOOPBACK

GROWTH, SETTLING, ON_TIME = 1.1, 3.0, 0.99
TICK_RATE = 10


class Step(NamedTuple):
    """One size of crowd. Rates are for the whole fleet, in each second."""

    players: int
    on_time: float
    processor: float
    """Seconds, less the game's made-up work."""
    pairs: float
    split_pairs: float
    handoffs: float


def totals(cluster: LocalCluster, api: Api, tallies: Path) -> np.ndarray:
    """The time, ticks, late ticks, handoffs and processor seconds so far."""
    processor = 0.0
    for server in cluster.of_kind("cell"):
        worked = (tallies / str(server.pid)).read_text().split()[-1]
        processor += sum(psutil.Process(server.pid).cpu_times()[:2]) - float(worked)
    now, names = time.time(), ("tick_seconds_count", "tick_overruns_total", "handoffs_total")
    return np.array([now, *(scraped(api, "cell", f"zonemesh_{n}") for n in names), processor])


def measure(cluster: LocalCluster, api: Api, tallies: Path, players: int, seconds: float) -> Step:
    before = totals(cluster, api, tallies)
    time.sleep(seconds)
    took, ticks, late, handoffs, processor = totals(cluster, api, tallies) - before
    cross = fmean(sample["cross"] for sample in api.get(f"figures?since={before[0]}"))
    pairs = (sum(api.get("load")["weights"]) - players) / 2
    return Step(players, 1 - late / ticks, processor / took, pairs, cross * pairs, handoffs / took)


def grow(strategy: str, players: int, options: dict) -> list[Step]:
    """The steps of one run, from a crowd of `players`."""
    with ExitStack() as stack:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        env = {
            "ZONEMESH_GAME": "heavy_game:Heavy",
            "PYTHONPATH": os.pathsep.join(sys.path),
            "CORE_SHARE": str(options["share"]),
            "WORK_FOLDER": str(data),
        }
        fleet = ["auto"] * options["servers"]
        cluster = stack.enter_context(
            LocalCluster(data, None, capacities=fleet, strategy=strategy, env=env)
        )
        api, port = Api(cluster.url, cluster.token, timeout=60), free_port(LOOPBACK)
        crowd = f"--scenario={options['scenario']}", f"--seed={options['seed']}", "--loglevel=ERROR"
        command = [*locust_command(cluster.url, players, port), *crowd]
        stack.callback(
            stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)).kill
        )

        steps: list[Step] = []
        while len(steps) < 2 or max(step.on_time for step in steps[-2:]) >= ON_TIME:
            poll(lambda wanted=players: api.get("status")["avatars"] >= wanted, 120, 0.5)
            if not steps:  # Every strategy, `static` too, starts from a plan that fits the crowd.
                time.sleep(SETTLING)
                api.call("POST", "rebalance", {"afresh": True})
            time.sleep(SETTLING)
            steps.append(measure(cluster, api, data, players, options["seconds"]))
            click.echo(f"{strategy}: {players} players, {steps[-1].on_time:.1%} on time", err=True)
            players = round(players * GROWTH)
            swarm = {"user_count": players, "spawn_rate": 100}
            httpx.post(f"http://{LOOPBACK}:{port}/swarm", data=swarm, trust_env=False)
        return steps


@click.command(help=__doc__)
@click.option(
    "--strategy", "names", multiple=True, default=["static", "progrega", "kdtree", "anneal"]
)
@click.option("--scenario", default="armies")
@click.option("--seed", default=0)
@click.option("--servers", default=6)
@click.option("--share", default=0.12, help="Of a core, for each server.")
@click.option("--players", default=90, help="In the first step.")
@click.option("--seconds", default=6.0, help="Measured in each step.")
def main(names: list[str], players: int, **options) -> None:
    runs = {name: grow(name, players, options) for name in names}
    print("| Strategy | Players held |\n| --- | ---: |")
    for name, steps in runs.items():
        held = max((step.players for step in steps if step.on_time >= ON_TIME), default=0)
        print(f"| `{name}` | {held or f'under {players}'} |")

    steps = [step for steps in runs.values() for step in steps if step.on_time >= ON_TIME]
    terms = np.array([[1, s.players, s.pairs, s.split_pairs, s.handoffs] for s in steps])
    prices, misfit = nnls(terms, np.array([step.processor for step in steps]))
    _, player, pair, split_pair, handoff = prices * 1e6
    print(
        f"\nA handoff costs {handoff:.0f} µs. Each second, a player costs {player:.0f} µs beside "
        f"its {WORK * TICK_RATE * 1e6:.0f} µs of made-up work, a pair in view {pair:.1f} µs, and "
        f"{split_pair:.1f} µs more if it is split. The fit is off by "
        f"{misfit / len(steps) ** 0.5 * 1e3:.1f} ms a second over {len(steps)} steps."
    )


if __name__ == "__main__":
    main()
