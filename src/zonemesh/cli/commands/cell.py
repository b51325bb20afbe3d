import os
import socket

import click

from zonemesh.cli.options.game import game_option, view_limit_option
from zonemesh.cli.options.services import PORT, service_options, setting
from zonemesh.services.runtime.settings import DEFAULT_CAPACITY, Settings


def _capacity(text: str) -> float | None:
    if str(text).strip().lower() == "auto":
        return None
    if not 0 < float(text) <= 1e12:
        raise ValueError("give auto, or a number above 0")
    return float(text)


@click.command()
@setting("--id", "name", default=socket.gethostname, show_default="the host's name")
@setting(
    "--capacity",
    type=_capacity,
    metavar="NUMBER|auto",
    default=DEFAULT_CAPACITY,
    help="The load that it sustains, which `zonemesh capacity` finds. With auto, it measures the "
    "processor time of its entities, and the fleet is balanced by that.",
)
@setting("--port", type=PORT, default=0, help="For gateways and peers; 0 picks one.")
@setting("--metrics-port", type=PORT, default=0, help="For /metrics and probes; 0 picks one.")
@game_option
@view_limit_option
@setting(
    "--grace",
    type=click.FloatRange(1, 86_400),
    default=30,
    help="Seconds for which an avatar stays in the world after its player drops.",
)
@service_options
def command(
    settings: Settings,
    name: str,
    capacity: float | None,
    port: int,
    metrics_port: int,
    game: str,
    view_limit: int,
    grace: float,
) -> None:
    """Run one cell server. SIGTERM drains it first."""
    # The server's forks never use gRPC, so gRPC need not pause for them. It reads this on import.
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    from zonemesh.services.cell.process import CellOptions, CellProcess
    from zonemesh.services.cell.server import Limits
    from zonemesh.services.protocol.layout import load_game
    from zonemesh.services.runtime import event_loop

    limits = Limits(view_limit, grace)
    options = CellOptions(name, capacity, port, metrics_port, limits, load_game(game))
    event_loop.run(CellProcess(settings, options).run())
