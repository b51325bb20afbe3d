import random

from websocket import ABNF

from zonemesh.loadgen.lazy_socket import split_frames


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
