import asyncio
import os

import pytest

from zonemesh.loadgen.chaos.network import LOOPBACK, Cut, Network

ENDED_PROCESS = 2**22 + 1
"""Above the highest process id of Linux."""


async def echo(reader, writer):
    while data := await reader.read(100):
        writer.write(data)
    writer.close()


async def answered_during(cut):
    """Whether an old and a new connection got their echo under the cut. Both do after it."""
    network = Network(lambda name: os.getpid() if name == "me" else ENDED_PROCESS)
    async with await asyncio.start_server(echo, LOOPBACK, 0) as server:
        port = await network.add_relay("echo", server.sockets[0].getsockname()[1])
        old = await asyncio.open_connection(LOOPBACK, port)
        old[1].write(b"1")
        assert await old[0].readexactly(1) == b"1"
        network.cut(cut)
        new = await asyncio.open_connection(LOOPBACK, port)
        for _, writer in (old, new):
            writer.write(b"2")
        echoes = [asyncio.create_task(reader.readexactly(1)) for reader, _ in (old, new)]
        await asyncio.wait(echoes, timeout=0.2 if cut.separates("me", "echo") else 60)
        answered = [echo.done() for echo in echoes]
        network.cut(None)
        assert await asyncio.gather(*echoes) == [b"2", b"2"]
        for _, writer in (old, new):
            writer.close()
        await network.close()
    return answered


@pytest.mark.parametrize("cut", [Cut("me"), Cut("echo"), Cut("me", "echo"), Cut("echo", "me")])
def test_a_cut_link_is_silent_and_delivers_late_once_mended(cut):
    assert asyncio.run(answered_during(cut)) == [False, False]


@pytest.mark.parametrize("cut", [Cut("other"), Cut("me", "other")])
def test_a_cut_leaves_other_links_alone(cut):
    assert asyncio.run(answered_during(cut)) == [True, True]
