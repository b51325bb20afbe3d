"""`zonemesh simulate`: one strategy on a trace or a scenario."""

import json
import sys
from contextlib import AbstractContextManager, ExitStack, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from zonemesh.balancer.offline.scenarios.registry import SCENARIOS
from zonemesh.balancer.strategies.registry import DEFAULT, strategy_from
from zonemesh.cli.options import batch
from zonemesh.cli.options import cases as options
from zonemesh.errors import InputError
from zonemesh.text import print_comments

if TYPE_CHECKING:
    from zonemesh.balancer.offline.cases import Case
    from zonemesh.balancer.offline.comparison.runs import Recorder, Result


@click.command(epilog=f"Scenarios: {', '.join(SCENARIOS)}, or your own module:Class.")
@click.argument("source", metavar="TRACE|SCENARIO")
@click.option("--strategy", "-s", default=DEFAULT, help="name, name:key=value,… or module:Class.")
@options.case_options
@click.option("--seed", type=click.IntRange(0), default=0, help="For the scenario and strategy.")
@click.option(
    "--plans", type=click.Path(path_type=Path), help="Write each plan here, as a line of JSON."
)
@click.option(
    "--owners",
    type=click.Path(path_type=Path),
    help="Write time,id,server here, for every avatar in every frame.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
def command(
    source: str,
    strategy: str,
    handoff_cost: float,
    seed: int,
    plans: Path | None,
    owners: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Score one strategy on a trace or a scenario, offline.

    A trace is a CSV, TSV, JSON Lines or Parquet file, compressed or not, or a folder of them,
    with the columns time, id, x and y.
    """
    from zonemesh.balancer.offline.cases import case_from
    from zonemesh.balancer.offline.comparison.exports import figure_table
    from zonemesh.balancer.offline.comparison.runs import Recorder
    from zonemesh.balancer.offline.simulator import planner_for
    from zonemesh.balancer.strategies.planning import BadProposalError

    options.refuse_idle([source], settings)
    _refuse_overwriting({"--plans": plans, "--owners": owners}, Path(source), settings["world"])
    batch.exit_cleanly_on_sigterm()
    # Whatever a user's strategy prints must not spoil the figures.
    with redirect_stdout(sys.stderr):
        planner = planner_for(strategy_from(strategy), seed)
        with _spinner("Loading"):
            given = options.typed_by_user(settings)
            case = case_from(source, seed=seed, id_names=owners is not None, **given)
        options.tell_about(case)
        recorder = Recorder(case, planner, handoff_cost)
        try:
            _play(case, recorder, plans, owners)
        except BadProposalError as error:
            raise InputError(f"{strategy} proposed something that is no plan: {error}") from error
    result = recorder.result()
    print_comments(f"Note: {note}" for note in result.notes)
    if as_json:
        click.echo(json.dumps(result.named_figures))
    else:
        click.echo(_heading(strategy, case, result, recorder.simulation.scorer.avatar_minutes))
        click.echo(figure_table(result, handoff_cost))


def _refuse_overwriting(outputs: dict[str, Path | None], source: Path, world: Path | None) -> None:
    from zonemesh.balancer.offline.case_options import file_beside

    taken = [path for path in (source, world, file_beside(source)) if path and path.is_file()]
    for option, path in outputs.items():
        if path is None or (path.exists() and not path.is_file()):
            continue
        for other in taken:
            both_exist = path.exists() and other.exists()
            if path.samefile(other) if both_exist else path.resolve() == other.resolve():
                raise InputError(f"{option} would overwrite {other}")
        if source.is_dir() and source.resolve() in path.resolve().parents:
            raise InputError(f"{option} would write into the trace {source}")
        taken.append(path)


def _spinner(label: str) -> AbstractContextManager[object]:
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status(label)


def _play(case: "Case", recorder: "Recorder", plans: Path | None, owners: Path | None) -> None:
    from zonemesh.balancer.offline.comparison.logs import owner_log, plan_log

    with ExitStack() as stack:
        logs = [stack.enter_context(plan_log(plans))] if plans else []
        logs += [stack.enter_context(owner_log(owners, case))] if owners else []
        progress = stack.enter_context(batch.progress_bar("Simulating"))
        for done, load in enumerate(case.loads(), 1):
            moment = recorder.advance(load)
            for log in logs:
                log(moment)
            progress(done / case.frame_count)


def _heading(strategy: str, case: "Case", result: "Result", avatar_minutes: float) -> str:
    from zonemesh.balancer.offline.comparison.results import fleet_text

    world, timing = case.setup.world, case.timing
    avatars = avatar_minutes * 60 / timing.step / (case.frame_count - 1)
    gap = f", gap {case.gap:g} s" if case.gap else ""
    return (
        f"{strategy} on {case.name}: {world.columns} × {world.rows} cells, "
        f"{fleet_text(case.setup, case.autoscale)}, {avatars:,.0f} avatars on average\n"
        f"{case.frame_count:,} frames {timing.step:g} s apart{gap}; plans made: "
        f"{result.plans:,}, at most one in {timing.frames_per_plan * timing.step:g} s, "
        f"typically in {result.plan_ms:,.1f} ms\n"
    )
