"""`zonemesh study`: training choices side by side."""

import statistics

import click

from zonemesh.cli.commands.train import progress_bar

_STEPS = {"walker": 120_000, "populations": 40_000}


@click.command()
@click.argument("name", type=click.Choice(list(_STEPS), case_sensitive=False))
@click.option(
    "--steps",
    type=click.IntRange(1),
    help=f"For each run.  [default: {', '.join(f'{n} for {name}' for name, n in _STEPS.items())}]",
)
@click.option("--seeds", type=click.IntRange(1), default=3, help="Runs of each variant.")
def command(name: str, steps: int | None, seeds: int) -> None:
    """Compare training choices at one budget, and print a Markdown table.

    `walker` changes one of ppo-walker's choices at a time. `populations` trains anneal's tuner by
    each kind of ES and of TD3. Each figure is the mean over the seeds, with its range.
    """
    from zonemesh.balancer.learning.trainers.ray_session import ray_session, require_training_extra

    require_training_extra()
    from zonemesh.balancer.learning.studies import study

    with ray_session(None, 0), progress_bar("Training") as progress:
        for index, (label, rows) in enumerate(study(name, steps or _STEPS[name], seeds, progress)):
            if not index:
                _print_row(["Variant", *(key.replace("_", " ") for key in rows[0])])
                _print_row(["---"] * (1 + len(rows[0])))
            _print_row([label, *(_mean_and_range([row[key] for row in rows]) for key in rows[0])])


def _print_row(cells: list[str]) -> None:
    click.echo(f"| {' | '.join(cells)} |")


def _mean_and_range(values: list[float]) -> str:
    return f"{statistics.mean(values):.3g} ({min(values):.3g} to {max(values):.3g})"
