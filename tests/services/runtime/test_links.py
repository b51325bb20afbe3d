import asyncio
import random
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from zonemesh.polling import poll_async
from zonemesh.services.cell import streams as streams_module
from zonemesh.services.cell.streams import Streams
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.protocol.stubs.mesh_pb2 import FrameBatch, GhostBatch, PlayerBatch
from zonemesh.services.runtime import links as links_module
from zonemesh.services.runtime.links import Links
from zonemesh.services.runtime.settings import Settings

GREETING = PlayerBatch(gateway=9, game="game")


@asynccontextmanager
async def linked(secret="secret", greeting=GREETING):
    """A cell server's streams, links to them, and the list of all that either receives."""
    received = []
    streams = Streams("game", lambda _, batch: received.append(batch), received.append)
    async with streams.serving(Settings("secret"), 0) as port:
        links = Links(Settings(secret), lambda: None, received.append, greeting)
        server = pb.Server(id="cell", incarnation=1, address=f"127.0.0.1:{port}")
        links.follow(Plan(1, (server,), np.zeros(1), ""))
        links.open(1)
        yield streams, links, received
        await links.close()


async def until(condition):
    assert await poll_async(condition, 30, interval=0.002)


def test_messages_of_any_size_arrive_in_order_both_ways():
    async def check():
        async with linked() as (streams, links, received):
            sent = [PlayerBatch(inputs=random.randbytes(size)) for size in (0, 1, 3_000_000, 50)]
            for batch in sent:
                links.send({1: batch})
            await until(lambda: len(received) == len(sent))
            streams.gateways[9].put(FrameBatch(server=1))
            await until(lambda: len(received) > len(sent))
            assert received == [*sent, FrameBatch(server=1)]
        await until(lambda: not streams.gateways)

    asyncio.run(check())


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"secret": "wrong", "greeting": None}, "secret is wrong"),
        ({"greeting": PlayerBatch(gateway=9, game="another")}, "the same --game"),
    ],
)
def test_a_stream_needs_the_secret_and_the_same_game(options, reason, caplog):
    async def check():
        async with linked(**options) as (streams, links, received):
            links.send({1: GhostBatch(server=2)})
            await until(lambda: links.unreachable)
            assert not (received or streams.gateways)

    asyncio.run(check())
    assert reason in caplog.text


def test_a_message_that_cannot_be_read_is_dropped_and_the_next_arrives(caplog):
    async def check():
        async with linked(greeting=None) as (_, links, received):
            links.send({1: SimpleNamespace(SerializeToString=lambda: b"\xff\xff")})
            links.send({1: GhostBatch(server=2)})
            await until(lambda: received == [GhostBatch(server=2)])

    asyncio.run(check())
    assert "was dropped" in caplog.text


def test_a_silent_server_is_unreachable_until_it_is_heard_again(monkeypatch):
    monkeypatch.setattr(links_module, "_CHECK_SECONDS", 0.01)
    monkeypatch.setattr(links_module, "_RECONNECT_CHECKS", 10**6)
    monkeypatch.setattr(streams_module, "HEARTBEAT_SECONDS", 600)

    async def check():
        async with linked() as (streams, links, _):
            await until(lambda: streams.gateways and links.unreachable == ["cell"])
            await until(lambda: streams.gateways[9].put(FrameBatch()) or not links.unreachable)

    asyncio.run(check())


def test_the_delay_includes_a_server_clock_that_is_ahead(monkeypatch):
    monkeypatch.setattr(links_module, "_CHECK_SECONDS", 0.002)
    monkeypatch.setattr(streams_module, "HEARTBEAT_SECONDS", 0.01)
    monkeypatch.setattr(streams_module, "time", SimpleNamespace(time=lambda: time.time() + 100))

    async def check():
        async with linked() as (_, links, _):
            await until(lambda: 100 <= links.delay < 101)

    asyncio.run(check())


def test_a_gateway_that_does_not_read_is_sent_only_the_latest_batches():
    async def check():
        async with linked() as (streams, _, received):
            await until(lambda: streams.gateways)
            for sequence in range(50):
                streams.gateways[9].put(FrameBatch(sequence=sequence, views=bytes(1 << 20)))
            await until(lambda: received and received[-1].sequence == 49)
            assert len(received) < 25

    asyncio.run(check())
