"""`zonemesh simulate`: one strategy on a trace or a scenario."""

import dataclasses
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from zonemesh.balancer.offline.scenarios.registry import SCENARIOS
from zonemesh.balancer.strategies.registry import DEFAULT, strategy_from
from zonemesh.cli.options import cases as options
from zonemesh.errors import InputError

if TYPE_CHECKING:
    from zonemesh.balancer.model.scores import Figures
    from zonemesh.balancer.offline.cases import Case
    from zonemesh.balancer.offline.simulator import Moment

_MEANINGS = {
    "waste": "(peak − 1) + cross + {cost:g} × (forced + walked); lower is better",
    "peak": "the busiest server's utilisation ÷ the fleet's; 1 is perfect",
    "cross": "the share of pairs in view that are on different servers",
    "fragments": "cells cut off from their server's region",
    "fragment_groups": "the groups that those cells form",
    "overload": "the share of frames with a server above its capacity",
    "forced": "handoffs per avatar-minute from cells being reassigned",
    "walked": "handoffs per avatar-minute from crossing a border",
}


@click.command(epilog=f"Scenarios: {', '.join(SCENARIOS)}.")
@click.argument("source", metavar="TRACE|SCENARIO")
@options.world_option
@click.option("--strategy", default=DEFAULT, help="name, name:key=value,… or module:Class.")
@options.step_option
@options.gap_option
@options.every_option
@options.columns_option
@options.size_option
@options.avatars_option
@options.seconds_option
@options.handoff_cost_option
@click.option("--seed", type=click.IntRange(0), default=0, help="For the scenario and strategy.")
@click.option(
    "--plans", type=click.Path(path_type=Path), help="Write each plan here, as a line of JSON."
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
def command(
    source: str,
    world: Path | None,
    strategy: str,
    handoff_cost: float,
    plans: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Score one strategy on a trace or a scenario, offline.

    A trace is a CSV, TSV or Parquet file, compressed or not, with the columns time, id, x and y.
    """
    from zonemesh.balancer.offline.simulator import Simulation, planner_for
    from zonemesh.balancer.strategies.planning import BadProposalError

    options.refuse_idle([source], settings)
    _refuse_overwriting(plans, Path(source), world)
    # Whatever a user's strategy prints must not spoil the figures.
    with redirect_stdout(sys.stderr):
        planner = planner_for(strategy_from(strategy), settings["seed"])
        case = _case(source, world, settings)
        options.tell_about(case)
        simulation = Simulation(case.setup, planner, case.timing, handoff_cost)
        try:
            with _opened(plans) as file:
                plan_seconds = _play(simulation.moments(case.loads()), case.frame_count, file)
        except BadProposalError as error:
            raise InputError(f"{strategy} proposed something that is no plan: {error}") from error
    figures = simulation.scorer.figures()
    if as_json:
        click.echo(json.dumps(dataclasses.asdict(figures)))
    else:
        avatars = simulation.scorer.avatar_minutes * 60 / case.timing.step / (case.frame_count - 1)
        click.echo(_heading(strategy, case, avatars, plan_seconds))
        click.echo(_table(figures, handoff_cost))


def _refuse_overwriting(plans: Path | None, *inputs: Path | None) -> None:
    for given in inputs:
        if plans and given and plans.is_file() and given.exists() and plans.samefile(given):
            raise InputError(f"--plans would overwrite {given}")


def _case(source: str, world: Path | None, settings: dict[str, Any]) -> "Case":
    from zonemesh.balancer.offline.cases import case_from
    from zonemesh.world.files import read_setup

    waiting: AbstractContextManager[object] = nullcontext()
    if sys.stderr.isatty():
        from rich.console import Console

        waiting = Console(stderr=True).status("Loading")
    with waiting:
        return case_from(source, read_setup(world) if world else None, **settings)


@contextmanager
def _opened(path: Path | None) -> Iterator[TextIO | None]:
    try:
        with path.open("w", encoding="utf-8") if path else nullcontext() as file:
            yield file
    except OSError as error:
        if path is None or error.filename not in (None, str(path)):
            raise
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _play(moments: "Iterable[Moment]", count: int, plans: TextIO | None) -> list[float]:
    """Run to the end, writing the plans. Gives the processor time of each."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        moments = track(moments, "Simulating", count, console=Console(stderr=True), transient=True)
    plan_seconds = []
    for moment in moments:
        if moment.plan_seconds is not None:
            plan_seconds.append(moment.plan_seconds)
            if plans:
                line = {"time": round(moment.time, 6), "owners": moment.owners.tolist()}
                plans.write(json.dumps(line) + "\n")
    return plan_seconds


def _heading(strategy: str, case: "Case", avatars: float, plan_seconds: list[float]) -> str:
    world, timing = case.setup.world, case.timing
    gap = f", gap {case.gap:g} s" if case.gap else ""
    typical = sorted(plan_seconds)[(len(plan_seconds) - 1) // 2]
    return (
        f"{strategy} on {case.name}: {world.columns} × {world.rows} cells, "
        f"{len(case.setup.capacities)} servers, {avatars:,.0f} avatars on average\n"
        f"{case.frame_count:,} frames {timing.step:g} s apart{gap}; plans made: "
        f"{len(plan_seconds):,}, at most one in {timing.frames_per_plan * timing.step:g} s, "
        f"typically in {typical * 1000:,.1f} ms\n"
    )


def _table(figures: "Figures", handoff_cost: float) -> str:
    return "\n".join(
        f"{name:<15} {value:>9.4f}  {_MEANINGS[name].format(cost=handoff_cost)}"
        for name, value in dataclasses.asdict(figures).items()
    )
