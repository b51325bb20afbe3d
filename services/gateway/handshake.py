"""Answering the HTTP request on the players' port: a WebSocket upgrade, or a health check."""

import re
from http import HTTPStatus
from typing import NamedTuple

import h11
from wsproto.utilities import generate_accept_token

_LONGEST_REQUEST = 16 << 10
_KEY = re.compile(rb"[A-Za-z0-9+/]{22}==")


class Reply(NamedTuple):
    """The answer to a request. The connection ends after it, unless it is an upgrade."""

    response: bytes
    is_upgrade: bool = False
    forwarded_for: tuple[str, ...] = ()
    rest: bytes = b""
    """What came after the request."""


class Handshake:
    """Reads one request (RFC 6455, section 4.2), with no socket."""

    def __init__(self) -> None:
        self._http = h11.Connection(h11.SERVER, _LONGEST_REQUEST)

    def read(self, data: bytes, is_ready: bool) -> Reply | None:
        """None until the request's head is whole. `is_ready` is the answer to /readyz."""
        self._http.receive_data(data)
        try:
            request = self._http.next_event()
        except h11.RemoteProtocolError as error:
            return _plain_reply(HTTPStatus(error.error_status_hint), "this is not valid HTTP")
        if not isinstance(request, h11.Request):
            return None

        def values(name: bytes) -> list[bytes]:
            lines = (value for header, value in request.headers if header == name)
            return [value.strip() for line in lines for value in line.split(b",")]

        if b"websocket" not in map(bytes.lower, values(b"upgrade")):
            return _answer_probe(request, is_ready)
        keys = values(b"sec-websocket-key")
        if (request.method, request.http_version) != (b"GET", b"1.1"):
            return _plain_reply(HTTPStatus.BAD_REQUEST, "a WebSocket begins with an HTTP/1.1 GET")
        if b"upgrade" not in map(bytes.lower, values(b"connection")):
            return _plain_reply(HTTPStatus.BAD_REQUEST, "the Connection header lacks Upgrade")
        if values(b"sec-websocket-version") != [b"13"]:
            return _upgrade_required("this gateway speaks WebSocket version 13")
        if len(keys) != 1 or not _KEY.fullmatch(keys[0]):
            return _plain_reply(HTTPStatus.BAD_REQUEST, "Sec-WebSocket-Key is missing or invalid")
        response = (
            b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: %s\r\n\r\n" % generate_accept_token(keys[0])
        )
        hops = tuple(hop.decode("latin-1") for hop in values(b"x-forwarded-for"))
        return Reply(response, True, hops, self._http.trailing_data[0])


def _answer_probe(request: h11.Request, is_ready: bool) -> Reply:
    path, has_body = request.target.partition(b"?")[0], request.method != b"HEAD"
    if path == b"/readyz" and not is_ready:
        return _plain_reply(HTTPStatus.SERVICE_UNAVAILABLE, "not ready", has_body=has_body)
    if path in (b"/healthz", b"/readyz"):
        return _plain_reply(HTTPStatus.OK, "ok", has_body=has_body)
    return _upgrade_required("open a WebSocket here, or try /healthz")


def _upgrade_required(text: str) -> Reply:
    headers = "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    return _plain_reply(HTTPStatus.UPGRADE_REQUIRED, text, headers)


def _plain_reply(status: HTTPStatus, text: str, headers: str = "", has_body: bool = True) -> Reply:
    head = (
        f"HTTP/1.1 {status.value} {status.phrase}\r\nConnection: close\r\n{headers}"
        f"Content-Type: text/plain\r\nContent-Length: {len(text) + 1}\r\n\r\n"
    )
    return Reply(f"{head}{text}\n".encode() if has_body else head.encode())
