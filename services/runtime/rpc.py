"""gRPC servers and channels, with the cluster's secret, TLS and quick reconnection."""

from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from zonemesh.services.runtime.credentials import authorises, bearer
from zonemesh.services.runtime.settings import Settings, address, listening_socket

_MESSAGE_LIMIT = 64 << 20
_OPTIONS = [
    ("grpc.max_receive_message_length", _MESSAGE_LIMIT),
    ("grpc.max_send_message_length", _MESSAGE_LIMIT),
    ("grpc.http2.max_pings_without_data", 0),
    # Probing for bandwidth costs a ping and its answer for almost every small message.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 4 << 20),
]
_CHANNEL_OPTIONS = [
    *_OPTIONS,
    # By default gRPC backs off for many seconds, and a restarted peer would wait that long.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 250),
    # Despite its name, this is the time allowed for one attempt to connect.
    ("grpc.min_reconnect_backoff_ms", 2000),
    ("grpc.dns_min_time_between_resolutions_ms", 500),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.use_local_subchannel_pool", 1),
]
_SERVER_OPTIONS = [
    *_OPTIONS,
    ("grpc.so_reuseport", 0),
    ("grpc.http2.max_ping_strikes", 0),
    ("grpc.keepalive_time_ms", 5000),
    ("grpc.keepalive_timeout_ms", 10_000),
]


def metadata(settings: Settings) -> tuple[tuple[str, str], ...]:
    """What every call must pass as `metadata`."""
    return (("authorization", bearer(settings.secret)),)


def channel(
    settings: Settings, target: str, library: Any = grpc.aio, *, patient: bool = True
) -> grpc.aio.Channel:
    """A channel to host:port. With `grpc` itself as the library, a blocking one.

    A frozen or cut-off peer closes nothing; only unanswered pings show it. That takes under 2
    seconds, or 3 on a `patient` channel, for which no player waits.
    """
    interval, timeout = (1000, 2000) if patient else (500, 1100)
    options = [
        *_CHANNEL_OPTIONS,
        ("grpc.keepalive_time_ms", interval),
        ("grpc.keepalive_timeout_ms", timeout),
        ("grpc.http2.ping_timeout_ms", timeout),
    ]
    if settings.tls is None:
        return library.insecure_channel(target, options)
    trusted = grpc.ssl_channel_credentials(settings.tls.ca.read_bytes())
    return library.secure_channel(target, trusted, options)


async def serve(
    settings: Settings, port: int, service: str, add: Callable[[grpc.aio.Server], None]
) -> tuple[grpc.aio.Server, int]:
    """A started server and its port (0 picks one). `add` adds the service of this full name."""
    # gRPC would only say that it failed, among lines of its own; the system says why.
    listening_socket(settings.host, port).close()
    server = grpc.aio.server(interceptors=[_SecretCheck(settings.secret)], options=_SERVER_OPTIONS)
    add(server)
    health_pb2_grpc.add_HealthServicer_to_server(health.aio.HealthServicer(), server)
    reflection.enable_server_reflection([service, health.SERVICE_NAME], server)
    where = address(settings.host, port)
    if tls := settings.tls:
        identity = grpc.ssl_server_credentials([(tls.key.read_bytes(), tls.cert.read_bytes())])
        port = server.add_secure_port(where, identity)
    else:
        port = server.add_insecure_port(where)
    await server.start()
    return server, port


class _SecretCheck(grpc.aio.ServerInterceptor):
    """Refuses every call without the secret, but for health checks: probes cannot send one."""

    def __init__(self, secret: str) -> None:
        self._secret = secret

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        header = dict(handler_call_details.invocation_metadata).get("authorization", "")
        is_probe = handler_call_details.method.startswith(f"/{health.SERVICE_NAME}/")
        if is_probe or authorises(header, self._secret):
            return await continuation(handler_call_details)
        return grpc.stream_stream_rpc_method_handler(_refuse)


async def _refuse(requests: Any, context: grpc.aio.ServicerContext) -> None:
    await context.abort(grpc.StatusCode.UNAUTHENTICATED, "the cluster's secret is wrong or missing")
