"""`zonemesh reproduce`: a published experiment, with our figures beside the authors'."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from zonemesh.balancer.strategies.registry import strategy_from
from zonemesh.cli.options import batch

if TYPE_CHECKING:
    from zonemesh.balancer.strategies.contract import Strategy

_strategy_option = click.option(
    "--strategy", "-s", "strategies", multiple=True, help="A further strategy; may be repeated."
)
_json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


@click.group()
def command() -> None:
    """Run a paper's experiment, and print our figures beside its own."""


@command.command()
@_strategy_option
@click.option("--seeds", type=click.IntRange(1, 1000), default=3, help="Runs to average.")
@batch.first_seed_option
@click.option("--seconds", default=1200.0, help="The length of a run.")
@batch.jobs_option
@_json_option
def bezerra(
    strategies: Sequence[str],
    seeds: int,
    first_seed: int,
    seconds: float,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Bezerra and Geyer, 2009: overhead and handoffs of ProGReGA, its variants and BFBCT."""
    from zonemesh.balancer.offline.papers.bezerra import reproduce

    with batch.progress_bar("Simulating") as progress:
        numbers = range(first_seed, first_seed + seeds)
        findings = reproduce(numbers, _named(strategies), seconds, jobs, progress)
    click.echo(json.dumps(findings.as_dict()) if as_json else findings.text())


@command.command()
@_strategy_option
@click.option("--divisions", type=click.IntRange(1, 100_000), default=40, help="One a seed.")
@batch.first_seed_option
@_json_option
def park(strategies: Sequence[str], divisions: int, first_seed: int, as_json: bool) -> None:
    """Park, Kim and Cho, 2019: fragments left by ProGReGA and by a PPO agent that walks."""
    from zonemesh.balancer.offline.papers.park import reproduce
    from zonemesh.balancer.strategies.planning import BadProposalError

    with batch.progress_bar("Dividing") as progress:
        numbers = range(first_seed, first_seed + divisions)
        try:
            findings = reproduce(numbers, _named(["ppo-walker", *strategies]), progress)
        except BadProposalError as error:
            raise click.ClickException(f"a strategy proposed no plan: {error}") from error
    click.echo(json.dumps(findings.as_dict()) if as_json else findings.text())


@command.command()
@click.option("--seeds", type=click.IntRange(1, 1000), default=10, help="Runs of each algorithm.")
@batch.first_seed_option
@click.option("--generations", type=click.IntRange(1, 100_000), default=100, help="In each run.")
@_json_option
def dvd(seeds: int, first_seed: int, generations: int, as_json: bool) -> None:
    """Parker-Holder et al., 2020: which of ES, NSR-ES and DvD-ES find the way round a wall."""
    from zonemesh.balancer.learning.point_and_wall import as_text, reproduce

    with batch.progress_bar("Evolving") as progress:
        rows = reproduce(range(first_seed, first_seed + seeds), generations, progress)
    click.echo(json.dumps({"rows": rows}) if as_json else as_text(rows))


def _named(values: Sequence[str]) -> "dict[str, Strategy]":
    return {text: strategy_from(text) for text in batch.strategy_texts(values)}
