"""The processor time of the learned strategies' plans, by size of world.

python benchmarks/learned_plans.py ppo small medium
"""

import statistics
from itertools import islice

import click

from balancer.cases import scenario_case
from balancer.scenarios.catalogue import SIZES
from balancer.simulator import Simulation, planner_for
from balancer.strategies.catalogue import strategy_from


def plan_milliseconds(strategy: str, name: str, size: str, seconds: float) -> list[float]:
    case = scenario_case(name, size, seed=100, seconds=seconds)
    planner = planner_for(strategy_from(f"{strategy}:tolerance=1"))
    moments = Simulation(case.setup, planner, case.timing).moments(case.loads())
    return [1000 * each.plan_seconds for each in moments if each.plan_seconds is not None]


@click.command()
@click.argument("strategy")
@click.argument("sizes", nargs=-1, type=click.Choice(list(SIZES)))
def main(strategy: str, sizes: tuple[str, ...]) -> None:
    plan_milliseconds(strategy, "towns", "small", 10)  # loads the compiled kernels
    click.echo(
        "| Case | First plan, ms | Median replan | Slowest replan |\n| --- | --- | --- | --- |"
    )
    for size in sizes:
        for name in islice(("armies", "roam", "towns", "event"), 1 if size == "large" else None):
            seconds = {"small": 300, "medium": 60, "large": 20}[size]
            first, *rest = plan_milliseconds(strategy, name, size, seconds)
            times = (first, statistics.median(rest), max(rest))
            click.echo(f"| {name} {size} | " + " | ".join(f"{t:.1f}" for t in times) + " |")


if __name__ == "__main__":
    main()
