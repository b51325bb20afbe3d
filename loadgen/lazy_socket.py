"""A blocking WebSocket that is read only when its bot wakes, all waiting frames in one call.

Waking a greenlet and parsing for each of ten frames a second would cost a bot several times what it
costs the cluster. The library still shakes hands and sends.
"""

import ssl
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import websocket
from websocket import ABNF

from zonemesh.addresses import is_loopback

_GOODBYE_SECONDS = 2.0
_NO_PROXY: dict[str, Any] = {"http_proxy_host": "unused", "http_no_proxy": ["*"]}
"""The library ignores `http_no_proxy`, and reads `http_proxy`, unless it is given a proxy too."""


class Dropped(Exception):
    """The connection ended, or fell silent."""

    def __init__(self, reason: str, code: int | None = None) -> None:
        super().__init__(reason)
        self.code = code


class LazySocket:
    """One connection to a gateway."""

    def __init__(self, url: str, timeout: float) -> None:
        try:
            options = _NO_PROXY if is_loopback(urlsplit(url).hostname or "") else {}
            self._websocket = websocket.create_connection(url, timeout, **options)
        except (OSError, ValueError, websocket.WebSocketException) as error:
            raise Dropped(f"cannot connect to {url}: {error}") from error
        self._unread = b""

    def send(self, message: bytes, opcode: int = ABNF.OPCODE_BINARY) -> None:
        try:
            self._websocket.send(message, opcode)
        except (OSError, websocket.WebSocketException) as error:
            raise Dropped(f"connection lost: {error}") from error

    def receive(self, wait: bool = True) -> list[bytes]:
        """The messages that have come. If no bytes have, it may `wait` for some."""
        socket = self._websocket.sock
        assert socket is not None
        timeout = socket.gettimeout()
        try:
            socket.settimeout(timeout if wait else 0)
            data = socket.recv(1 << 16)
        except (BlockingIOError, ssl.SSLWantReadError):
            return []
        except OSError as error:
            raise Dropped(f"connection lost: {error}") from error
        finally:
            socket.settimeout(timeout)
        if not data:
            raise Dropped("connection lost: closed with no reason given")
        frames, self._unread = split_frames(self._unread + data)
        for opcode, payload in frames:
            if opcode == ABNF.OPCODE_PING:
                self.send(payload, ABNF.OPCODE_PONG)
            elif opcode == ABNF.OPCODE_CLOSE:
                code, reason = int.from_bytes(payload[:2]), payload[2:].decode(errors="replace")
                raise Dropped(f"closed with code {code}: {reason}", code)
        return [payload for opcode, payload in frames if opcode == ABNF.OPCODE_BINARY]

    def close(self, leaving: bool) -> None:
        """Only a player who is `leaving` says so; any other may resume."""
        if leaving:
            with suppress(Dropped, OSError, websocket.WebSocketException):
                self._websocket.send_close()
                # Hanging up on unread frames would reset the connection, and might lose the word.
                self._websocket.settimeout(_GOODBYE_SECONDS)
                deadline = time.monotonic() + _GOODBYE_SECONDS
                while time.monotonic() < deadline:
                    self.receive()
        self._websocket.shutdown()


def split_frames(data: bytes) -> tuple[list[tuple[int, bytes]], bytes]:
    """The opcode and payload of each whole frame from a server (RFC 6455, 5.2), and the rest."""
    frames, at = [], 0
    while at + 2 <= len(data):
        start, length = at + 2, data[at + 1]
        if length >= 126:
            start += 2 if length == 126 else 8
            length = int.from_bytes(data[at + 2 : start])
        if start + length > len(data):
            break
        frames.append((data[at] & 0x0F, data[start : start + length]))
        at = start + length
    return frames, data[at:]
