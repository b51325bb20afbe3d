"""The checks on what a gateway says must be able to fail."""

import functools

import pytest

from tests.loadgen.frames import change_digest, delta, enter, welcome
from zonemesh.game import walkers_codec as codec
from zonemesh.loadgen.session import Violation
from zonemesh.loadgen.walker import WalkerSession

INPUTS = [codec.steer(n, 0) for n in range(1, 11)]


def digest_of(inputs):
    return functools.reduce(codec.digest_after, inputs, 0)


def frame(applied, durable=0, version=1, took_effect=None):
    digest = digest_of(INPUTS[:applied] if took_effect is None else took_effect)
    return delta(change_digest(digest), version=version, applied=applied, durable=durable)


def playing(inputs, applied=0):
    session = WalkerSession()
    session.receive(welcome(applied))
    own = enter(0, 7, 0, 100, digest_of(INPUTS[:applied]))
    session.receive(delta(own, applied=applied, durable=applied))
    for body in INPUTS[applied:inputs]:
        session.submit(body)
    return session


def test_a_session_that_takes_over_an_avatar_carries_on_the_numbering():
    session = playing(9, applied=9)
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
        (delta(enter(1, 7, 0), version=2, applied=2, durable=1), "shown twice"),
        (welcome(applied=0), "was durable"),
        (welcome(applied=1, avatar=8), "resumed avatar 8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_promise_is_a_violation(message, complaint):
    session = playing(3)
    session.receive(frame(applied=2, durable=1, version=2))
    if message.startswith(welcome()[:1]):
        session.join()
    with pytest.raises(Violation, match=complaint):
        session.receive(message)
