import random
import select
import socket

import pytest
from websocket import ABNF

from zonemesh.loadgen.lazy_socket import Dropped, LazySocket, split_frames


def test_frames_of_every_length_come_whole_however_the_bytes_are_cut():
    draw = random.Random(0)
    sent = [(ABNF.OPCODE_BINARY, draw.randbytes(n)) for n in (0, 1, 125, 126, 300, 65535, 65536)]
    sent.insert(2, (ABNF.OPCODE_PING, b"there?"))
    stream = b"".join(ABNF(1, opcode=op, mask_value=0, data=data).format() for op, data in sent)
    for _ in range(20):
        found, rest, at = [], b"", 0
        while at < len(stream):
            size = draw.choice([1, 2, 3] if len(rest) < 12 else [1, 100, 9000])
            frames, rest = split_frames(rest + stream[at : at + size])
            found, at = found + frames, at + size
        assert (found, rest) == (sent, b"")


def test_a_gateway_on_loopback_is_dialled_directly_whatever_the_proxy(monkeypatch):
    with (
        socket.create_server(("127.0.0.1", 0)) as proxy,
        socket.create_server(("127.0.0.1", 0)) as gateway,
    ):
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(Dropped):
            LazySocket(f"ws://127.0.0.1:{gateway.getsockname()[1]}", timeout=0.05)
        assert select.select([proxy, gateway], [], [], 0)[0] == [gateway]
