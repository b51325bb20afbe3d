"""What learning earns: other strategies' waste ÷ `ppo`'s, with hard borders and with the margin.

    python -m benchmarks.learning

A ratio above 1 favours `ppo`. Each is a geometric mean over a group's runs, with the half-width of
its 95% interval. The published planners are at their best tolerance for each case.
"""

import math
from collections.abc import Sequence

import click
import numpy as np

from benchmarks.planner_cases import GROUPS, TRACES
from benchmarks.planners import TOLERANCES, Runner, line
from zonemesh.balancer.learning.teacher import Greedy
from zonemesh.balancer.model.scores import HANDOFF_COST
from zonemesh.balancer.offline.comparison.results import Estimate
from zonemesh.balancer.strategies.contract import DEFAULT_MARGIN
from zonemesh.balancer.strategies.learned.policy_file import SHIPPED

Rows = dict[tuple[float, str], list[str]]
"""By margin and label, the strategies of which a row shows the best."""


def rows_of(policy: str, imitation: str) -> Rows:
    learned = {
        "`ppo`": f"ppo:policy={policy},",
        "After imitation, before PPO": f"ppo:policy={imitation},",
        "Greedy pick by `anneal`'s cost": f"{Greedy.__module__}:Greedy:",
        "`anneal`": "anneal:",
    }
    hard = {"`ppo:policy=untrained`": "ppo:policy=untrained,", "`static`": "static:"}
    rows: Rows = {(0, label): [f"{text}margin=0"] for label, text in (learned | hard).items()}
    for name in ("progrega", "kdtree"):
        rows[0, f"`{name}`"] = [f"{name}:tolerance={each},margin=0" for each in TOLERANCES]
    for label, text in learned.items():
        rows[DEFAULT_MARGIN, label] = [f"{text}margin={DEFAULT_MARGIN}"]
    return rows


def column_of(rows: Rows, names: Sequence[str], seeds: Sequence[int]) -> list[str]:
    """A group's figure for each row: `ppo`'s waste, or a ratio to it."""
    runner, texts = Runner(HANDOFF_COST, None), [text for row in rows.values() for text in row]
    logs: dict[tuple[float, str], list[float]] = {key: [] for key in rows}
    for name in names:
        by_seed = [runner.wastes(name, [seed], texts) for seed in seeds]
        wastes = dict(zip(texts, np.transpose(by_seed), strict=True))
        for key, row in rows.items():
            logs[key].extend(np.log(min((wastes[text] for text in row), key=np.mean)))
        means = (f"{np.exp(np.mean(each[-len(seeds) :])):.3f}" for each in logs.values())
        click.echo(f"{name}: {' '.join(means)}", err=True)
    return [
        f"waste {math.exp(np.mean(own)):.3f}"
        if label == "`ppo`"
        else _ratio(np.subtract(own, logs[margin, "`ppo`"]).tolist())
        for (margin, label), own in logs.items()
    ]


def _ratio(logarithms: Sequence[float]) -> str:
    estimate = Estimate.of(logarithms)
    ratio = math.exp(estimate.mean)
    return f"{ratio:.2f}" + (f" ±{ratio * estimate.margin:.2f}" if estimate.margin else "")


@click.command(help=__doc__)
@click.option("--run", help="A folder of `zonemesh train`, in place of the shipped policy.")
@click.option("-g", "groups", multiple=True, type=click.Choice(list(GROUPS)))
@click.option("--seed", "first_seed", default=100, help="The first seed. Tune below 100.")
@click.option("--seeds", "count", default=3, help="Seeds for small worlds.")
@click.option("--few-seeds", "few", default=2, help="Seeds for medium worlds and traces.")
def main(run: str | None, groups: Sequence[str], first_seed: int, count: int, few: int) -> None:
    shipped = "", str(SHIPPED / "ppo-imitation.json")
    rows = rows_of(*((f"{run}/policy.json", f"{run}/imitation.json") if run else shipped))
    groups = groups or [name for name in ("small", "medium", "untuned", "traces") if name in GROUPS]
    columns = []
    for group in groups:
        slow = group == "medium" or GROUPS[group][0] in TRACES
        seeds = range(first_seed, first_seed + (few if slow else count))
        columns.append(column_of(rows, GROUPS[group], seeds))
    line("Margin", "Strategy", *groups)
    line(*["---"] * (2 + len(groups)))
    for (margin, label), cells in zip(rows, zip(*columns, strict=True), strict=True):
        line(f"{margin:g}", label, *cells)


if __name__ == "__main__":
    main()
