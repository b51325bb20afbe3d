"""The options that `balancer`, `cell` and `gateway` share. Each is also a ZONEMESH_* variable."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from zonemesh.errors import InputError
from zonemesh.services.runtime.credentials import credential
from zonemesh.services.runtime.logs import start_logging
from zonemesh.services.runtime.settings import (
    DATA,
    GRPC_PORT,
    LOOPBACK,
    Settings,
    Tls,
    address,
    split_address,
)

PORT = click.IntRange(0, 65535)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def variable_of(name: str) -> str:
    return "ZONEMESH_" + name.removeprefix("--").replace("-", "_").upper()


def setting(flag: str, *names: str, **details: Any) -> Callable[[Any], Any]:
    """An option `--some-name` that the variable ZONEMESH_SOME_NAME sets too."""
    return click.option(flag, *names, envvar=variable_of(flag), show_envvar=True, **details)


data_option = setting(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default=DATA,
    help="Folder for generated secrets and other local data.",
)
_LISTENING = [
    data_option,
    setting("--host", default=LOOPBACK, help="Address to listen on."),
    setting(
        "--advertise",
        default="",
        help="Host that others dial. By default --host, or this machine's name for 0.0.0.0.",
    ),
    setting("--tls-cert", type=FILE, help="PEM certificate; switches TLS on."),
    setting("--tls-key", type=FILE, help="The certificate's private key."),
    setting("--tls-ca", type=FILE, help="Who signed peers' certificates. By default --tls-cert."),
    setting(
        "--allow-no-appendonly",
        is_flag=True,
        help="Accept a Redis without appendonly, whose restart loses saves.",
    ),
    setting(
        "--log-level",
        type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
        default="info",
    ),
]
_PEERS = [
    setting("--redis", default=Settings.redis, help="Redis's URL; the secret is its password."),
    setting(
        "--balancer",
        default=Settings.balancers[0],
        help="The balancers' gRPC addresses, with commas between them.",
    ),
]


def listening_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options on where and how to listen, and passes them as `settings`."""

    @functools.wraps(command)
    def with_settings(
        data: Path,
        host: str,
        advertise: str,
        tls_cert: Path | None,
        tls_key: Path | None,
        tls_ca: Path | None,
        allow_no_appendonly: bool,
        log_level: str,
        redis: str = Settings.redis,
        balancer: str = Settings.balancers[0],
        **others: Any,
    ) -> None:
        require_posix()
        start_logging(log_level)
        split_address(advertise)
        tls = _tls(tls_cert, tls_key, tls_ca)
        secret = credential("secret", data)
        balancers = _addresses(balancer)
        settings = Settings(
            secret, data, host, advertise, redis, balancers, tls, allow_no_appendonly
        )
        command(settings=settings, **others)

    return _with(_LISTENING, with_settings)


def service_options(command: Callable[..., None]) -> Callable[..., None]:
    """As `listening_options`, with where Redis and the balancers are."""

    @functools.wraps(command)
    def with_redis_checked(settings: Settings, **others: Any) -> None:
        from zonemesh.services.runtime.store_client import probe_redis

        probe_redis(settings)  # One that is away now is checked when it first answers.
        command(settings=settings, **others)

    return _with(_PEERS, listening_options(with_redis_checked))


def require_posix() -> None:
    """A cluster's processes rely on Unix signals and process groups."""
    if sys.platform == "win32":
        raise InputError("a cluster does not run on Windows itself; use WSL or docker compose")


def _with(options: list[Callable[[Any], Any]], command: Any) -> Callable[..., None]:
    for option in reversed(options):
        command = option(command)
    return command


def _addresses(text: str) -> tuple[str, ...]:
    if "/" in text or not text.strip(", "):
        raise InputError(f"--balancer takes gRPC addresses such as {Settings.balancers[0]}")
    parts = map(split_address, text.replace(",", " ").split())
    return tuple(address(host, port or GRPC_PORT) for host, port in parts)


def _tls(cert: Path | None, key: Path | None, ca: Path | None) -> Tls | None:
    if not (cert or key or ca):
        return None
    if not (cert and key):
        raise InputError("TLS needs both --tls-cert and --tls-key")
    tls = Tls(cert, key, ca or cert)
    tls.server_context()
    return tls
