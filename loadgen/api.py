"""A cluster's REST API, as its clients call it."""

import base64
import functools
import json
import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from numpy.typing import NDArray

from zonemesh.arrays import FloatArray
from zonemesh.errors import InputError
from zonemesh.services.runtime.credentials import bearer, credential
from zonemesh.services.runtime.settings import DATA, LOOPBACK, REST_PORT
from zonemesh.world.grid import Setup, World


class Unavailable(InputError):
    """The API did not answer, or cannot yet. Asking again may help."""


@dataclass(frozen=True, eq=False)
class Layout:
    """A cluster's world and servers, and the URLs of its gateways."""

    setup: Setup
    gateways: list[str]


def local_url(data: Path | None = None) -> str:
    """`ZONEMESH_URL`, or where `zonemesh up` runs with this data folder, or the default port."""
    if url := os.environ.get("ZONEMESH_URL"):
        return url
    try:
        return (Path(data or os.environ.get("ZONEMESH_DATA", DATA)) / "url").read_text().strip()
    except OSError:
        return f"http://{LOOPBACK}:{REST_PORT}"


def operators_token(data: Path) -> str:
    """The token of a cluster that runs. Unlike `credential`, it never generates one."""
    given = os.environ.get("ZONEMESH_TOKEN") or os.environ.get("ZONEMESH_TOKEN_FILE")
    if not (given or (data / "token").exists()):
        raise InputError(f"{data} holds no token; set ZONEMESH_TOKEN, or give the cluster's --data")
    return credential("token", data)


class Api:
    """Calls routes under /v1. Raises Unavailable if a retry may help, or else InputError."""

    def __init__(self, url: str, token: str = "", timeout: float = 10.0) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        if not self.url.lower().startswith(("http://", "https://")):
            raise InputError(f"give the balancer's address, such as {local_url()}, not {url}")
        self._token, self._timeout = token, timeout

    def call(self, method: str, route: str, body: object = None) -> Any:
        try:
            return json.loads(self._request(method, route, body) or "null")
        except (json.JSONDecodeError, UnicodeDecodeError):
            raise InputError(f"{self.url} is not a balancer's REST API") from None

    def get(self, route: str) -> Any:
        return self.call("GET", route)

    def layout(self) -> Layout:
        answer, ground = self.get("world"), None
        if tiles := answer["ground"]:
            bits = np.frombuffer(base64.b64decode(tiles["bits"]), np.uint8)
            height, width = tiles["height"], tiles["width"]
            ground = np.unpackbits(bits, count=height * width).reshape(height, width).astype(bool)
        grid = answer["columns"], answer["rows"], answer["cell_size"], answer["view_radius"]
        world = World(*grid, tuple(answer["origin"]), ground)
        return Layout(Setup(world, tuple(answer["capacities"])), answer["gateways"])

    def positions(self) -> tuple[NDArray[np.uint64], FloatArray]:
        """Every avatar's id and place. It needs the token."""
        packed = self._request("GET", "positions")
        count = len(packed) // 16
        xy = np.frombuffer(packed, "<f4", offset=8 * count).reshape(count, 2)
        return np.frombuffer(packed, "<u8", count), xy.astype(np.float64)

    def _request(self, method: str, route: str, body: object = None) -> bytes:
        url = f"{self.url}/v1/{route}"
        try:
            answer = httpx.request(
                method,
                url,
                json=body,
                headers={"Authorization": bearer(self._token)} if self._token else {},
                timeout=self._timeout,
                follow_redirects=True,
                verify=self._tls,
                trust_env=False,  # A proxy that is set for the web cannot reach a local cluster.
            )
        except httpx.InvalidURL as error:
            raise InputError(f"{self.url} is not a URL: {error}") from error
        except httpx.RequestError as error:
            raise Unavailable(f"no cluster answers at {self.url} ({error})") from error
        if answer.is_success:
            return answer.content
        kind = Unavailable if answer.is_server_error or answer.status_code == 409 else InputError
        raise kind(f"{url} answered {answer.status_code}: {' '.join(answer.text[:300].split())}")

    @functools.cached_property
    def _tls(self) -> ssl.SSLContext:
        """Trusts the system's certificates, or those that SSL_CERT_FILE names."""
        return ssl.create_default_context()
