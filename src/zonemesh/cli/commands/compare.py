"""`zonemesh compare`: strategies side by side, over cases and seeds."""

import itertools
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

import click

from zonemesh.balancer.offline.scenarios.registry import BENCHMARKS, SCENARIOS
from zonemesh.balancer.strategies.registry import DEFAULT
from zonemesh.cli.options import batch
from zonemesh.cli.options import cases as options
from zonemesh.errors import InputError

if TYPE_CHECKING:
    from zonemesh.balancer.offline.comparison.results import Comparison

_JSON, _CSV, _HTML = "results.json", "runs.csv", "report.html"


@click.command(epilog=f"Scenarios: {', '.join(SCENARIOS)}.")
@click.argument("sources", metavar="[TRACE|SCENARIO]...", nargs=-1)
@click.option(
    "--strategy",
    "--strategies",
    "-s",
    "strategies",
    multiple=True,
    default=(DEFAULT, "progrega", "kdtree", "static"),
    help="name, name:key=value,… or module:Class. Repeat it, or list several with commas.",
)
@click.option("--seeds", type=click.IntRange(1, 10_000), default=5, help="How many seeds.")
@batch.first_seed_option
@options.world_option
@options.size_option
@options.avatars_option
@options.seconds_option
@options.step_option
@options.gap_option
@options.every_option
@options.columns_option
@options.handoff_cost_option
@batch.jobs_option
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help=f"The folder for {_JSON}, {_CSV} and {_HTML}.  [default: a new one, named comparison]",
)
@click.option("--json", "print_json", is_flag=True, help="Print the JSON in place of the tables.")
def command(
    sources: Sequence[str],
    strategies: Sequence[str],
    seeds: int,
    first_seed: int,
    world: Path | None,
    out: Path | None,
    print_json: bool,
    **settings: Any,
) -> None:
    """Run strategies side by side on traces and scenarios, and write a report.

    With no trace or scenario named, it runs roam, towns, armies and event.
    """
    from concurrent.futures import BrokenExecutor

    from zonemesh.balancer.offline.comparison.compare import compare
    from zonemesh.balancer.offline.comparison.exports import as_json, as_text
    from zonemesh.world.files import read_setup

    sources = sources or BENCHMARKS
    options.refuse_idle(sources, settings)
    setup = read_setup(world) if world else None
    texts, numbers = batch.strategy_texts(strategies), range(first_seed, first_seed + seeds)
    with _folder(out, sources) as folder:
        try:
            with batch.progress_bar("Comparing") as progress:
                found = compare(sources, texts, numbers, setup=setup, progress=progress, **settings)
        except BrokenExecutor as error:
            raise click.ClickException(
                "a process died, from a strategy's crash or for lack of memory; try --jobs 1"
            ) from error
        for info in found.cases.values():
            options.tell_about(info)
        click.echo(as_json(found) if print_json else as_text(found))
        _write(found, folder)
    click.echo(f"\nWrote {folder / _HTML}, with {_JSON} and {_CSV} beside it.", err=True)
    if found.failures:
        click.echo("\n".join(f"Error: {failure}" for failure in found.failures), err=True)
        sys.exit(1)


@contextmanager
def _folder(out: Path | None, sources: Sequence[str]) -> Iterator[Path]:
    """A folder proved writable before the work starts, and removed if made in vain."""
    fresh = (Path(f"comparison-{n}" if n > 1 else "comparison") for n in itertools.count(1))
    folder = out or next(path for path in fresh if not path.exists())
    for source in sources:
        if Path(source).resolve() in [(folder / name).resolve() for name in (_JSON, _CSV, _HTML)]:
            raise InputError(f"--out would overwrite {source}")
    is_new = not folder.exists()
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    try:
        yield folder
    finally:
        if is_new:
            with suppress(OSError):  # it is not empty
                folder.rmdir()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from error


def _write(comparison: "Comparison", folder: Path) -> None:
    from zonemesh.balancer.offline.comparison.exports import as_csv, as_json
    from zonemesh.balancer.offline.comparison.report import as_html

    # Excel reads a CSV file as UTF-8 only if it starts with a byte-order mark.
    files = (_JSON, as_json, "utf-8"), (_CSV, as_csv, "utf-8-sig"), (_HTML, as_html, "utf-8")
    for name, render, encoding in files:
        with _writing(folder / name):
            (folder / name).write_text(render(comparison), encoding, "replace", newline="")
