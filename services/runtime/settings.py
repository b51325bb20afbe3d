"""The settings that the balancer, cell servers and gateways share."""

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from zonemesh.errors import InputError

if TYPE_CHECKING:
    import ssl

    from redis.asyncio import Redis

LOOPBACK = "127.0.0.1"
DATA = Path(".zonemesh")
REST_PORT = 8000
GRPC_PORT = 8001
GATEWAY_PORT = 8002
REDIS_PORT = 8003
DEFAULT_CAPACITY = 2000
"""Also that of a server that measures its load, while others in the fleet state theirs."""
DRAINED_FILE_VARIABLE = "ZONEMESH_DRAINED_FILE"
"""Names a file that exists while an operator keeps a cell server drained, for its launcher."""
UNSAVED_STATUS = 3
"""The exit status of a cell server that stopped with changes that Redis does not hold."""


@dataclass(frozen=True)
class Tls:
    """PEM files: this process's certificate and key, and who signed its peers'."""

    cert: Path
    key: Path
    ca: Path

    def server_context(self) -> "ssl.SSLContext":
        import ssl  # too slow for --help

        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_verify_locations(self.ca)
            context.load_cert_chain(self.cert, self.key)
        except OSError as error:
            files = f"{self.cert}, {self.key} and {self.ca}"
            raise InputError(f"{files} are not a PEM certificate, its key and a CA") from error
        return context


@dataclass(frozen=True)
class Settings:
    """Where a process listens, and how it reaches Redis and the balancers."""

    secret: str = field(repr=False)
    data: Path = DATA
    host: str = LOOPBACK
    """The address to listen on."""
    advertise: str = ""
    """The host, or host:port, that peers dial; empty for `host` or this machine's name."""
    redis: str = field(default=f"redis://{LOOPBACK}:{REDIS_PORT}", repr=False)
    balancers: tuple[str, ...] = (f"{LOOPBACK}:{GRPC_PORT}",)
    tls: Tls | None = None
    allow_no_appendonly: bool = False

    def connect_redis(self, timeout: float = 2.0) -> "Redis":
        from zonemesh.services.store.connection import connect  # too slow for --help

        allowed = self.allow_no_appendonly
        return connect(self.redis, self.secret, timeout, allow_no_appendonly=allowed)

    @property
    def advertised_host(self) -> str:
        if self.advertise:
            return split_address(self.advertise)[0]
        return socket.gethostname() if self.host in ("0.0.0.0", "::") else self.host

    def advertised(self, port: int) -> str:
        """The host:port at which peers reach this process's main port."""
        return address(self.advertised_host, split_address(self.advertise)[1] or port)


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def split_address(text: str) -> tuple[str, int | None]:
    """The host and port in `host`, `host:port`, `[IPv6]:port` or a bare IPv6 address."""
    host, colon, port = text.rpartition(":")
    if not colon or (":" in host and not host.endswith("]")):
        return text.strip("[]"), None
    if not (host and port.isdecimal() and 0 < int(port) < 65536):
        raise InputError(f"write an address as host:port, not {text!r}")
    return host.strip("[]"), int(port)


@contextmanager
def listening_on(host: str, port: int) -> Iterator[None]:
    """Turns a failure to listen into one clear line."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"port {port} on {host} is in use; choose another") from error
        raise InputError(f"cannot listen on {address(host, port)}: {error.strerror}") from error


def listening_socket(host: str, port: int) -> socket.socket:
    with listening_on(host, port):
        family, *_, where = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(where, family=family, backlog=2048)
