"""What training gave `ppo`: its waste beside its own untrained policy's, and beside `anneal`'s.

    python -m benchmarks.learning

A ratio above 1 favours `ppo`. A group's is a geometric mean, with its 95% interval over the seeds.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

import click

from benchmarks.planners import GROUPS, line, measured, sources_of
from zonemesh.balancer.learning.config import TrainingConfig
from zonemesh.balancer.learning.trainers.contract import first_layers
from zonemesh.balancer.offline.comparison.results import Estimate
from zonemesh.balancer.strategies.anneal import Anneal
from zonemesh.balancer.strategies.learned.ppo import Ppo


@click.command(help=__doc__)
@click.option("--policy", default="", help="A policy file in place of the shipped one.")
@click.option("-g", "groups", multiple=True, type=click.Choice(GROUPS), default=GROUPS[:4])
@click.option("--seed", "first_seed", default=100, help="The first seed. Tune below 100.")
@click.option("--seeds", "count", default=10, type=click.IntRange(2), help="Seeds for each case.")
def main(policy: str, groups: Sequence[str], first_seed: int, count: int) -> None:
    ppo = Ppo(policy=policy)
    untrained = replace(ppo.network, layers=first_layers(TrainingConfig(), ppo.network.view))
    rivals = {"untrained": Ppo.serving(untrained), "anneal": Anneal()}
    seeds = range(first_seed, first_seed + count)
    line("Case", "ppo", *(f"{rival} ÷ ppo" for rival in rivals))
    line(*["---"] * (2 + len(rivals)))
    for group in groups:
        wastes = measured(sources_of(group), {"ppo": ppo, **rivals}, seeds, None)
        for case, runs in wastes.items():
            own, *theirs = (statistics.fmean(by_seed.values()) for by_seed in runs.values())
            line(case, f"{own:.3f}", *(f"{waste / own:.3f}" for waste in theirs))
        if wastes:
            by_rival = (
                [
                    statistics.fmean(math.log(r[rival][s] / r["ppo"][s]) for r in wastes.values())
                    for s in map(str, seeds)
                ]
                for rival in rivals
            )
            line(f"**{group}**", "", *map(_ratio, by_rival))


def _ratio(logarithms: Sequence[float]) -> str:
    estimate = Estimate.of(logarithms)
    mean, margin = estimate.mean, estimate.margin or 0.0
    return f"**{math.exp(mean):.3f}** ({math.exp(mean - margin):.3f}–{math.exp(mean + margin):.3f})"


if __name__ == "__main__":
    main()
