"""The balancer process: its ports, its election, and how it starts and stops."""

import asyncio
import contextlib
import gc
import logging
import signal
import socket
import sys
from collections.abc import Collection, Iterator
from functools import partial

import uvicorn
from starlette.types import ASGIApp

from zonemesh.services.control.api.app import create_app
from zonemesh.services.control.api.context import ApiContext
from zonemesh.services.control.context import BalancerContext
from zonemesh.services.control.election import Addresses, Election
from zonemesh.services.control.planning.warm_up import warm_up
from zonemesh.services.control.planning.worker import Worker
from zonemesh.services.control.servicer import SERVICE, Servicer
from zonemesh.services.runtime import rpc
from zonemesh.services.runtime.settings import Settings, address, listening_socket
from zonemesh.services.runtime.tasks import run_until_one_ends
from zonemesh.services.store.cluster import ClusterStore

log = logging.getLogger(__name__)


class _WebServer(uvicorn.Server):
    """A uvicorn server that leaves signals alone."""

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The balancer handles signals itself, as it has a lease to give up."""
        yield


async def run_balancer(
    settings: Settings,
    context: BalancerContext,
    token: str,
    port: int,
    grpc_port: int,
    allowed_hosts: Collection[str],
) -> None:
    """Serve until SIGINT or SIGTERM."""
    store, servicer = (
        ClusterStore(settings.connect_redis()),
        Servicer(context.world),
    )
    web_socket = listening_socket(settings.host, port)
    grpc_server, grpc_port = await rpc.serve(settings, grpc_port, SERVICE, servicer.add_to)
    own = Addresses(settings.advertised(grpc_port), _advertised_url(settings, web_socket))
    election = servicer.election = Election(context, store, own)
    api = ApiContext(election, token, Worker(context.tuning.plan_limit))
    app = create_app(api, settings.tls, [*allowed_hosts, settings.advertised_host])
    web_server = _make_web_server(app, settings)
    serving = asyncio.create_task(web_server.serve([web_socket]))
    log.info("the REST API is at %s, and gRPC at %s", own.rest, own.grpc)

    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    try:
        await run_until_one_ends(partial(_warm_up_and_campaign, election), stopping.wait)
    finally:
        web_server.should_exit = True
        await asyncio.gather(election.resign(), context.worker.close(), api.worker.close())
        await asyncio.gather(grpc_server.stop(0.2), serving, store.redis.aclose())


async def _warm_up_and_campaign(election: Election) -> None:
    # A death must be met at once, so nothing may be left to compile by the time one leads.
    await asyncio.to_thread(warm_up, election.context.world)
    # Otherwise each full collection walks every library's objects, and requests wait for it.
    gc.freeze()
    # Requests then wait less for the thread that adds reports up.
    sys.setswitchinterval(0.001)
    await election.run()


def _advertised_url(settings: Settings, listening: socket.socket) -> str:
    where = address(settings.advertised_host, listening.getsockname()[1])
    return f"{'https' if settings.tls else 'http'}://{where}"


def _make_web_server(app: ASGIApp, settings: Settings) -> _WebServer:
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=30,
        timeout_graceful_shutdown=1,
        ssl_certfile=settings.tls.cert if settings.tls else None,
        ssl_keyfile=settings.tls.key if settings.tls else None,
    )
    return _WebServer(config)
