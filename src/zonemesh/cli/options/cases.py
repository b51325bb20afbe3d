"""The options on movement, world and timing that `simulate`, `compare` and `train` share.

Each is named as in `case_options.OPTIONS`.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from zonemesh.balancer.offline.scenarios.registry import SIZES, is_scenario
from zonemesh.errors import InputError
from zonemesh.text import print_comments

if TYPE_CHECKING:
    from zonemesh.balancer.offline.cases import Case

world_option = click.option(
    "--world",
    type=click.Path(path_type=Path),
    help="A world file or a .map. Without one, a trace takes the .toml beside it, or gets a "
    "world fitted to it.",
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
    multiple=True,
    callback=lambda context, parameter, texts: ",".join(texts) or None,
    help="A trace's columns: time=ts,id=player,x=px,y=pz for other headers, or time,id,_,x,y "
    "for none; lon and lat for degrees. Add unit=ms or unit=1/30 if times are not seconds.",
)
where_option = click.option(
    "--where",
    multiple=True,
    callback=lambda context, parameter, texts: list(texts) or None,
    metavar="COLUMN=VALUE",
    help="Keep a trace's rows with this value (or != for the others). It may be repeated.",
)
from_option = click.option(
    "--from", "start", type=float, help="Leave out a trace's first so many seconds."
)
until_option = click.option(
    "--until", type=float, help="Stop this many seconds after a trace's start."
)
interpolate_option = click.option(
    "--interpolate",
    is_flag=True,
    help="Move avatars steadily between a trace's rows, but not across a gap or a teleport.",
)
autoscale_option = click.option(
    "--autoscale",
    metavar="MIN:MAX",
    help="Start and stop servers as the load calls for. New ones have the largest capacity.",
)
boot_option = click.option(
    "--boot", type=float, help="Seconds that a new server is paid before it serves.  [default: 30]"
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


def case_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add all the options above to a command."""
    shared = (
        world_option,
        step_option,
        every_option,
        handoff_cost_option,
        autoscale_option,
        boot_option,
    )
    traces = columns_option, where_option, from_option, until_option, gap_option, interpolate_option
    for option in reversed([*shared, *traces, size_option, avatars_option, seconds_option]):
        command = option(command)
    return command


def typed_by_user(values: Mapping[str, Any]) -> dict[str, Any]:
    """The running command's values without its defaults, which must not overrule a file's."""
    source_of = click.get_current_context().get_parameter_source
    return {name: values[name] for name in values if source_of(name) != ParameterSource.DEFAULT}


def refuse_idle(sources: Sequence[str], settings: Mapping[str, object]) -> None:
    """Refuse an option that none of the traces and scenarios would use."""
    from zonemesh.balancer.offline.case_options import SCENARIO_OPTIONS, TRACE_OPTIONS

    scenarios = [is_scenario(source) for source in sources]
    if all(scenarios):
        kind, idle = "traces", TRACE_OPTIONS
    elif not any(scenarios) and all(Path(source).exists() for source in sources):
        kind, idle = "scenarios", SCENARIO_OPTIONS
    else:
        return
    for name in idle:
        if settings.get(name) is not None and settings[name] is not False:
            flag = "from" if name == "start" else name
            raise InputError(f"--{flag} is only for {kind}, not for {', '.join(sources)}")


def tell_about(case: "Case") -> None:
    """Print what was read, and any fitted world, to standard error, which stays a world file."""
    print_comments(case.comments)
    show_fitted_world(case.fitted_toml)


def show_fitted_world(toml: str, trace: str = "the trace") -> None:
    if toml:
        print_comments(
            [
                f"A world fitted to {trace}. The view radius and the servers are guesses:",
                "save this, set your game's own, and pass it with --world.",
            ]
        )
        click.echo(toml, err=True)
