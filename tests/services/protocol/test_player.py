import random
from contextlib import suppress

import pytest

from tests import whole_views
from zonemesh.client import Session
from zonemesh.services.protocol import player as protocol
from zonemesh.services.protocol.player import ProtocolError

TOKEN = bytes(range(20))


def test_what_is_encoded_decodes():
    assert protocol.decode_join(whole_views.encode_join(TOKEN, 1, 2)) == (1, TOKEN, b"", 1, 2)
    assert protocol.decode_join(Session((1, 2), TOKEN).join(b"me")) == (2, TOKEN, b"me", 1, 2)


def test_another_version_is_refused_by_number():
    with pytest.raises(ProtocolError, match="speaks versions 1 and 2, not 3"):
        protocol.decode_join(b"\x01\x00\x03\x00" + bytes(8))


def test_the_parser_raises_nothing_but_protocol_errors():
    rng, parsed = random.Random(0), 0
    seeds = [
        whole_views.encode_join(),
        whole_views.encode_join(TOKEN),
        Session(token=TOKEN).join(b"login"),
        whole_views.encode_input(1, bytes(20)),
    ]
    for _ in range(30_000):
        message = bytearray(rng.choice(seeds))
        for _ in range(rng.randrange(4)):
            at = rng.randrange(len(message) + 1)
            message[at : at + rng.randrange(3)] = rng.randbytes(rng.randrange(3))
        with suppress(ProtocolError):
            protocol.decode_join(bytes(message[: rng.choice([None, rng.randrange(40)])]))
            parsed += 1
    assert 1000 < parsed < 30_000
