import struct

import pytest

from zonemesh.game import walkers_codec as codec
from zonemesh.loadgen.session import Violation
from zonemesh.loadgen.walker import WalkerSession
from zonemesh.services.protocol import player as protocol

TOKEN = b"t" * protocol.TOKEN_SIZE
INPUTS = [codec.steer(n, 0) for n in range(1, 401)]


def welcome(applied=0, avatar=7):
    return protocol.encode_welcome(protocol.Welcome(20, 16, 8, avatar, applied, TOKEN))


def frame(applied, durable=0, version=1, took_effect=None):
    digest = 0
    for body in INPUTS[:applied] if took_effect is None else took_effect:
        digest = codec.digest_after(digest, body)
    head = protocol.FRAME_HEAD.pack(protocol.FRAME, 0, 0, version, applied, durable)
    return head + struct.pack("<ffII", 1, 2, 100, digest)


def numbers(messages):
    return [protocol.INPUT_HEAD.unpack_from(message)[1] for message in messages]


def playing(inputs):
    session = WalkerSession()
    session.join()
    session.receive(welcome())
    for body in INPUTS[:inputs]:
        session.submit(body)
    return session


def test_inputs_are_numbered_from_one_and_given_out_once():
    session = playing(3)
    assert numbers(session.due(0)) == [1, 2, 3]
    assert session.due(1) == []


def test_a_resume_uses_the_token_and_resends_what_the_welcome_lacks():
    session = playing(5)
    session.due(0)
    session.receive(frame(applied=4, durable=1))
    assert protocol.decode_join(session.join()).token == TOKEN
    session.submit(INPUTS[5])
    assert session.due(1) == []
    session.receive(welcome(applied=2))
    assert session.due(1) == [protocol.encode_input(n, INPUTS[n - 1]) for n in range(3, 7)]


def test_a_long_backlog_is_sent_within_the_gateways_limits():
    session, sent = playing(400), []
    for second in range(10):
        sent += numbers(session.due(second))
        assert len(sent) <= protocol.INPUT_BURST + protocol.INPUT_RATE * second
    assert sent == list(range(1, 401))


def test_a_session_made_from_a_token_carries_on_the_numbering():
    session = WalkerSession(token=TOKEN)
    session.join()
    session.receive(welcome(applied=9))
    session.receive(frame(applied=9, durable=9))
    assert session.submit(INPUTS[9]) == 10
    with pytest.raises(Violation, match="once and in order"):
        session.receive(frame(applied=10, durable=9, took_effect=INPUTS[:9]))


def test_a_new_owner_may_rewind_to_what_is_durable():
    session = playing(4)
    session.receive(frame(applied=4, durable=2))
    session.receive(frame(applied=2, durable=2, version=2))
    assert session.receive(frame(applied=4, durable=4, version=2)).applied == 4


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        (frame(3, 1, 2, [INPUTS[0], INPUTS[2], INPUTS[1]]), "once and in order"),
        (frame(3, 1, 2, [INPUTS[0], INPUTS[1], INPUTS[1], INPUTS[2]]), "once and in order"),
        (frame(3, 1, 2, [INPUTS[0], INPUTS[2]]), "once and in order"),
        (frame(2, 1, version=1), "version 1 came after 2"),
        (frame(2, 0, version=3), "durable fell"),
        (frame(1, 1, version=2), "applied fell"),
        (frame(4, 1, version=2), "before it was sent"),
        (welcome(applied=0), "was durable"),
        (welcome(applied=1, avatar=8), "resumed avatar 8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_promise_is_a_violation(message, complaint):
    session = playing(3)
    session.receive(frame(applied=2, durable=1, version=2))
    with pytest.raises(Violation, match=complaint):
        session.receive(message)
