"""`zonemesh balancer`."""

import tempfile
from pathlib import Path

import click

from services.credentials import credential
from services.settings import Settings
from zonemesh.commands.balancer_options import port_option, tuning_options, world_option
from zonemesh.commands.service_options import PORT, service_options, setting


@click.command()
@world_option
@port_option
@setting("--grpc-port", type=PORT, help="The port for members. By default the one after --port.")
@tuning_options
@service_options
def command(
    settings: Settings,
    world: Path | None,
    port: int,
    grpc_port: int | None,
    strategy: str | None,
    strategies: str,
    allowed_hosts: str,
    **tuning: float,
) -> None:
    """Run one balancer: the leader, or a standby if there is one already."""
    import uvloop

    from balancer.world_file import read_setup
    from services.control.repertoire import Repertoire
    from services.control.service import run_balancer
    from services.control.term import Office, Tuning

    grid, token = read_setup(world).world, credential("token", settings.data)
    if grpc_port is None:
        grpc_port = port and (port + 1) % 65536
    with tempfile.TemporaryDirectory(prefix="zonemesh-policies-") as folder:
        repertoire = Repertoire(strategy, strategies.replace(",", " ").split(), grid, Path(folder))
        office = Office(grid, Tuning(**tuning), repertoire)
        uvloop.run(run_balancer(settings, office, token, port, grpc_port, allowed_hosts.split(",")))
