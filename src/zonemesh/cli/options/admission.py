"""A gateway's options on who may join, and how fast."""

import functools
import ipaddress
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from zonemesh.cli.options.services import FILE, setting
from zonemesh.errors import InputError
from zonemesh.services.gateway.limits import JoinLimits, Network

if TYPE_CHECKING:
    from zonemesh.services.gateway.login_hook import LoginHook


def _parse_networks(_: click.Context, __: click.Parameter, text: str) -> tuple[Network, ...]:
    try:
        return tuple(ipaddress.ip_network(part, False) for part in text.replace(",", " ").split())
    except ValueError as error:
        raise click.BadParameter(f"{error}; write one as 10.0.0.5 or 10.0.0.0/8") from error


_OPTIONS = [
    setting(
        "--new-avatars-per-address",
        type=click.IntRange(1),
        default=JoinLimits.per_address,
        help="The most new avatars a minute from one address.",
    ),
    setting(
        "--new-avatars",
        type=click.IntRange(1),
        default=JoinLimits.in_all,
        help="The most new avatars a minute from all addresses.",
    ),
    setting(
        "--trusted-proxy",
        default="",
        callback=_parse_networks,
        help="Addresses or networks whose X-Forwarded-For is believed, with commas between them.",
    ),
    setting(
        "--unlimited-from",
        default="",
        callback=_parse_networks,
        help="Addresses or networks that are exempt from the limits on joining, as loopback is.",
    ),
    setting(
        "--jwt-key", type=FILE, help="Admit only JWTs signed for this PEM public key or secret."
    ),
    setting("--jwks-url", help="Admit only JWTs signed for a key in this key set."),
    setting("--jwt-audience", help="The `aud` that a JWT must have."),
    setting("--jwt-issuer", help="The `iss` that a JWT must have."),
    setting(
        "--token-lifetime",
        type=click.FloatRange(0, min_open=True),
        default=86_400,
        help="Seconds after a login for which its token resumes. Without logins, none expires.",
    ),
]


def admission_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, and passes them as `policy` and `jwt_hook`."""

    @functools.wraps(command)
    def with_policy(
        new_avatars_per_address: int,
        new_avatars: int,
        trusted_proxy: tuple[Network, ...],
        unlimited_from: tuple[Network, ...],
        jwt_key: Path | None,
        jwks_url: str | None,
        jwt_audience: str | None,
        jwt_issuer: str | None,
        token_lifetime: float,
        **others: Any,
    ) -> None:
        jwt_hook = _make_jwt_hook(jwt_key, jwks_url, jwt_audience, jwt_issuer)

        from zonemesh.services.gateway.admission import AdmissionPolicy

        limits = JoinLimits(new_avatars_per_address, new_avatars, trusted_proxy, unlimited_from)
        policy = AdmissionPolicy(token_lifetime=token_lifetime, limits=limits)
        command(policy=policy, jwt_hook=jwt_hook, **others)

    for option in reversed(_OPTIONS):
        with_policy = option(with_policy)
    return with_policy


def _make_jwt_hook(
    key: Path | None, url: str | None, audience: str | None, issuer: str | None
) -> "LoginHook | None":
    if not (key or url or audience or issuer):
        return None
    if bool(key) == bool(url):
        raise InputError("to check JWTs, give either --jwt-key or --jwks-url")
    if url and not url.startswith(("https://", "http://")):
        raise InputError("begin --jwks-url with https://")

    from zonemesh.services.gateway.jwt_login import JwtSettings, jwt_hook

    return jwt_hook(JwtSettings(key, url, audience, issuer))
