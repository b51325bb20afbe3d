import os
import socket

import click

from zonemesh.cli.options.game import game_option, view_limit_option
from zonemesh.cli.options.services import PORT, service_options, setting
from zonemesh.services.runtime.settings import Settings


@click.command()
@setting("--id", "name", default=socket.gethostname, show_default="the host's name")
@setting(
    "--capacity",
    type=click.FloatRange(0, 1e12, min_open=True),
    default=2000,
    help="The load that it sustains; `zonemesh capacity` measures it.",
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
    capacity: float,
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
