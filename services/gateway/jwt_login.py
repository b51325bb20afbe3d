"""The built-in login hook: it admits the subject of a valid JWT."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jwt
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_public_key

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
    """The key decides the algorithm; a token cannot choose another kind."""

    def account_in(credentials: bytes, key: Any, algorithms: list[str]) -> str:
        claims = jwt.decode(
            credentials.strip(),
            key,
            algorithms,
            options={"require": ["exp", "sub"]},
            audience=settings.audience,
            issuer=settings.issuer,
            leeway=_LEEWAY_SECONDS,
        )
        if not claims["sub"]:
            raise jwt.InvalidTokenError("its subject is empty")
        return str(claims["sub"])

    if settings.key_file:
        key, algorithms = _read_key(settings.key_file)

        async def check_with_key(credentials: bytes) -> str:
            try:
                return account_in(credentials, key, algorithms)
            except jwt.PyJWTError as error:
                raise LoginRefused(f"the JWT was refused: {error}") from error

        return check_with_key

    keys = jwt.PyJWKClient(settings.jwks_url or "", timeout=5)

    def check_with_key_set(credentials: bytes) -> str:
        try:
            key = keys.get_signing_key_from_jwt(credentials.strip())
            return account_in(credentials, key, [key.algorithm_name])
        except (jwt.PyJWKClientConnectionError, jwt.PyJWKSetError):
            raise  # The fault is not the player's.
        except jwt.PyJWTError as error:
            raise LoginRefused(f"the JWT was refused: {error}") from error

    return check_with_key_set


def _read_key(path: Path) -> tuple[Any, list[str]]:
    """A public key or shared secret, and the algorithms that go with it."""
    try:
        text = path.read_text(encoding="utf-8-sig").strip()
        if "-----BEGIN CERTIFICATE" in text:
            key: Any = x509.load_pem_x509_certificate(text.encode()).public_key()
        elif "-----BEGIN" in text:
            key = load_pem_public_key(text.encode())
        else:
            key = None
    except ValueError as error:
        raise InputError(f"{path} must hold a PEM public key, or a secret as text") from error
    if key is None:
        # Taking a public key in another format for a secret would let anyone sign tokens.
        if text.startswith(("{", "[", "ssh-", "ecdsa-", "MII", "MFkw", "MHYw", "MCow")):
            raise InputError(
                f"{path} seems to hold a public key; give it as PEM, or use --jwks-url"
            )
        if len(text) < _SHORTEST_SECRET:
            raise InputError(
                f"the secret in {path} must have {_SHORTEST_SECRET} characters or more"
            )
        return text, ["HS256", "HS384", "HS512"]
    if isinstance(key, rsa.RSAPublicKey):
        return key, ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]
    if isinstance(key, ec.EllipticCurvePublicKey):
        return key, ["ES256", "ES384", "ES512"]
    return key, ["EdDSA"]
