"""A cluster's REST API, as its clients call it."""

import base64
import http.client
import json
import os
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonemesh.arrays import FloatArray
from zonemesh.errors import InputError
from zonemesh.services.runtime.credentials import bearer, credential
from zonemesh.services.runtime.settings import DATA, LOOPBACK, REST_PORT
from zonemesh.world.grid import Setup, World

# A proxy that is set for the web has no way to a local cluster.
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Unavailable(InputError):
    """The API did not answer, or cannot yet. Asking again may help."""


@dataclass(frozen=True, eq=False)
class Layout:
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
    """The token of a cluster that runs. One made up now would be of no use."""
    given = os.environ.get("ZONEMESH_TOKEN") or os.environ.get("ZONEMESH_TOKEN_FILE")
    if not (given or (data / "token").exists()):
        raise InputError(f"{data} holds no token; set ZONEMESH_TOKEN, or give the cluster's --data")
    return credential("token", data)


class Api:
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
        told, ground = self.get("world"), None
        if tiles := told["ground"]:
            bits = np.frombuffer(base64.b64decode(tiles["bits"]), np.uint8)
            height, width = tiles["height"], tiles["width"]
            ground = np.unpackbits(bits, count=height * width).reshape(height, width).astype(bool)
        grid = told["columns"], told["rows"], told["cell_size"], told["view_radius"]
        world = World(*grid, tuple(told["origin"]), ground)
        return Layout(Setup(world, tuple(told["capacities"])), told["gateways"])

    def positions(self) -> tuple[NDArray[np.uint64], FloatArray]:
        """Every avatar's id and place. It needs the token."""
        packed = self._request("GET", "positions")
        count = len(packed) // 16
        xy = np.frombuffer(packed, "<f4", offset=8 * count).reshape(count, 2)
        return np.frombuffer(packed, "<u8", count), xy.astype(np.float64)

    def _request(self, method: str, route: str, body: object = None) -> bytes:
        url = f"{self.url}/v1/{route}"
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
        request.method = method
        if self._token:
            request.add_unredirected_header("Authorization", bearer(self._token))
        try:
            with _OPENER.open(request, timeout=self._timeout) as answer:
                return bytes(answer.read())
        except urllib.error.HTTPError as error:
            said = " ".join(error.read(300).decode(errors="replace").split())
            kind = Unavailable if error.code >= 500 or error.code == 409 else InputError
            raise kind(f"{url} answered {error.code}: {said}") from error
        except (OSError, http.client.HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise Unavailable(f"no cluster answers at {self.url} ({reason})") from error
