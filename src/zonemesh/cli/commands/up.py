"""`zonemesh up`."""

import math
import signal
import socket
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from zonemesh.balancer.strategies.registry import StrategyLoader, parse
from zonemesh.cli.options.admission import admission_options
from zonemesh.cli.options.balancer import port_option, tuning_options, world_option
from zonemesh.cli.options.services import listening_options, setting, variable_of
from zonemesh.errors import InputError
from zonemesh.services.runtime.settings import LOOPBACK, Settings, split_address

if TYPE_CHECKING:
    from zonemesh.services.launcher.cluster import LocalCluster

_LOCUST_PORT = 8089
_OWN_OPTIONS = {
    *("world", "port", "advertise", "own_redis", "capacity", "autoscale"),
    *("bots", "gateways", "standbys", "balancer_only"),
}


@click.command()
@world_option
@port_option
@setting("--bots", type=click.IntRange(0, 100_000), default=0, help="Locust bots to start.")
@setting("--bot", help="module:function that plays your game, for --bots.")
@setting("--gateways", type=click.IntRange(1, 64), default=1, help="Gateways to start.")
@setting("--standbys", type=click.IntRange(0, 8), default=0, help="Standby balancers to start.")
@setting("--balancer-only", is_flag=True, help="Only Redis and the balancer, for your own servers.")
@setting(
    "--autoscale",
    metavar="MIN:MAX",
    help="Start and stop cell servers as the crowd needs. New ones get the largest capacity.",
)
@setting(
    "--capacity",
    type=click.Choice(["auto"]),
    help="Balance the processor time that servers measure, not the world file's capacities.",
)
@setting("--game", help="Your game as module:Class. By default the built-in one.")
@setting("--redis", "own_redis", help="A Redis's URL. By default one is started.")
@admission_options
@tuning_options
@listening_options
def command(
    settings: Settings,
    world: Path | None,
    port: int,
    bots: int,
    gateways: int,
    standbys: int,
    balancer_only: bool,
    autoscale: str | None,
    capacity: str | None,
    own_redis: str | None,
    strategy: str | None,
    **_: Any,
) -> None:
    """Run a whole cluster on this machine, until Ctrl-C."""
    if strategy:  # A typo is reported at once, not after every child has started.
        name, _ = parse(strategy)
        StrategyLoader([name]).canonical(name)
    from zonemesh.balancer.model.fleet_size import parse_limits
    from zonemesh.services.launcher.autoscaler import Autoscaler
    from zonemesh.services.launcher.cluster import LocalCluster
    from zonemesh.services.runtime.store_client import probe_redis
    from zonemesh.world.files import read_setup

    if balancer_only and (bots or autoscale):
        raise InputError(
            "--bots and --autoscale need cell servers, which --balancer-only leaves out"
        )
    capacities = [capacity or stated for stated in read_setup(world).capacities]
    largest = capacity or max(read_setup(world).capacities)
    if limits := autoscale and parse_limits(autoscale):
        capacities = [*capacities, *[largest] * (limits[0] - len(capacities))][: limits[1]]
    env = _variables_for_children()
    if bots:  # They dial the advertised host, and so do not come from loopback.
        env["ZONEMESH_UNLIMITED_FROM"] += "," + ",".join(_addresses_of(settings.advertised_host))
    cluster = LocalCluster(
        settings.data,
        world,
        balancers=1 + standbys,
        capacities=() if balancer_only else capacities,
        gateways=0 if balancer_only else gateways,
        port=port,
        host=settings.host,
        advertise=split_address(settings.advertise)[0],
        redis=own_redis,
        tls=settings.tls,
        allow_no_appendonly=settings.allow_no_appendonly,
        restart=True,
        save_timeout=math.inf,
        env=env,
    )
    if own_redis and (error := probe_redis(cluster.settings)):
        raise InputError(f"cannot use the Redis that --redis names: {error}")
    _interrupt_on_signals()
    click.echo("Starting. The first start on a machine compiles, which takes a minute or so.")
    try:
        with cluster:
            _print_addresses(cluster, _start_bots(cluster, bots) if bots else None)
            if limits:
                Autoscaler(cluster, *limits, largest).run()
            while True:
                signal.pause()
    except KeyboardInterrupt:
        if cluster.losses:
            raise SystemExit("\n".join(cluster.losses)) from None
        click.echo("Stopped.")


def _variables_for_children() -> dict[str, str]:
    """Every option but the launcher's own, as a ZONEMESH_* variable."""
    return {
        variable_of(name): ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        for name, value in click.get_current_context().params.items()
        if value is not None and name not in _OWN_OPTIONS
    }


def _addresses_of(host: str) -> set[str]:
    try:
        return {str(found[-1][0]) for found in socket.getaddrinfo(host, None)}
    except OSError as error:
        raise InputError(f"the bots cannot find the advertised host {host}: {error}") from error


def _interrupt_on_signals() -> None:
    """After the first signal, only Ctrl-C interrupts again, which gives up saving."""
    others = [signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        others.append(signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in others:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    # SIGINT too, which a shell has a background job ignore.
    for number in (signal.SIGINT, *others):
        signal.signal(number, interrupt)


def _start_bots(cluster: "LocalCluster", bots: int) -> str:
    """Locust's page has no login, so it stays on loopback whatever --host is."""
    from zonemesh.loadgen.launch import locust_command
    from zonemesh.services.launcher.ports import free_port

    port = free_port(LOOPBACK, _LOCUST_PORT)
    trust = {"SSL_CERT_FILE": str(tls.ca)} if (tls := cluster.settings.tls) else {}
    cluster.add("bots", "bots", locust_command(cluster.url, bots, port), env=trust)
    return f"http://{LOOPBACK}:{port}"


def _print_addresses(cluster: "LocalCluster", locust: str | None) -> None:
    status = cluster.get("status")
    places = {
        "Live map": f"{cluster.url}/#token={quote(cluster.token, safe='')}",
        "REST API": f"{cluster.url}/docs",
        "Players": ", ".join(cluster.gateway_urls),
        "Servers": ", ".join(cluster.settings.balancers) * (not status["servers"]),
        "Bots": locust,
        "Logs": cluster.data / "logs",
    }
    click.echo(f"Ready: {status['servers']} cell servers, balanced by {status['strategy']}.")
    for name, place in places.items():
        if place:
            click.echo(f"  {name:<10}{place}")
    click.echo("Ctrl-C stops it.")
