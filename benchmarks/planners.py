"""Strategies' waste against the yardstick: the best published planner on each case.

    python -m benchmarks.planners anneal progrega --keep ~/yardstick.json

The yardstick is the least mean waste of four planners, each at its best of four tolerances.
"""

import json
import os
import statistics
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import click

from benchmarks.data_sets import DATA_SETS
from zonemesh.balancer.offline.cases import Case, scenario_case, trace_case
from zonemesh.balancer.offline.comparison.compare import Source, compare_sources
from zonemesh.balancer.offline.scenarios.registry import BENCHMARKS, SCENARIOS
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.registry import strategy_from
from zonemesh.world.files import read_setup

PLANNERS = ("progrega", "progrega-kf", "kdtree", "metis")
TOLERANCES = (1.05, 1.15, 1.3, 1.6)
RIVALS = [f"{planner}:tolerance={tolerance}" for planner in PLANNERS for tolerance in TOLERANCES]
TRACES = {"shooter_round": 2.0, "battle_royale": 3.0}
"""Each game trace, and the seconds between its rows."""
OTHER_CROWDS = [
    name for name, path in SCENARIOS.items() if name not in BENCHMARKS and ".papers." not in path
]
GROUPS = ("small", "medium", "traces", "other", "other-medium")

Wastes = dict[str, dict[str, dict[str, float]]]
"""By case, strategy and seed."""


def sources_of(group: str) -> list[Source]:
    if group != "traces":
        size = "medium" if group.endswith("medium") else "small"
        names = OTHER_CROWDS if group.startswith("other") else BENCHMARKS
        return [
            Source(f"{name} {size}", partial(scenario_case, name, size), True) for name in names
        ]
    folder = DATA_SETS / "traces"
    if not folder.is_dir():
        click.echo(f"Skipping the traces: no {folder}. Set ZONEMESH_DATA_SETS.", err=True)
        return []
    return [Source(name, partial(game_trace, folder, name), False) for name in TRACES]


def game_trace(folder: Path, name: str, seed: int) -> Case:
    setup, step = read_setup(folder / f"{name}.toml"), TRACES[name]
    return trace_case(folder / f"{name}.csv.gz", setup, step=step, gap=step, every=6)


def measured(
    sources: Sequence[Source],
    strategies: Mapping[str, Strategy],
    seeds: Sequence[int],
    jobs: int | None,
) -> Wastes:
    if not (sources and strategies):
        return {}
    comparison = compare_sources(sources, strategies, seeds, jobs=jobs)
    if comparison.failures:
        sys.exit("\n".join(comparison.failures))
    wastes: Wastes = {}
    for run in comparison.runs:
        by_seed = wastes.setdefault(run.case, {}).setdefault(run.strategy, {})
        by_seed[str(run.seed)] = run.measures["waste"]
    return wastes


def _named(texts: Sequence[str]) -> dict[str, Strategy]:
    return {text: strategy_from(text) for text in texts}


def rivals(
    sources: Sequence[Source], seeds: Sequence[int], jobs: int | None, keep: Path | None
) -> dict[str, dict[str, float]]:
    """Each rival's mean waste by case. What `keep` lacks is measured and added to it."""

    def kept() -> Wastes:
        return json.loads(keep.read_text()) if keep and keep.exists() else {}

    def key(source: Source, seed: int) -> str:
        # No rival uses its seed, so one run on a trace stands for all.
        return str(seed if source.seeded else 0)

    wastes = kept()
    for seed in seeds:
        missing = [
            s for s in sources if key(s, seed) not in wastes.get(s.name, {}).get(RIVALS[0], {})
        ]
        fresh = measured(missing, _named(RIVALS), [seed], jobs)
        wastes = kept() or wastes
        for source in missing:
            for rival, by_seed in fresh[source.name].items():
                known = wastes.setdefault(source.name, {}).setdefault(rival, {})
                known[key(source, seed)] = by_seed[str(seed)]
        if keep and missing:
            draft = keep.with_name(f"{keep.name}.{os.getpid()}")
            draft.write_text(json.dumps(wastes, indent=1))
            draft.replace(keep)
    return {
        source.name: {
            rival: statistics.fmean(by_seed[key(source, seed)] for seed in seeds)
            for rival, by_seed in wastes[source.name].items()
        }
        for source in sources
    }


def line(*cells: str) -> None:
    click.echo(f"| {' | '.join(cells)} |")


def mean_line(label: str, ratios: Sequence[Sequence[float]]) -> None:
    means = [f"{statistics.geometric_mean(column):.2f}×" for column in zip(*ratios, strict=True)]
    line(f"**{label}**", *[""] * (len(PLANNERS) + 1), *means)


@click.command(help=__doc__)
@click.argument("strategies", nargs=-1)
@click.option(
    "--group", "-g", "groups", multiple=True, type=click.Choice(GROUPS), default=GROUPS[:4]
)
@click.option("--seed", "first_seed", default=100, help="The first seed. Tune below 100.")
@click.option("--seeds", "count", default=3, help="Seeds for small worlds and traces.")
@click.option("--medium-seeds", "medium_count", default=2, help="Seeds for medium worlds.")
@click.option("--keep", type=Path, help="A JSON file of rivals' results; delete it if they change.")
@click.option("--jobs", type=int, help="Processes; by default one a core.")
def main(
    strategies: Sequence[str],
    groups: Sequence[str],
    first_seed: int,
    count: int,
    medium_count: int,
    keep: Path | None,
    jobs: int | None,
) -> None:
    header = ["Case", *PLANNERS, "Yardstick", *strategies]
    line(*header)
    line(*["---"] * len(header))
    ratios: dict[str, list[list[float]]] = {}
    for group in groups:
        sources = sources_of(group)
        seeds = range(first_seed, first_seed + (medium_count if "medium" in group else count))
        theirs, ours = (
            rivals(sources, seeds, jobs, keep),
            measured(sources, _named(strategies), seeds, jobs),
        )
        for case, means in theirs.items():
            best = [min((means[f"{p}:tolerance={t}"], t) for t in TOLERANCES) for p in PLANNERS]
            yardstick = min(best)[0]
            wastes = [statistics.fmean(ours[case][text].values()) for text in strategies]
            ratios.setdefault(group, []).append([yardstick / waste for waste in wastes])
            line(
                case,
                *(f"{waste:.3f} ({tolerance})" for waste, tolerance in best),
                f"{yardstick:.3f}",
                *(f"{waste:.3f} ({yardstick / waste:.2f}×)" for waste in wastes),
            )
    if strategies:
        for group, rows in ratios.items():
            mean_line(f"Geometric mean, {group}", rows)
        if sum(group in ratios for group in GROUPS[:3]) > 1:
            rows = [row for group in GROUPS[:3] for row in ratios.get(group, [])]
            mean_line("Geometric mean, the four scenarios and the traces", rows)


if __name__ == "__main__":
    main()
