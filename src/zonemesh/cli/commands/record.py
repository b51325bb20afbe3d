"""`zonemesh record`."""

import signal
import threading
from pathlib import Path

import click

from zonemesh.cli.options.services import data_option
from zonemesh.errors import InputError


@click.command()
@click.argument("trace", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--url", help="The balancer's REST API. By default the local cluster's.")
@click.option("--seconds", type=click.FloatRange(0, 1e9), help="How long. By default until Ctrl-C.")
@click.option(
    "--step", type=click.FloatRange(0.1, 3600), default=1.0, help="Seconds between frames."
)
@click.option(
    "--costs/--no-costs",
    default=None,
    help="Add each entity's measured cost.  [default: if the servers run with --capacity auto]",
)
@click.option("--force", is_flag=True, help="Replace files that exist.")
@data_option
def command(
    trace: Path,
    url: str | None,
    seconds: float | None,
    step: float,
    costs: bool | None,
    force: bool,
    data: Path,
) -> None:
    """Write a live cluster's movement to TRACE (.csv, .csv.gz or .tsv), and its world beside it.

    It needs the cluster's token: ZONEMESH_TOKEN, or the one in the data folder.
    """
    from rich.console import Console

    from zonemesh.balancer.offline.traces.writer import TraceWriter
    from zonemesh.loadgen.api import Api, local_url, operators_token
    from zonemesh.loadgen.recording import Progress, record, world_files

    url = url or local_url(data)
    files = world_files(Api(url).layout().setup, trace)
    api = Api(url, operators_token(data))
    api.get("token")
    measured = api.get("status")["balanced_by"] == "cost"
    if costs and not measured:
        raise InputError("costs are measured only if every cell server runs with --capacity auto")
    costs = measured and costs is not False
    clashes = [path for path, text in files.items() if path.exists() and path.read_text() != text]
    if not force and (taken := [trace] if trace.exists() else clashes):
        raise InputError(f"{taken[0]} exists; choose another name, or give --force")
    stop, progress = threading.Event(), Progress()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with TraceWriter(trace, costs) as writer, Console(stderr=True).status("Recording") as status:
        for path, text in files.items():
            path.write_text(text)
        for progress in record(api, writer, step, seconds, stop):
            status.update(f"{progress.seconds:g} s, {progress.rows:,} rows. Ctrl-C stops.")
    missed = f" {progress.missed} frames were missed." if progress.missed else ""
    click.echo(f"Wrote {progress.rows:,} rows over {progress.seconds:g} s to {trace}.{missed}")
    if progress.rows:
        options = f"--step {step:g}" + (" --columns cost=cost" if costs else "")
        click.echo(f"Next: zonemesh simulate {trace} --world {next(iter(files))} {options}")
