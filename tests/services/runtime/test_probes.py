import asyncio

import pytest

from zonemesh.services.runtime.metrics import GatewayMetrics
from zonemesh.services.runtime.probes import serve_probes


def answers(*requests, ready=True):
    async def ask_each():
        registry, replies = GatewayMetrics().registry, []
        async with await serve_probes(registry, "127.0.0.1", 0, lambda: ready) as server:
            for request in requests:
                reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
                writer.write(request + b"\r\n\r\n")
                replies.append(await reader.read())
                writer.close()
        return replies

    return asyncio.run(ask_each())


@pytest.mark.parametrize(
    ("path", "ready", "status"),
    [
        (b"/healthz", False, b"200"),
        (b"/readyz", False, b"503"),
        (b"/readyz?verbose", True, b"200"),
        (b"/", True, b"404"),
    ],
)
def test_a_process_is_healthy_before_it_is_ready(path, ready, status):
    [reply] = answers(b"GET " + path + b" HTTP/1.1", ready=ready)
    assert reply.split()[1] == status


def test_metrics_are_still_served_after_a_request_that_is_not_http():
    garbage, metrics = answers(b"\x16\x03", b"GET /metrics HTTP/1.1")
    assert garbage == b""
    assert b"\nzonemesh_players 0.0\n" in metrics
