import socket

import click

from services.settings import GATEWAY_PORT, Settings
from zonemesh.commands.game_options import game_option
from zonemesh.commands.service_options import PORT, service_options, setting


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
def command(
    settings: Settings,
    name: str,
    port: int,
    metrics_port: int,
    public_url: str,
    max_players: int,
    game: str,
) -> None:
    """Run one gateway, which players connect to."""
    if public_url and not public_url.startswith(("ws://", "wss://")):
        raise click.BadParameter("begin it with ws:// or wss://", param_hint="--public-url")

    import uvloop

    from services.game.layout import game_named
    from services.gateway.process import GatewayOptions, GatewayProcess

    options = GatewayOptions(name, port, metrics_port, public_url, max_players, game_named(game))
    uvloop.run(GatewayProcess(settings, options).run())
