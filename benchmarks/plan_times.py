"""The processor time and memory of a replan, for each strategy at each size of world.

    python benchmarks/plan_times.py anneal metis --size large

Each strategy plans at every chance, from its own last plan, on one core. The first plan and
compiling are left out of the replans' figures.
"""

import resource
import statistics
from dataclasses import replace

import click

from zonemesh.balancer.offline.cases import scenario_case
from zonemesh.balancer.offline.scenarios.registry import SIZES
from zonemesh.balancer.offline.simulator import Simulation, planner_for
from zonemesh.balancer.strategies.conformance import check_strategy
from zonemesh.balancer.strategies.registry import StrategyLoader, strategy_from


@click.command(help=__doc__)
@click.argument("strategies", nargs=-1)
@click.option("--size", "sizes", multiple=True, type=click.Choice(list(SIZES)), default=list(SIZES))
@click.option("--scenario", default="armies")
@click.option("--seconds", default=40.0)
@click.option("--seed", default=100)
def main(
    strategies: tuple[str, ...], sizes: tuple[str, ...], scenario: str, seconds: float, seed: int
) -> None:
    names = strategies or StrategyLoader().names()
    for name in names:
        check_strategy(strategy_from(name))  # compiles its kernels
    click.echo("| Size | Strategy | First plan, ms | Median replan, ms | Longest, ms |")
    click.echo("| --- | --- | --- | --- | --- |")
    for size in sizes:
        case = scenario_case(scenario, size, seed, seconds=seconds)
        for name in names:
            planner = planner_for(replace(strategy_from(name), tolerance=1.0), seed)
            moments = Simulation(case.setup, planner, case.timing).moments(case.loads())
            first, *rest = (m.plan_seconds * 1e3 for m in moments if m.plan_seconds is not None)
            figures = " | ".join(f"{ms:,.1f}" for ms in (first, statistics.median(rest), max(rest)))
            click.echo(f"| {size} | {name} | {figures} |")
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    click.echo(f"\nMost memory in the whole run, simulator included: {megabytes:,.0f} MB")


if __name__ == "__main__":
    main()
