"""Real WebSockets against the gateway's logic, with the test standing in for all behind it."""

import asyncio
import random
import socket
from contextlib import asynccontextmanager
from unittest.mock import Mock

import numpy as np
import pytest
import uvloop
import websocket
from websocket import ABNF

from zonemesh.game import walkers_codec as codec
from zonemesh.game.walkers import Walkers
from zonemesh.services.gateway import direct, sockets
from zonemesh.services.gateway.gateway import Gateway
from zonemesh.services.protocol import player as protocol
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.mesh_rows import ADDRESS
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.player import Refusal
from zonemesh.services.protocol.records import HEAD
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.protocol.stubs.mesh_pb2 import FrameBatch
from zonemesh.services.store.avatars import Claimed
from zonemesh.world.grid import World


class Rig:
    def __init__(self, max_players):
        self.gateway = Gateway(Walkers(World()), max_players)
        self.gateway.plan = Plan(1, (pb.Server(incarnation=1),), np.zeros(225, np.int32), "")
        self.sockets = sockets.Sockets(self.gateway, max_players, lambda: None, lambda _: None)
        self.inputs, self.left, self._sequence = b"", b"", 0

    async def connect(self):
        small = [(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)]
        return await asyncio.to_thread(
            websocket.create_connection, self.url, timeout=60, sockopt=small
        )

    async def join(self):
        client = await self.connect()
        client.send_binary(protocol.encode_join())
        claims = await self.until(self.gateway.next_claims)
        heads = claims.new[list(HEAD.names)].astype(HEAD)
        self.gateway.on_store_reply(Claimed(self._sequence + 1, heads))
        player = max(self.gateway.players.values(), key=lambda player: player.slot)
        self.send_frame(player, 128)
        for _ in ("welcome", "frame"):
            await asyncio.to_thread(client.recv)
        return client, player

    def send_frame(self, player, size):
        self._sequence += 1
        payload = protocol.FRAME_HEAD.pack(protocol.FRAME, 0, self._sequence, 1, 0, 0)
        frames = (
            b"\x82\x7e" + size.to_bytes(2) + payload.ljust(size, b"%c" % (self._sequence % 256))
        )
        address = player.session + np.array([0, len(frames)], "<u4").tobytes()
        assert len(address) == ADDRESS.itemsize
        batch = FrameBatch(server=1, sequence=self._sequence, addresses=address)
        self.sockets.send(self.gateway.on_frame_batch(batch, frames), frames)

    def tick(self):
        self.sockets.read()
        self.gateway.tick()
        for batch in self.gateway.batches().values():
            self.inputs, self.left = self.inputs + batch.inputs, self.left + batch.left

    def messages(self):
        """Those that were sent on, without the repeats that a stall brings."""
        rows = np.frombuffer(self.inputs, Layout(Walkers).input)
        return list(dict.fromkeys(row.tobytes()[16:] for row in rows))

    async def until(self, condition):
        while not (found := condition()):
            await asyncio.sleep(0.002)
            self.tick()
        return found

    async def close_code(self, client):
        reading = asyncio.ensure_future(asyncio.to_thread(client.recv_frame))
        await self.until(reading.done)
        assert reading.result().opcode == ABNF.OPCODE_CLOSE
        return int.from_bytes(reading.result().data[:2])


@asynccontextmanager
async def rig_for(max_players=4):
    rig, listening = Rig(max_players), socket.create_server(("127.0.0.1", 0))
    rig.url = f"ws://127.0.0.1:{listening.getsockname()[1]}"
    server = await rig.sockets.serve(listening, None)
    try:
        async with asyncio.timeout(90):
            yield rig
    finally:
        server.close()
        for player in list(rig.gateway.players.values()):
            rig.gateway.refuse(player, Refusal.RESUME, "")


def masked(message, opcode=ABNF.OPCODE_BINARY, fin=1):
    return ABNF.create_frame(message, opcode, fin).format()


def numbered(number):
    return protocol.encode_input(number, codec.give(number))


@pytest.mark.parametrize("seed", range(4))
def test_inputs_arrive_whole_however_the_stream_is_cut(seed):
    async def check():
        async with rig_for() as rig:
            client, _ = await rig.join()
            rng, sent = random.Random(seed), [numbered(number) for number in range(1, 121)]
            ping = masked(b"there?", ABNF.OPCODE_PING)
            frames = [masked(message) + ping * (rng.random() < 0.05) for message in sent]
            while frames:
                count = rng.choice([1, 1, 1, 2, 8, 20])
                stream, frames = b"".join(frames[:count]), frames[count:]
                cut = rng.choice([0, rng.randrange(len(stream))])
                for piece in (stream[:cut], stream[cut:]):
                    client.sock.sendall(piece)
                    await asyncio.sleep(0.001)
                    rig.tick()
            await rig.until(lambda: len(rig.messages()) == len(sent))
            assert rig.messages() == sent

    uvloop.run(check())


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (masked(b"x" * 1025), 1009),
        (masked("hello", ABNF.OPCODE_TEXT), Refusal.MALFORMED),
        (masked(numbered(3), fin=0), Refusal.MALFORMED),
        (masked(numbered(3)[:-1]), Refusal.MALFORMED),
        (masked(b"\x09" + numbered(3)[1:]), Refusal.MALFORMED),
        (masked(numbered(4)), Refusal.OUT_OF_ORDER),
        (masked(numbered(1)) * 5000, Refusal.TOO_FAST),
        (masked(b"", ABNF.OPCODE_PONG) * 5000, Refusal.TOO_FAST),
        (b"\xff" * 40, 1002),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_message_gets_its_close_code(data, code):
    async def check():
        async with rig_for() as rig:
            client, _ = await rig.join()
            for number in (1, 2):
                client.send_binary(numbered(number))
                await rig.until(lambda number=number: len(rig.messages()) == number)
            sending = asyncio.create_task(asyncio.to_thread(client.sock.send, data))
            assert await rig.close_code(client) == code
            await asyncio.gather(sending, return_exceptions=True)
            await rig.until(lambda: not rig.gateway.players)

    uvloop.run(check())


@pytest.mark.parametrize("goodbye", [False, True])
def test_a_closed_connection_frees_its_place_and_only_a_goodbye_logs_out(goodbye):
    async def check():
        async with rig_for(max_players=1) as rig:
            client, player = await rig.join()
            assert await rig.close_code(await rig.connect()) == Refusal.FULL
            client.send_binary(numbered(1))
            await rig.until(rig.messages)
            if goodbye:
                client.send_close()
            client.shutdown()
            await rig.until(lambda: not rig.gateway.players)
            assert rig.left == player.session * goodbye
            await rig.join()

    uvloop.run(check())


def test_a_connection_that_never_joins_is_closed(monkeypatch):
    monkeypatch.setattr(sockets, "_JOIN_SECONDS", 0.05)

    async def check():
        async with rig_for() as rig:
            assert await rig.close_code(await rig.connect()) == Refusal.MALFORMED

    uvloop.run(check())


def test_a_client_that_stops_reading_is_cut_off_with_one_frame_held_at_most(monkeypatch):
    monkeypatch.setattr(sockets, "_BLOCKED_SECONDS", 0.3)

    async def check():
        async with rig_for() as rig:
            _client, player = await rig.join()
            stream = player.connection._stream
            while player.present:
                rig.send_frame(player, 20_000)
                assert stream.get_write_buffer_size() <= 20_004
                await asyncio.sleep(0.002)
            assert rig.gateway.counts["TOO_SLOW"] == 1

    uvloop.run(check())


@pytest.mark.parametrize("ring_allowed", [True, False])
def test_a_client_that_lags_skips_frames_and_gets_none_torn(monkeypatch, ring_allowed):
    if not ring_allowed:
        monkeypatch.setattr(direct, "Ring", Mock(side_effect=PermissionError))
    monkeypatch.setattr(sockets, "_BLOCKED_SECONDS", 600)

    async def check():
        async with rig_for() as rig:
            client, player = await rig.join()
            loop = asyncio.get_running_loop()
            reading = loop.run_in_executor(None, lambda: [client.recv() for _ in range(40)])
            while not reading.done():
                for _ in range(20):
                    rig.send_frame(player, 20_000)
                await asyncio.sleep(0.002)
            frames = [protocol.decode(message) for message in reading.result()]
            assert all(frame.body == b"%c" % (frame.tick % 256) * 19_980 for frame in frames)
            steps = np.diff([frame.tick for frame in frames])
            assert steps.min() == 1 and steps.max() > 1

    uvloop.run(check())
