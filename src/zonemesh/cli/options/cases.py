"""The options on movement, world and timing that `simulate`, `compare` and `train` share.

Each is named as the argument of `balancer.cases.case_from` that it sets, but for `world`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from zonemesh.balancer.offline.scenarios.registry import SIZES, is_scenario
from zonemesh.errors import InputError

if TYPE_CHECKING:
    from zonemesh.balancer.offline.cases import Case
    from zonemesh.balancer.offline.comparison.results import CaseInfo

world_option = click.option(
    "--world",
    type=click.Path(path_type=Path),
    help="A world file. Without one, a trace gets a world fitted to it.",
)
size_option = click.option(
    "--size",
    type=click.Choice(list(SIZES), case_sensitive=False),
    help="A scenario's benchmark size, with capacities scaled to be about 70% used.",
)
avatars_option = click.option(
    "--avatars", type=click.IntRange(1), help="A scenario's avatars, in place of the size's."
)
seconds_option = click.option(
    "--seconds", type=float, help="A scenario's length, in place of the size's."
)
step_option = click.option("--step", default=1.0, help="Seconds between frames.")
gap_option = click.option(
    "--gap",
    type=float,
    help="An avatar is absent once its last row in a trace is this many seconds old.  "
    "[default: three times the usual time between its rows]",
)
every_option = click.option("--every", default=5.0, help="Seconds between chances to plan.")
columns_option = click.option(
    "--columns",
    help="A trace's columns: time=ts,id=recorder,x=px,y=pz for other headers, or time,id,_,x,y "
    "for none. Add unit=ms or unit=1/30 if times are not seconds.",
)


def _checked_cost(_: click.Context, __: click.Parameter, cost: float) -> float:
    if not 0 <= cost <= 1000:
        raise click.BadParameter("it must be from 0 to 1000")
    return cost


handoff_cost_option = click.option(
    "--handoff-cost",
    callback=_checked_cost,
    default=0.1,
    help="The waste of one handoff per avatar-minute.",
)


def refuse_idle(sources: Sequence[str], settings: Mapping[str, object]) -> None:
    """Refuse an option that none of the traces and scenarios would use."""
    scenarios = [is_scenario(source) for source in sources]
    if all(scenarios):
        kind, idle = "traces", ["gap", "columns"]
    elif not any(scenarios) and all(Path(source).exists() for source in sources):
        kind, idle = "scenarios", ["size", "avatars", "seconds"]
    else:
        return
    for name in idle:
        if settings.get(name) is not None:
            raise InputError(f"--{name} is only for {kind}, not for {', '.join(sources)}")


def tell_about(case: "Case | CaseInfo") -> None:
    """Print a case's notes and fitted world to standard error, which stays a valid world file."""
    from zonemesh.world.files import setup_toml

    for note in case.notes:
        click.echo(f"# Note: {note}", err=True)
    if case.fitted:
        click.echo(
            "# A world fitted to the trace. The view radius and the servers are guesses:\n"
            "# save this, set your game's own, and pass it with --world.\n"
            + setup_toml(case.setup),
            err=True,
        )
