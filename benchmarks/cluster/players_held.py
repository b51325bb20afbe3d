"""The most players that one fleet holds: python benchmarks/cluster/players_held.py

Locust's bots play a clumped, moving scenario in a heavy game (heavy_game.py), on servers that each
get a fixed share of a core and balance measured load. The crowd grows in steps. A step is held if
99% of ticks are on time, and a run ends after two steps in a row that are not.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import click
import httpx
from ours import tick_counts

from zonemesh.loadgen.api import Api
from zonemesh.loadgen.launch import locust_command
from zonemesh.polling import poll
from zonemesh.services.launcher.cluster import LocalCluster
from zonemesh.services.launcher.ports import free_port
from zonemesh.services.runtime.settings import LOOPBACK

GROWTH, SETTLING, ON_TIME = 1.1, 3.0, 0.99


class Step(NamedTuple):
    """One size of crowd, and the share of its ticks that were on time."""

    players: int
    on_time: float


def measure(api: Api, players: int, seconds: float) -> Step:
    before = tick_counts(api)
    time.sleep(seconds)
    ticks, late = tick_counts(api) - before
    return Step(players, 1 - late / ticks)


def grow(strategy: str, players: int, options: dict) -> list[Step]:
    """The steps of one run, from a crowd of `players`."""
    with ExitStack() as stack:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        env = {
            "ZONEMESH_GAME": "heavy_game:Heavy",
            "PYTHONPATH": os.pathsep.join(sys.path),
            "CORE_SHARE": str(options["share"]),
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
            steps.append(measure(api, players, options["seconds"]))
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
@click.option("--players", default=70, help="In the first step.")
@click.option("--seconds", default=5.0, help="Measured in each step.")
def main(names: list[str], players: int, **options) -> None:
    runs = {name: grow(name, players, options) for name in names}
    print("| Strategy | Players held |\n| --- | ---: |")
    for name, steps in runs.items():
        held = max((step.players for step in steps if step.on_time >= ON_TIME), default=0)
        print(f"| `{name}` | {held or f'under {players}'} |")


if __name__ == "__main__":
    main()
