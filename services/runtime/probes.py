"""`/metrics`, `/healthz` and `/readyz` for the processes that have no REST API."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

_REQUEST_TIMEOUT = 5.0
"""Seconds that a caller has to send its request."""


async def serve_probes(
    registry: CollectorRegistry, host: str, port: int, ready: Callable[[], bool]
) -> asyncio.Server:
    """Answer on the running loop, so that a process whose loop is stuck fails its probes."""

    def answer(path: bytes) -> tuple[HTTPStatus, bytes]:
        if path == b"/metrics":
            return HTTPStatus.OK, generate_latest(registry)
        if path == b"/readyz" and not ready():
            return HTTPStatus.SERVICE_UNAVAILABLE, b"not ready\n"
        if path in (b"/healthz", b"/readyz"):
            return HTTPStatus.OK, b"ok\n"
        return HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /readyz\n"

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, IndexError, asyncio.LimitOverrunError):
            async with asyncio.timeout(_REQUEST_TIMEOUT):
                request = await reader.readuntil(b"\r\n\r\n")
            status, body = answer(request.split()[1].partition(b"?")[0])
            head = (
                f"HTTP/1.0 {status.value} {status.phrase}\r\n"
                f"Content-Type: {CONTENT_TYPE_PLAIN_0_0_4}\r\nContent-Length: {len(body)}\r\n\r\n"
            )
            writer.write(head.encode() + body)
        writer.close()

    return await asyncio.start_server(serve, host, port)
