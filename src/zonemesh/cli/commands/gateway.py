import socket
from typing import Any

import click

from zonemesh.cli.options.admission import admission_options
from zonemesh.cli.options.game import game_option
from zonemesh.cli.options.services import PORT, service_options, setting
from zonemesh.services.runtime.settings import GATEWAY_PORT, Settings


@click.command()
@setting("--id", "name", default=socket.gethostname, show_default="the host's name")
@setting("--port", type=PORT, default=GATEWAY_PORT, help="For players' WebSockets.")
@setting("--metrics-port", type=PORT, default=0, help="For /metrics and probes; 0 picks one.")
@setting("--public-url", default="", help="The URL that players dial, if not this address.")
@setting(
    "--max-players",
    type=click.IntRange(1, 1_000_000),
    default=10_000,
    help="Players past this number are refused.",
)
@game_option
@service_options
@admission_options
def command(
    settings: Settings,
    name: str,
    port: int,
    metrics_port: int,
    public_url: str,
    max_players: int,
    game: str,
    **admission: Any,
) -> None:
    """Run one gateway, which players connect to."""
    if public_url and not public_url.startswith(("ws://", "wss://")):
        raise click.BadParameter("begin it with ws:// or wss://", param_hint="--public-url")

    from zonemesh.services.gateway.process import GatewayOptions, GatewayProcess
    from zonemesh.services.protocol.layout import load_game
    from zonemesh.services.runtime.event_loop import run

    options = GatewayOptions(
        name, port, metrics_port, public_url, max_players, load_game(game), **admission
    )
    run(GatewayProcess(settings, options).run())
