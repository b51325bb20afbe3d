import asyncio
import functools
import http.server
import json
import threading
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from zonemesh.errors import InputError
from zonemesh.game.contract import LoginRefused
from zonemesh.services.gateway.jwt_login import JwtSettings, jwt_hook

SECRET = "s" * 32
KEYS = {
    "RS256": lambda: rsa.generate_private_key(65537, 2048),
    "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate,
}


def signed(key, algorithm="HS256", headers=None, **claims):
    claims = {"sub": "ann", "exp": time.time() + 600, **claims}
    present = {name: value for name, value in claims.items() if value is not None}
    key = key and jwt.Key.load(key, algorithm)
    return jwt.encode(present, key, algorithm, headers).encode()


@pytest.fixture
def check_with(tmp_path):
    def check(key_text, token, **settings):
        (tmp_path / "key").write_bytes(key_text)
        return asyncio.run(jwt_hook(JwtSettings(tmp_path / "key", **settings))(token))

    return check


def test_a_secret_saved_with_a_mark_and_a_newline_admits_the_subject(check_with):
    token = signed(SECRET, aud="game", iss="us")
    text = f"\ufeff{SECRET}\r\n".encode()
    assert check_with(text, token, audience="game", issuer="us") == "ann"


@pytest.mark.parametrize("algorithm", KEYS)
def test_a_public_key_admits_only_what_its_private_key_signed(check_with, algorithm):
    key = KEYS[algorithm]()
    pem = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    assert check_with(pem, signed(key, algorithm)) == "ann"
    assert check_with(b"".join(pem.splitlines()[1:-1]), signed(key, algorithm)) == "ann"
    for token in (signed(KEYS[algorithm](), algorithm), signed(SECRET), signed(None, "none")):
        with pytest.raises(LoginRefused):
            check_with(pem, token)


@pytest.mark.parametrize(
    "claims", [{"exp": 1}, {"exp": None}, {"sub": None}, {"sub": ""}, {"aud": "another game"}]
)
def test_a_jwt_needs_a_subject_a_future_expiry_and_our_audience(check_with, claims):
    with pytest.raises(LoginRefused):
        check_with(SECRET.encode(), signed(SECRET, **claims))


@pytest.mark.parametrize("login", [b"", b"\xff\xfe", b"a.b.c"])
def test_what_is_no_jwt_is_refused(check_with, login):
    with pytest.raises(LoginRefused):
        check_with(SECRET.encode(), login)


@pytest.mark.parametrize(
    "text",
    [
        b"short",
        b'{"kty": "RSA", "n": "0123456789012345678901234"}',
        b"\xff" * 40,
        b"-----BEGIN CERTIFICATE-----" * 2,
    ],
)
def test_a_file_that_is_no_key_and_no_good_secret_is_refused(check_with, text):
    with pytest.raises(InputError):
        check_with(text, b"")


def test_a_key_set_is_fetched_from_its_url_and_its_absence_is_not_the_players_fault(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    key = KEYS["ES256"]()
    entry = jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "one"}
    (tmp_path / "keys.json").write_text(json.dumps({"keys": [entry]}))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/keys.json"
        check, token = jwt_hook(JwtSettings(jwks_url=url)), signed(key, "ES256", {"kid": "one"})
        assert check(token) == "ann"
        for other in (signed(key, "ES256", {"kid": "two"}), signed(SECRET, headers={"kid": "one"})):
            with pytest.raises(LoginRefused):
                check(other)
        with pytest.raises(jwt.PyJWKClientConnectionError):
            jwt_hook(JwtSettings(jwks_url=url + "x"))(token)
        server.shutdown()
