"""`zonemesh chaos`."""

import json
import shutil
import signal
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from zonemesh.cli.options.services import require_posix
from zonemesh.errors import InputError
from zonemesh.loadgen.chaos.faults import KINDS
from zonemesh.plugins import load_object

if TYPE_CHECKING:
    from zonemesh.loadgen.chaos.run import Report
    from zonemesh.loadgen.chaos.runner import Result


@click.command()
@click.option(
    "--faults", type=click.IntRange(1, 100_000), default=len(KINDS), help="Faults to inject."
)
@click.option("--bots", type=click.IntRange(2, 1000), default=50, help="Players who check.")
@click.option("--servers", type=click.IntRange(3, 16), default=4, help="Cell servers.")
@click.option("--seed", type=int, default=0, help="Picks the faults and what players do.")
@click.option("--only", default="", help="Only faults whose name holds this, such as 'freeze'.")
@click.option("--game", help="Your game as module:Class. By default the built-in one.")
@click.option("--bot", help="module:function that chooses a player's inputs.")
@click.option("--audit", help="module:function that checks all saved data after each fault.")
@click.option("--json", "as_json", is_flag=True, help="Print one object and nothing else.")
def command(
    faults: int,
    bots: int,
    servers: int,
    seed: int,
    only: str,
    game: str | None,
    bot: str | None,
    audit: str | None,
    as_json: bool,
) -> None:
    """Inject faults into a test cluster, and check the guarantees.

    It starts a cluster of its own, and exits with 1 on any violation.
    """
    require_posix()
    from zonemesh.loadgen.chaos.run import Report, Subject, run_chaos
    from zonemesh.services.protocol.layout import load_game
    from zonemesh.services.runtime import event_loop

    only = only.strip().lower()
    if not any(only in kind for kind in KINDS):
        raise InputError(f"no fault is named {only!r}; there are: {', '.join(KINDS)}")
    if game:
        load_game(game)
    subject = Subject(
        game,
        load_object(bot, "bot") if bot else None,
        load_object(audit, "check") if audit else None,
    )
    report, interrupted = Report(), False

    def print_result(result: "Result") -> None:
        click.echo(
            f"{len(report.results):>4}/{faults}  {result.kind:<31}{', '.join(result.victims):<20}"
            f"recovery {result.recovery:4.1f} s, healed {result.healed:4.1f} s"
            + ("  VIOLATED" if result.violations else ""),
            err=True,
        )

    data = Path(tempfile.mkdtemp(prefix="zonemesh-chaos-"))
    click.echo(f"Starting {servers} cell servers and {bots} players in {data}.", err=True)
    sizes = {"count": faults, "bots": bots, "servers": servers, "seed": seed}
    # Either signal ends the run with its report, even in a job that a shell has ignore SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        event_loop.run(run_chaos(data, report, subject, **sizes, only=only, on_result=print_result))
    except KeyboardInterrupt:
        interrupted = True
    if as_json:
        summaries = {kind: asdict(summary) for kind, summary in report.summaries().items()}
        click.echo(json.dumps(asdict(report) | {"summaries": summaries}))
    else:
        _print(report)
    if report.violations:
        click.echo(f"The logs are kept in {data / 'logs'}.", err=True)
        sys.exit(1)
    shutil.rmtree(data)
    sys.exit(130 if interrupted else 0)


def _print(report: "Report") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    figures = "Faults", "Recovery\nmedian s", "worst s", "Healed\nmedian s", "worst s"
    table = Table("Fault", *(Column(name, justify="right") for name in figures), box=box.SIMPLE)
    for kind, summary in report.summaries().items():
        count, *seconds = asdict(summary).values()
        table.add_row(kind, str(count), *(f"{figure:.1f}" for figure in seconds))
    Console(width=100).print(table)
    gifts = f"{report.gifts:,} gifts, " if report.gifts else ""
    click.echo(
        f"{len(report.results)} faults, {report.inputs:,} inputs, {gifts}"
        f"{report.handoffs:,} changes of owner: {len(report.violations)} violations."
    )
    for violation in report.violations:
        click.echo(f"  {violation}")
