"""The built-in login hook: it admits the subject of a valid JWT."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import jwt
from jwt.algorithms import get_default_algorithms

from zonemesh.errors import InputError
from zonemesh.game.contract import LoginRefused
from zonemesh.services.gateway.login_hook import LoginHook

_SHORTEST_SECRET = 32
_LEEWAY_SECONDS = 5


@dataclass(frozen=True)
class JwtSettings:
    """Which JWTs to accept. One of `key_file` and `jwks_url` is set."""

    key_file: Path | None = None
    jwks_url: str | None = None
    audience: str | None = None
    issuer: str | None = None


def jwt_hook(settings: JwtSettings) -> LoginHook:
    """The key decides which algorithms count; a token cannot choose another kind."""

    def account_in(token: bytes, key_for: Callable[[bytes], jwt.Key | jwt.PyJWK]) -> str:
        try:
            claims = jwt.decode(
                token.strip(),
                key_for(token.strip()),
                options={"require": ["exp", "sub"]},
                audience=settings.audience,
                issuer=settings.issuer,
                leeway=_LEEWAY_SECONDS,
            )
        except (jwt.PyJWKClientConnectionError, jwt.PyJWKSetError):
            raise  # The fault is not the player's.
        except jwt.PyJWTError as error:
            raise LoginRefused(f"the JWT was refused: {error}") from error
        if not claims["sub"]:
            raise LoginRefused("the JWT was refused: its subject is empty")
        return str(claims["sub"])

    if not settings.key_file:
        key_set = jwt.PyJWKClient(settings.jwks_url or "", timeout=5)
        return lambda token: account_in(token, key_set.get_signing_key_from_jwt)

    keys = _read_keys(settings.key_file)

    def key_for(token: bytes) -> jwt.Key:
        return keys.get(str(jwt.get_unverified_header(token).get("alg")), next(iter(keys.values())))

    async def check_without_a_thread(token: bytes) -> str:
        return account_in(token, key_for)

    return check_without_a_thread


def _read_keys(path: Path) -> dict[str, jwt.Key]:
    """The file's key, for each algorithm that it suits. PyJWT takes no public key for a secret."""
    text = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    # Some providers show a public key without its first and last lines. It must be no secret.
    as_pem = f"-----BEGIN PUBLIC KEY-----\n{text}\n-----END PUBLIC KEY-----"
    keys = {}
    for key in (as_pem, text) if len(text) >= _SHORTEST_SECRET and text.isascii() else ():
        for algorithm in get_default_algorithms():
            with suppress(jwt.InvalidKeyError):
                keys[algorithm] = jwt.Key.load(key, algorithm)
        if keys and not ("HS256" in keys and "-----" in text):
            return keys
    raise InputError(
        f"{path} must hold a PEM public key, or a secret of {_SHORTEST_SECRET}+ ASCII characters"
    )
