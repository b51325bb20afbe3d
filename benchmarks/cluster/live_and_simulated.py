"""Does the simulator foretell a live cluster? python benchmarks/cluster/live_and_simulated.py

Each strategy balances Locust's bots on a live cluster while their movement is recorded. The
simulator then runs the same strategy on that recording. Both start from the live cluster's first
plan: one made a second later can cut the world quite differently, and `static` would keep it.
"""

import subprocess
import threading
import time
from statistics import fmean

import click
import numpy as np
from ours import Running, scraped, zonemesh

from zonemesh.arrays import Owners
from zonemesh.balancer.model.scores import HANDOFF_COST
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.offline.cases import Case, scenario_case, trace_case
from zonemesh.balancer.offline.simulator import Simulation, planner_for
from zonemesh.balancer.offline.traces.writer import TraceWriter
from zonemesh.balancer.strategies.registry import StrategyLoader
from zonemesh.loadgen.launch import locust_command
from zonemesh.loadgen.recording import record

FIGURES = "waste", "peak", "cross", "fragments", "forced", "walked"
FIRST_PLAN = 2.0
"""Seconds for carrying out the plan made afresh, whose handoffs the simulator does not count."""


def handoffs(running: Running) -> dict[str, float]:
    name = "zonemesh_handoffs_total"
    return {kind: scraped(running.api, "cell", name, kind=kind) for kind in ("forced", "walked")}


def _is_upset(entry: dict, since: float) -> bool:
    return entry["strategy"] == "placement" and entry["time"] > since - FIRST_PLAN


def first_plan(running: Running, bots: int) -> Owners:
    api = running.api
    while api.get("status")["avatars"] < bots:
        time.sleep(0.5)
    time.sleep(10)  # until the crowd's joining has left the balancer's trends
    plan = api.call("POST", "rebalance", {"afresh": True})
    time.sleep(FIRST_PLAN)
    names = [child.name for child in running.cluster.of_kind("cell")]
    return np.array([names.index(server) for server in plan["servers"]], np.int32)[plan["owners"]]


def simulated(case: Case, name: str, first: Owners) -> dict[str, float]:
    strategy = StrategyLoader().create(name)
    later = planner_for(strategy)

    def planner(snapshot: Snapshot) -> Owners | None:
        return first if snapshot.time == case.timing.start else later(snapshot)

    return vars(
        Simulation(case.setup, planner, case.timing, margin=strategy.margin).run(case.loads())
    )


def live(running: Running, writer: TraceWriter, bots: int, seconds: float) -> dict[str, float]:
    api = running.api
    ticks = scraped(api, "cell", "zonemesh_tick_seconds_count")
    began, before = time.time(), handoffs(running)
    *_, progress = record(api, writer, 1.0, seconds, threading.Event())
    after, minutes = handoffs(running), (time.time() - began) * bots / 60
    moments = api.get(f"figures?since={began}")
    figures = {key: fmean(m[key] for m in moments) for key in ("peak", "cross", "fragments")}
    figures |= {kind: (after[kind] - before[kind]) / minutes for kind in after}
    moved = figures["forced"] + figures["walked"]
    # On a machine that cannot keep up, the crowd walks slowly and the fleet is not the one given.
    rate = (scraped(api, "cell", "zonemesh_tick_seconds_count") - ticks) / (time.time() - began)
    rate /= len(running.cluster.of_kind("cell"))
    upsets = [r["reason"] for r in api.get("history?limit=200") if _is_upset(r, began)]
    if progress.missed or rate < 9.5 or upsets:
        print(
            f"Disturbed: {rate:.1f} ticks/s, {progress.missed} frames not recorded, "
            f"changes of fleet: {upsets}"
        )
    return figures | {"waste": figures["peak"] - 1 + figures["cross"] + HANDOFF_COST * moved}


@click.command(help=__doc__)
@click.option("--strategy", "names", multiple=True, default=["anneal", "progrega", "static"])
@click.option("--scenario", default="armies")
@click.option("--seed", default=0)
@click.option("--bots", default=750)
@click.option("--seconds", default=180)
def main(names: list[str], scenario: str, seed: int, bots: int, seconds: int) -> None:
    setup = scenario_case(scenario, seed=seed, avatars=bots, seconds=seconds).setup
    print(f"| Strategy | | {' | '.join(FIGURES)} |\n| --- | --- |{' ---: |' * len(FIGURES)}")
    for name in names:
        with zonemesh(setup, strategy=name) as running:
            trace = running.cluster.data / "live.csv"
            crowd = f"--scenario={scenario}", f"--seed={seed}", "--loglevel=ERROR"
            command = [*locust_command(running.cluster.url, bots, None), *crowd]
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as locust:
                try:
                    first = first_plan(running, bots)
                    with TraceWriter(trace) as writer:
                        rows = {"live": live(running, writer, bots, seconds)}
                finally:
                    locust.kill()
            rows["simulated"] = simulated(trace_case(trace, setup), name, first)
        for way, figures in rows.items():
            cells = " | ".join(f"{figures[key]:.3f}" for key in FIGURES)
            print(f"| `{name}` | {way} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
