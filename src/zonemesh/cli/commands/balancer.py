"""`zonemesh balancer`."""

import tempfile
from pathlib import Path

import click

from zonemesh.cli.options.balancer import port_option, tuning_options, world_option
from zonemesh.cli.options.services import PORT, service_options, setting
from zonemesh.services.runtime.credentials import credential
from zonemesh.services.runtime.settings import Settings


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
    from zonemesh.services.control.context import BalancerContext, Tuning
    from zonemesh.services.control.planning.strategy_registry import StrategyRegistry
    from zonemesh.services.control.process import run_balancer
    from zonemesh.services.runtime import event_loop
    from zonemesh.world.files import read_setup

    grid, token = read_setup(world).world, credential("token", settings.data)
    if grpc_port is None:
        grpc_port = port and (port + 1) % 65536
    with tempfile.TemporaryDirectory(prefix="zonemesh-policies-") as folder:
        registry = StrategyRegistry(
            strategy, strategies.replace(",", " ").split(), grid, Path(folder)
        )
        context = BalancerContext(grid, Tuning(**tuning), registry)
        event_loop.run(
            run_balancer(settings, context, token, port, grpc_port, allowed_hosts.split(","))
        )
