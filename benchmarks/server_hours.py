"""Server-hours of our autoscaling, against a fixed fleet and against Kubernetes' rule.

    python -m benchmarks.server_hours evening rush

The fixed fleet is 85% used at the peak. Kubernetes' rule is shown at the target with the fewest
hours among those that keep `overload` within 1%, or else with the least overload.
"""

import itertools
import math
import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import click
import numpy as np

from zonemesh.arrays import FloatArray
from zonemesh.balancer.model.fleet_size import BOOT
from zonemesh.balancer.model.scores import HANDOFF_COST
from zonemesh.balancer.offline.autoscaling import Autoscale
from zonemesh.balancer.offline.cases import scenario_case
from zonemesh.balancer.offline.comparison.runs import Recorder
from zonemesh.balancer.offline.comparison.tables import table
from zonemesh.balancer.offline.comparison.workers import Progress, run_all
from zonemesh.balancer.offline.simulator import planner_for
from zonemesh.balancer.strategies.registry import DEFAULT, strategy_from
from zonemesh.world.grid import Setup, World

FIXED_USE, MOST_OVERLOAD = 0.85, 0.01
TARGETS = (0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7)
MEASURES = ("server_hours", "overload", "waste", "reversals")


class KubernetesRule:
    """The Horizontal Pod Autoscaler on mean utilisation, with its default behaviour."""

    def __init__(self, target: float, boot: float) -> None:
        self._target, self._due, self._replicas = target, 0.0, 0
        self._loads: list[float] = []
        self._recommended: deque[int] = deque(maxlen=300 // 15)

    def observe(
        self, time: float, loads: FloatArray, capacities: FloatArray, new_capacity: float
    ) -> int:
        self._loads.append(loads.sum())
        replicas = self._replicas or len(capacities)
        if time >= self._due:
            # Servers that are still starting count as idle, as pods that are not ready do.
            ratio = statistics.fmean(self._loads) / (replicas * new_capacity) / self._target
            self._recommended.append(
                replicas if abs(ratio - 1) <= 0.1 else math.ceil(replicas * ratio)
            )
            if self._recommended[-1] > replicas:
                self._replicas = min(self._recommended[-1], max(replicas + 4, 2 * replicas))
            else:
                self._replicas = min(replicas, max(self._recommended))
            self._due, self._loads = self._due + 15, []
        return self._replicas


def reversals(sizes: FloatArray) -> int:
    """How often the fleet turned from growing to shrinking, or back."""
    changes = np.diff(sizes)
    return int(np.count_nonzero(np.diff(np.sign(changes[changes != 0]))))


def measure(
    scenario: str,
    seed: int,
    world: World,
    avatars: int,
    servers: int,
    step: float,
    rivals: Sequence[str],
    progress: Progress,
) -> dict[tuple[str, float], dict[str, float]]:
    """Each entrant's MEASURES, by its name and its target."""
    case = scenario_case(
        scenario,
        seed=seed,
        setup=Setup(world, (1.0,) * servers),
        avatars=avatars,
        step=step,
        every=max(5, step),
    )
    weights = [load.weights.sum() for load in case.loads()]
    capacity = max(weights) / FIXED_USE / servers
    ours = Autoscale(2, 4 * servers)
    entrants = {
        (f"fixed fleet, {DEFAULT}", 0.0): (DEFAULT, None),
        (f"ours, {DEFAULT}", 0.0): (DEFAULT, ours),
    }
    for rival in rivals:
        if rival != DEFAULT:
            entrants[f"ours, {rival}", 0.0] = rival, ours
        for target in TARGETS:
            rule = partial(KubernetesRule, target)
            entrants[f"Kubernetes, {rival}", target] = rival, replace(ours, rule=rule)
    # Every fleet that scales starts half used.
    first = max(2, math.ceil(2 * weights[0] / capacity))
    recorders = {}
    for key, (strategy, autoscale) in entrants.items():
        setup = Setup(world, (capacity,) * (first if autoscale else servers))
        planner = planner_for(strategy_from(strategy), seed)
        recorders[key] = Recorder(
            replace(case, setup=setup, autoscale=autoscale), planner, HANDOFF_COST, every_frame=True
        )
    for load in case.loads():
        for recorder in recorders.values():
            recorder.advance(load)
    results = {key: recorder.result() for key, recorder in recorders.items()}
    return {
        key: result.measures | {"reversals": reversals(result.series.fleet_size)}
        for key, result in results.items()
    }


@click.command(help=__doc__)
@click.argument("scenarios", nargs=-1)
@click.option("--seed", "first_seed", default=100, help="The first seed. Tune below 100.")
@click.option("--seeds", default=3)
@click.option("--side", default=20, help="Cells along each side of the world.")
@click.option("--avatars", default=1500, help="At the peak.")
@click.option("--servers", default=16, help="Of the fixed fleet.")
@click.option("--step", default=2.5)
@click.option(
    "--rival", "rivals", multiple=True, default=["kdtree"], help="A strategy for Kubernetes' rule."
)
@click.option("--jobs", type=int, help="Processes; by default one a core.")
def main(
    scenarios: Sequence[str],
    first_seed: int,
    seeds: int,
    side: int,
    avatars: int,
    servers: int,
    step: float,
    rivals: Sequence[str],
    jobs: int | None,
) -> None:
    for scenario in scenarios or ["evening"]:
        numbers, world = range(first_seed, first_seed + seeds), World(side, side)
        tasks = [
            partial(measure, scenario, seed, world, avatars, servers, step, rivals)
            for seed in numbers
        ]
        runs = run_all(tasks, jobs)
        means = {
            key: [statistics.fmean(run[key][name] for run in runs) for name in MEASURES]
            for key in runs[0]
        }
        fixed, rows = next(iter(means.values()))[0], []
        for name, keys in itertools.groupby(
            sorted(means, key=lambda key: key[0]), lambda key: key[0]
        ):
            best = min(keys, key=lambda key: (max(means[key][1], MOST_OVERLOAD), means[key][0]))
            hours, overload, waste, turns = means[best]
            label = f"{name}, target {best[1]:g}" if best[1] else name
            rows.append(
                [
                    label,
                    f"{hours:.2f}",
                    f"{hours / fixed:.0%}",
                    f"{overload:.2%}",
                    f"{waste:.3f}",
                    f"{turns:.1f}",
                ]
            )
        header = ["Fleet", "Server-hours", "Of fixed", "Overload", "Waste", "Reversals"]
        click.echo(f"{scenario}, with {BOOT:g} s to start a server\n\n{table(header, rows)}\n")


if __name__ == "__main__":
    main()
