"""Real sockets against the gateway's logic, with the test standing in for all behind it."""

import asyncio
import inspect
import os
import random
import socket
import time
from contextlib import asynccontextmanager

import numpy as np
import pytest
import websocket
from websocket import ABNF

from tests import whole_views
from tests.services.gateway.stand_ins import World, make_certificate
from zonemesh.client import Session
from zonemesh.game import walkers_codec as codec
from zonemesh.game.walkers import Walkers
from zonemesh.polling import poll_async
from zonemesh.services.gateway import listener
from zonemesh.services.gateway.limits import JoinLimits
from zonemesh.services.gateway.outgoing import Outgoing
from zonemesh.services.gateway.sockets import Sockets
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.player import Refusal
from zonemesh.services.runtime import event_loop
from zonemesh.world.grid import World as Grid

UPGRADE = (
    "GET /any HTTP/1.1\r\nHost: test\r\nUpgrade: WebSocket\r\nConnection: keep-alive, Upgrade\r\n"
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)


class Port(World):
    """A players' port whose ticks the test makes."""

    def __init__(self, max_players, limits):
        super().__init__(Walkers(Grid()), 10_000, max_players)
        self.sockets = Sockets(self.gateway, max_players, lambda: None, lambda _: None, limits)
        self.sockets.warm_up()
        self.inputs, self.left = b"", b""

    async def connect(self):
        small = [(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)]
        url = "{}://{}:{}".format("wss" if self.tls else "ws", *self.address)
        options = {"sockopt": small, "sslopt": self.tls and {"ca_certs": str(self.tls.ca)}}
        return await asyncio.to_thread(websocket.create_connection, url, timeout=60, **options)

    async def join(self, session=None):
        client = await self.connect()
        client.send_binary(session.join() if session else whole_views.encode_join(x=1, y=1))
        await self.until(self.create_avatars)
        self.tick()
        for _ in ("welcome", "view"):
            message = await asyncio.to_thread(client.recv)
            session and session.receive(message)
        return client, list(self.gateway.players.values())[-1]

    def add_crowd(self, count):
        crowd = np.zeros(count, self.seen[0].dtype)
        crowd["id"] = np.arange(count) + 1
        self.seen[0] = np.concatenate([self.seen[0], crowd])

    def tick_gateway(self, deadlines=True):
        self.sockets.tick()
        self._send(self.gateway.tick())
        if deadlines:
            self.sockets.enforce_deadlines()
        for batch in self.gateway.batches().values():
            self.inputs, self.left = self.inputs + batch.inputs, self.left + batch.left

    def messages(self):
        """Those that were sent on, without the repeats that a stall brings."""
        rows = np.frombuffer(self.inputs, Layout(Walkers).input)
        return list(dict.fromkeys(row.tobytes()[16:] for row in rows))

    async def until(self, condition, tick=None):
        """Unless `tick` is given, no deadline passes meanwhile."""

        async def after_a_tick():
            (tick or self.tick_without_deadlines)()
            return condition()

        assert await poll_async(after_a_tick, 60, interval=0.002)

    def tick_without_deadlines(self):
        self.tick_gateway(deadlines=False)

    async def close_code(self, client, tick=None):
        def read():
            while (frame := client.recv_frame()).opcode != ABNF.OPCODE_CLOSE:
                pass
            return int.from_bytes(frame.data[:2])

        reading = asyncio.ensure_future(asyncio.to_thread(read))
        await self.until(reading.done, tick)
        return reading.result()

    def _send(self, frames):
        self.sockets.send(frames)


@asynccontextmanager
async def players_port(max_players=4, limits=None, tls=None):
    port, listening = Port(max_players, limits), socket.create_server(("127.0.0.1", 0))
    port.address = listening.getsockname()
    port.tls = tls
    port.listener = port.sockets.serve(listening, tls and tls.server_context())
    try:
        async with asyncio.timeout(900):
            yield port
    finally:
        port.listener.close()


def with_port(**options):
    """Runs an async test, whose first argument is a port."""

    def decorate(test):
        async def run(arguments):
            async with players_port(**options) as port:
                await test(port, **arguments)

        def wrapper(**arguments):
            event_loop.run(run(arguments))

        parameters = list(inspect.signature(test).parameters.values())[1:]
        wrapper.__signature__, wrapper.__name__ = inspect.Signature(parameters), test.__name__
        return wrapper

    return decorate


def masked(message, opcode=ABNF.OPCODE_BINARY, fin=1):
    return ABNF.create_frame(message, opcode, fin).format()


def in_fragments(message, rng):
    cut = rng.randrange(len(message) + 1)
    ping = masked(b"", ABNF.OPCODE_PING) * rng.randrange(2)
    return masked(message[:cut], fin=0) + ping + masked(message[cut:], ABNF.OPCODE_CONT)


def numbered(number):
    return whole_views.encode_input(number, codec.give(number))


@pytest.mark.parametrize(
    ("request_text", "answer"),
    [
        (UPGRADE, b"s3pPLMBiTxaQ9kYGzzhZRbK+xOo="),
        ("GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n", b"HTTP/1.1 200"),
        ("HEAD /readyz?from=balancer HTTP/1.0\r\n\r\n", b"HTTP/1.1 200"),
        ("GET / HTTP/1.1\r\nHost: test\r\n\r\n", b"HTTP/1.1 426"),
        (UPGRADE.replace(": 13", ": 8"), b"Sec-WebSocket-Version: 13"),
        (UPGRADE.replace("ZQ==", ""), b"HTTP/1.1 400"),
        (UPGRADE.replace("GET", "POST"), b"HTTP/1.1 400"),
        (UPGRADE.replace(", Upgrade", ""), b"HTTP/1.1 400"),
        ("GET / HTTP/1.1\r\nCookie: " + "x" * 20_000, b"HTTP/1.1 431"),
        ("\0\r\n\r\n", b"HTTP/1.1 400"),
    ],
    ids=range(10),
)
@with_port()
async def test_each_request_gets_its_answer(port, request_text, answer):
    reader, writer = await asyncio.open_connection(*port.address)
    writer.write(request_text.encode())
    assert answer in await reader.readuntil(b"\r\n\r\n")
    writer.close()


@with_port()
async def test_a_join_may_come_in_fragments(port):
    client = await port.connect()
    client.sock.sendall(in_fragments(Session().join(b"x" * 8192), random.Random(0)))
    await port.until(port.create_avatars)


@pytest.mark.parametrize("seed", range(4))
@with_port()
async def test_inputs_arrive_whole_however_they_are_fragmented_and_the_stream_is_cut(port, seed):
    client, _ = await port.join()
    rng, sent = random.Random(seed), [numbered(number) for number in range(1, 121)]
    frames = [in_fragments(m, rng) if rng.random() < 0.1 else masked(m) for m in sent]
    while frames:
        count = rng.choice([1, 1, 1, 2, 8, 20])
        stream, frames = b"".join(frames[:count]), frames[count:]
        cut = rng.choice([0, rng.randrange(len(stream))])
        for piece in (stream[:cut], stream[cut:]):
            client.sock.sendall(piece)
            await asyncio.sleep(0.001)
            port.tick_without_deadlines()
    await port.until(lambda: len(port.messages()) == len(sent))
    assert port.messages() == sent


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (masked(b"x" * 1025), 1009),
        (masked(b"x" * 1000, fin=0) + masked(b"x" * 25, ABNF.OPCODE_CONT), 1009),
        (masked("hello", ABNF.OPCODE_TEXT), Refusal.MALFORMED),
        (masked(numbered(3)[:-1]), Refusal.MALFORMED),
        (masked(b"\x09" + numbered(3)[1:]), Refusal.MALFORMED),
        (masked(numbered(4)), Refusal.OUT_OF_ORDER),
        (masked(numbered(1)) * 5000, Refusal.TOO_FAST),
        (masked(b"", ABNF.OPCODE_PONG) * 5000, Refusal.TOO_FAST),
        (masked(b"", fin=0) + masked(b"", ABNF.OPCODE_CONT, 0) * 5000, Refusal.TOO_FAST),
        (b"\xc2" + masked(numbered(3))[1:], 1002),
        (b"\x82\x1c" + numbered(3), 1002),
        (masked(numbered(3), ABNF.OPCODE_CONT), 1002),
        (masked(numbered(3), fin=0) + masked(numbered(3)), 1002),
        (masked(b"\x03\xed", ABNF.OPCODE_CLOSE), 1002),
        (masked(b"\x03\xe8\xff", ABNF.OPCODE_CLOSE), 1007),
        (masked(b"\x03\xe9", ABNF.OPCODE_CLOSE), 1001),
        (b"\xff" * 40, 1002),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
@with_port()
async def test_a_bad_message_gets_its_close_code(port, data, code):
    client, _ = await port.join()
    for number in (1, 2):
        client.send_binary(numbered(number))
        await port.until(lambda number=number: len(port.messages()) == number)
    sending = asyncio.create_task(asyncio.to_thread(client.sock.sendall, data))
    assert await port.close_code(client) == code
    await sending
    assert not port.gateway.players


@pytest.mark.parametrize("goodbye", [False, True])
@with_port(max_players=1)
async def test_a_closed_connection_frees_its_place_and_only_a_goodbye_logs_out(port, goodbye):
    client, player = await port.join()
    assert await port.close_code(await port.connect()) == Refusal.FULL
    client.send_binary(numbered(1))
    await port.until(port.messages)
    if goodbye:
        client.send_close()
    client.shutdown()
    await port.until(lambda: not port.gateway.players)
    port.tick_gateway()
    assert port.left == player.session * goodbye
    await port.join()


@with_port(max_players=1)
async def test_a_connection_that_never_joins_takes_no_place_and_is_closed(port):
    idle = await port.connect()
    await port.join()
    assert await port.close_code(idle, port.tick) == Refusal.MALFORMED


@with_port()
async def test_at_the_limit_the_oldest_socket_that_has_not_joined_makes_room(port, monkeypatch):
    monkeypatch.setattr(listener, "MAX_UNJOINED", 3)
    idle = [await port.connect() for _ in range(3)]
    port.tick(11)
    await port.join()
    assert await asyncio.to_thread(idle[0].sock.recv, 1) == b""


class NobodyExempt(JoinLimits):
    def socket_address(self, peer):
        return peer


@with_port(limits=NobodyExempt())
async def test_one_address_may_hold_only_so_many_sockets_that_have_not_joined(port, monkeypatch):
    monkeypatch.setattr(listener, "MAX_UNJOINED_PER_ADDRESS", 2)
    held = [await port.join(), await port.join(), await port.connect(), await port.connect()]
    with pytest.raises((websocket.WebSocketException, ConnectionError)):
        await port.connect()
    assert len(port.gateway.players) == 2 and held


@pytest.mark.parametrize("crowd", [20, 2000], ids=["small frames", "large frames"])
@with_port()
async def test_a_client_that_stops_reading_finds_its_close_code_behind_its_frames(port, crowd):
    client, player = await port.join()
    port.add_crowd(crowd)
    transport = player.connection.transport

    def tick():
        assert transport.get_write_buffer_size() <= 12 * crowd + 100
        port.tick()

    await port.until(lambda: not player.present, tick)
    for _ in range(300):
        port.tick_gateway()
    assert await port.close_code(client) == Refusal.TOO_SLOW


@with_port()
async def test_a_client_that_lags_skips_deltas_and_ends_up_with_the_whole_view(port):
    session, rng = Session((1, 1)), np.random.default_rng(0)
    client, _ = await port.join(session)
    port.add_crowd(2000)
    for _ in range(40):
        port.seen[0]["x"][1:] = rng.uniform(0, 20, 2000)
        port.tick()
    ticks = []

    def read():
        while session.frame.tick < port.clock - 1:
            ticks.append(session.receive(client.recv()).tick)

    def tick():
        port.row(session.avatar)["coins"] += 1
        for batch in port.batches():
            port.deliver(batch)

    reading = asyncio.ensure_future(asyncio.to_thread(read))
    await port.until(reading.done, tick)
    held = [session.entities[number].x for number in range(1, 2001)]
    assert np.abs(held - port.seen[0]["x"][1:]).max() <= 1 / 64
    assert np.diff(ticks).max() > 1


@with_port()
async def test_events_queue_for_a_client_that_does_not_read_up_to_a_limit(port):
    _client, player = await port.join(Session((1, 1)))
    frame = np.frombuffer(b"\x82\x7e\xff\xff\x07".ljust(65539, b"\0"), np.uint8)
    events = Outgoing(np.array([player.slot]), np.array([0]), np.array([len(frame)]), frame)
    sent = 0
    while player.present:
        sent += port.sockets.send([events])
    assert 1 << 20 < sent < 2 << 20 and port.gateway.counts["TOO_SLOW"] == 1


@with_port(max_players=8)
async def test_bad_bytes_end_one_connection_and_nothing_else(port, caplog):
    """Set FUZZ_SECONDS to go on for longer."""
    bystander, player = await port.join()
    rng, deadline = random.Random(0), time.monotonic() + float(os.environ.get("FUZZ_SECONDS", 0))
    rounds, joined = 0, 0
    while (rounds := rounds + 1) <= 150 or time.monotonic() < deadline:
        join = rng.choice([whole_views.encode_join(), Session().join(b"me")])
        inputs = [masked(numbered(n)) for n in range(1, 12)] + [in_fragments(numbered(12), rng)]
        parts = [UPGRADE.encode(), masked(join), *inputs, masked(b"\x03\xe8", ABNF.OPCODE_CLOSE)]
        for _ in range(rng.randint(1, 3)):
            part = bytearray(parts[index := rng.randrange(len(parts))])
            at = rng.randrange(len(part) + 1) if rng.random() < 0.5 else rng.randrange(2)
            part[at : at + rng.randrange(3)] = rng.randbytes(rng.choice([0, 1, 1, 2, 300]))
            parts[index] = bytes(part)
        _, writer = await asyncio.open_connection(*port.address)
        for piece in (b"".join(parts[:2]), parts[2], b"".join(parts[3:6]), b"".join(parts[6:])):
            writer.write(piece)
            await asyncio.sleep(0.001)
            joined += port.create_avatars()
            port.tick()
        writer.transport.abort()
        bystander.send_binary(numbered(rounds))
        port.records[player.avatar].applied, port.inputs = rounds - 1, b""
        port.seen[0] = port.seen[0][:1]
        port.records = {player.avatar: port.records[player.avatar]}
        await port.until(
            lambda n=rounds: len(port.gateway.players) == 1 and numbered(n) in port.inputs
        )
        await asyncio.to_thread(bystander.sock.recv, 1 << 16)
    assert player.present and joined > 50
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_over_tls_failed_handshakes_leave_nothing_behind_and_a_slow_reader_gets_its_code(
    tmp_path, caplog
):
    tls = make_certificate(tmp_path)

    async def check():
        async with players_port(tls=tls) as port:
            (_, garbage), (silent, _keep) = [
                await asyncio.open_connection(*port.address) for _ in range(2)
            ]
            garbage.write(UPGRADE.encode())
            client, player = await port.join()
            port.add_crowd(2000)
            await port.until(lambda: not player.present, port.tick)
            for _ in range(200):
                port.tick_gateway()
            assert await silent.read() == b""
            assert await port.close_code(client) == Refusal.TOO_SLOW
            client.shutdown()
            await port.until(lambda: not port.listener.unjoined)

    event_loop.run(check())
    assert not caplog.records
