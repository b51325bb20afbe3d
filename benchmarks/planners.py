"""Strategies' waste against the yardstick: the best published planner on each case.

    python -m benchmarks.planners anneal anneal:margin=0 --keep ~/rivals.json

The yardstick is the least mean waste of four planners, each at its best tolerance. Two more rivals
stand beside it: the best of those planners with our margin, and a kd-tree with nearly free cuts.
"""

import json
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import click

from benchmarks.planner_cases import GROUPS, TRACES, make_case, with_fine_cells
from zonemesh.balancer.model.scores import HANDOFF_COST
from zonemesh.balancer.offline.comparison.sweeps import TOLERANCES
from zonemesh.balancer.offline.simulator import Simulation, planner_for
from zonemesh.balancer.strategies.contract import DEFAULT_MARGIN
from zonemesh.balancer.strategies.registry import strategy_from

PLANNERS = ("progrega", "progrega-kf", "kdtree", "metis")
FINE_TOLERANCES = (1.0, *TOLERANCES)


@dataclass
class Runner:
    """Runs strategies on cases, and keeps the rivals' results in a file if it is given one."""

    handoff_cost: float
    keep: Path | None
    kept: dict[str, list[float]] = field(default_factory=dict)
    """By run: waste without handoffs, and handoffs per avatar-minute."""

    def wastes(
        self, name: str, seeds: Sequence[int], texts: Sequence[str], fine: bool = False
    ) -> list[float]:
        """Each strategy's mean waste."""
        by_seed = [self._run(name, seed, texts, fine) for seed in seeds]
        return [
            statistics.fmean(self._waste(*run) for run in runs)
            for runs in zip(*by_seed, strict=True)
        ]

    def best(
        self,
        name: str,
        seeds: Sequence[int],
        planners: Sequence[str],
        margin: float = 0,
        fine: bool = False,
    ) -> list[tuple[float, float]]:
        """Each published planner's least mean waste, and the tolerance that gives it."""
        tolerances = FINE_TOLERANCES if fine else TOLERANCES
        texts = [f"{each}:tolerance={t},margin={margin:g}" for each in planners for t in tolerances]
        # No rival uses its seed, so one run on a trace stands for all.
        wastes = iter(self.wastes(name, [0] if name in TRACES else seeds, texts, fine))
        return [min((next(wastes), t) for t in tolerances) for _ in planners]

    def _waste(self, without_handoffs: float, handoffs: float) -> float:
        return without_handoffs + self.handoff_cost * handoffs

    def _run(self, name: str, seed: int, texts: Sequence[str], fine: bool) -> list[list[float]]:
        def key(text: str) -> str:
            # With hard borders, a published planner's choices do not depend on the handoff cost.
            cost = "" if text.endswith("margin=0") else self.handoff_cost
            return f"{name}{' fine' * fine}|{seed}|{text}|{cost}"

        if self.keep and self.keep.exists():
            self.kept |= json.loads(self.keep.read_text())
        results = {text: self.kept[key(text)] for text in texts if key(text) in self.kept}
        if missing := [text for text in texts if text not in results]:
            results |= zip(missing, self._simulate(name, seed, missing, fine), strict=True)
            self.kept |= {key(t): results[t] for t in missing if t.partition(":")[0] in PLANNERS}
            if self.keep:
                self.keep.write_text(json.dumps(self.kept, indent=1))
        return [results[text] for text in texts]

    def _simulate(
        self, name: str, seed: int, texts: Sequence[str], fine: bool
    ) -> list[list[float]]:
        case = with_fine_cells(make_case(name, seed)) if fine else make_case(name, seed)
        simulate = partial(
            Simulation, case.setup, timing=case.timing, handoff_cost=self.handoff_cost
        )
        simulations = [simulate(planner_for(strategy_from(text), seed)) for text in texts]
        for load in case.loads():
            for simulation in simulations:
                simulation.advance(load)
        figures = (simulation.scorer.figures() for simulation in simulations)
        return [[each.peak - 1 + each.cross, each.forced + each.walked] for each in figures]


def line(*cells: str) -> None:
    click.echo(f"| {' | '.join(cells)} |")


def mean_line(label: str, rows: Iterable[Sequence[float]]) -> None:
    means = [f"{statistics.geometric_mean(column):.2f}×" for column in zip(*rows, strict=True)]
    line(f"**{label}**", "", *means)


@click.command(help=__doc__)
@click.argument("strategies", nargs=-1)
@click.option(
    "--group", "-g", "groups", multiple=True, type=click.Choice(list(GROUPS)), default=list(GROUPS)
)
@click.option("--seed", "first_seed", default=100, help="The first seed. Tune below 100.")
@click.option("--seeds", "count", default=3, help="Seeds for small worlds and traces.")
@click.option("--medium-seeds", "medium_count", default=1, help="Seeds for medium worlds.")
@click.option("--handoff-cost", default=HANDOFF_COST)
@click.option("--fine/--no-fine", default=True, help="The kd-tree on cells of a quarter the side.")
@click.option("--soft/--no-soft", default=True, help="The best planner with our margin.")
@click.option("--keep", type=Path, help="A JSON file of rivals' results; delete it if they change.")
def main(
    strategies: Sequence[str],
    groups: Sequence[str],
    first_seed: int,
    count: int,
    medium_count: int,
    handoff_cost: float,
    fine: bool,
    soft: bool,
    keep: Path | None,
) -> None:
    runner = Runner(handoff_cost, keep)
    header = ["Case", "Yardstick", *["With margin"] * soft, *["Fine kd-tree"] * fine, *strategies]
    line(*header)
    line(*["---"] * len(header))
    for group in groups:
        seeds = range(first_seed, first_seed + (medium_count if group == "medium" else count))
        ratios = []
        for name in GROUPS[group]:
            (yardstick, tolerance), planner = min(
                zip(runner.best(name, seeds, PLANNERS), PLANNERS, strict=True)
            )
            rivals = runner.best(name, seeds, [planner], DEFAULT_MARGIN) if soft else []
            rivals += runner.best(name, seeds, ["kdtree"], fine=True) if fine else []
            wastes = [waste for waste, _ in rivals] + runner.wastes(name, seeds, strategies)
            ratios.append([yardstick / waste for waste in wastes])
            cells = (f"{waste:.3f} ({yardstick / waste:.2f}×)" for waste in wastes)
            line(name, f"{yardstick:.3f} (`{planner}`, {tolerance:g})", *cells)
        mean_line(f"Geometric mean, {group}", ratios)


if __name__ == "__main__":
    main()
