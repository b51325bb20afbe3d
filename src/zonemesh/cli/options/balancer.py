"""The options that `up` and `balancer` share."""

from typing import Any

import click

from zonemesh.balancer.strategies.registry import DEFAULT
from zonemesh.cli.options.services import FILE, PORT, setting
from zonemesh.services.runtime.settings import REST_PORT

_SECONDS = click.FloatRange(0.1, 3600)

world_option = setting("--world", type=FILE, help="World file. By default 15 × 15 cells.")
port_option = setting("--port", type=PORT, default=REST_PORT, help="The REST API's port.")
_TUNING = [
    setting(
        "--strategy",
        help=f"name, name:key=value,… or module:Class. By default the stored one, or {DEFAULT}.",
    ),
    setting(
        "--strategies",
        default="",
        help="More module:Class strategies to which operators may swap, with commas between.",
    ),
    setting("--every", type=click.FloatRange(1, 86400), default=5.0, help="Seconds between plans."),
    setting(
        "--handoff-cost",
        type=click.FloatRange(0, 1000),
        default=0.1,
        help="The waste of one handoff per avatar-minute.",
    ),
    setting("--plan-limit", type=_SECONDS, default=10.0, help="Seconds that a strategy may take."),
    setting(
        "--death-timeout",
        type=click.FloatRange(1.5, 3600),
        default=2.0,
        help="Seconds of silence after which a cell server is fenced.",
    ),
    setting(
        "--boot",
        type=click.FloatRange(0, 3600),
        default=30.0,
        help="Seconds that a new cell server needs to start, for the number of servers wanted.",
    ),
    setting(
        "--allowed-hosts",
        default="",
        help="Domain names under which the API is reached, with commas between.",
    ),
]


def tuning_options(command: Any) -> Any:
    for option in reversed(_TUNING):
        command = option(command)
    return command
