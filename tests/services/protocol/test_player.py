import random
from contextlib import suppress

import pytest

from zonemesh.client import Session
from zonemesh.services.protocol import player as protocol
from zonemesh.services.protocol.player import ProtocolError, Welcome

TOKEN = bytes(range(20))


def test_messages_are_laid_out_as_documented():
    assert protocol.encode_join(TOKEN, 1, -2).hex() == "010001000000803f000000c0" + TOKEN.hex()
    assert protocol.encode_input(258, b"\xff").hex() == "0200000002010000ff"
    welcome = protocol.encode_welcome(Welcome(20, 16, 8, 7, 9, TOKEN))
    assert welcome.hex() == "03001400100008000700000009000000" + TOKEN.hex()
    frame = protocol.decode(bytes.fromhex("0400010002000000030000000400000005000000ab"))
    assert frame == (1, 2, 3, 4, 5, b"\xab")


def test_what_is_encoded_decodes():
    assert protocol.decode_join(protocol.encode_join(TOKEN, 1, 2)) == (1, TOKEN, b"", 1, 2)
    assert protocol.decode_join(Session((1, 2), TOKEN).join(b"me")) == (2, TOKEN, b"me", 1, 2)
    welcome = Welcome(20, 16, 8, 7, 9, TOKEN)
    assert protocol.decode(protocol.encode_welcome(welcome)) == welcome


def test_another_version_is_refused_by_number():
    with pytest.raises(ProtocolError, match="speaks versions 1 and 2, not 3"):
        protocol.decode_join(b"\x01\x00\x03\x00" + bytes(8))


def test_the_parsers_raise_nothing_but_protocol_errors():
    rng, parsed = random.Random(0), 0
    seeds = [
        protocol.encode_join(),
        protocol.encode_join(TOKEN),
        Session(token=TOKEN).join(b"login"),
        protocol.encode_input(1, bytes(20)),
        protocol.encode_welcome(Welcome(20, 16, 8, 7, 9, TOKEN)),
        protocol.FRAME_HEAD.pack(protocol.FRAME, 0, 1, 2, 3, 4),
    ]
    for _ in range(30_000):
        message = bytearray(rng.choice(seeds))
        for _ in range(rng.randrange(4)):
            at = rng.randrange(len(message) + 1)
            message[at : at + rng.randrange(3)] = rng.randbytes(rng.randrange(3))
        for parse in (protocol.decode_join, protocol.decode):
            with suppress(ProtocolError):
                parse(bytes(message[: rng.choice([None, rng.randrange(40)])]))
                parsed += 1
    assert 1000 < parsed < 30_000
