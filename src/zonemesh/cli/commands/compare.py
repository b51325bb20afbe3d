"""`zonemesh compare`: strategies side by side, over cases, seeds and swept settings."""

import hashlib
import itertools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from zonemesh.balancer.offline.comparison import USUAL_STRATEGIES
from zonemesh.balancer.offline.scenarios.registry import BENCHMARKS, SCENARIOS
from zonemesh.cli.options import batch
from zonemesh.cli.options import cases as options

_STUDY_KEYS = ("strategies", "seeds", "seed", "sweep", "best_tolerance", "handoff_cost")
_SEEDS = 5


@click.command(epilog=f"Scenarios: {', '.join(SCENARIOS)}, or your own module:Class.")
@click.argument("sources", metavar="[TRACE|SCENARIO]... | STUDY.toml", nargs=-1)
@click.option(
    "--strategy",
    "--strategies",
    "-s",
    "strategies",
    multiple=True,
    default=USUAL_STRATEGIES,
    callback=lambda context, parameter, texts: batch.strategy_texts(texts),
    help="name, name:key=value,… or module:Class. Repeat it, or list several with commas.",
)
@click.option("--seeds", type=click.IntRange(1, 10_000), default=_SEEDS, help="How many seeds.")
@click.option("--seed", type=click.IntRange(0), default=0, help="The first seed.")
@click.option(
    "--sweep",
    multiple=True,
    metavar="SETTING=VALUE,…",
    help="Try each value of a setting: a strategy's (tolerance, or kdtree.tolerance for one), the "
    "fleet's (servers, capacity), the world's (view_radius, cell_size), or an option such as "
    "every. Repeat it to try every combination.",
)
@click.option(
    "--best-tolerance",
    is_flag=True,
    help="Give each strategy, on each case, the best of its own and six from 1.05 to 2.5.",
)
@options.case_options
@batch.jobs_option
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="The folder for the report and the results.  [default: a new one, named comparison]",
)
@click.option("--json", "print_json", is_flag=True, help="Print the JSON in place of the tables.")
def command(
    sources: Sequence[str], jobs: int | None, out: Path | None, print_json: bool, **settings: Any
) -> None:
    """Run strategies side by side on traces and scenarios, and write a report.

    With none named, it runs roam, towns, armies and event. A study file can list the cases and
    set any option. If it is stopped, the same command goes on where it was.
    """
    from concurrent.futures import BrokenExecutor

    from zonemesh.balancer.offline.comparison.exports import as_json, as_text
    from zonemesh.balancer.offline.comparison.folder import CHARTS, CSV, HTML, JSON, output_folder
    from zonemesh.balancer.offline.comparison.journal import Journal
    from zonemesh.balancer.offline.comparison.study import resolve_study, run_study
    from zonemesh.balancer.offline.comparison.study_file import parse_sweep

    typed = options.typed_by_user(settings)
    tag = hashlib.sha256(repr((sources, sorted(typed.items()))).encode()).hexdigest()[:12]
    given = {key: typed.pop(key) for key in _STUDY_KEYS if key in typed}
    given["sweep"] = parse_sweep(settings["sweep"])
    study = resolve_study(sources or BENCHMARKS, given, typed, _SEEDS)
    options.refuse_idle(study.sources, typed)
    usual = (Path(f"comparison-{n}" if n > 1 else "comparison") for n in itertools.count(1))
    folder = out or next(
        path for path in usual if not path.exists() or Journal(path, tag).path.exists()
    )
    journal = Journal(folder, tag)
    batch.exit_cleanly_on_sigterm()
    with output_folder(folder, study.sources):
        try:
            with batch.progress_bar("Comparing") as progress:
                found = run_study(study, jobs, progress, journal)
        except BrokenExecutor as error:
            raise click.ClickException(
                "a process died, from a strategy's crash or for lack of memory; try --jobs 1"
            ) from error
        fitted = {found.case_variants[case].base: info for case, info in found.cases.items()}
        for name, info in fitted.items():
            options.show_fitted_world(info.fitted_toml, name)
        click.echo(as_json(found) if print_json else as_text(found))
        found.save(folder)
        journal.remove()
    click.echo(f"\n# Wrote {folder / HTML}, with {JSON}, {CSV} and {CHARTS}/ beside it.", err=True)
    if found.failures:
        click.echo("\n".join(f"Error: {failure}" for failure in found.failures), err=True)
        sys.exit(1)
