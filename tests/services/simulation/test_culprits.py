"""One entity or message on which the game fails costs nobody else anything."""

import ctypes
import time

import numpy as np
import pytest

from tests.waiting import until
from zonemesh.errors import InputError
from zonemesh.game import walkers_codec as codec
from zonemesh.game.contract import Kind
from zonemesh.game.walkers import Walkers
from zonemesh.services.cell import probation
from zonemesh.services.cell.server import Limits
from zonemesh.services.cell.warm_up import warm_up
from zonemesh.services.protocol.player import Refusal
from zonemesh.services.store import operations
from zonemesh.world.grid import World

POISON = codec.walk_to(13, 5, 0)


def fail():
    raise ValueError("thirteen")


def game_that(misbehave, *, in_receive=False):
    class Brittle(Walkers):
        def step(self, states, scene):
            super().step(states, scene)
            if (states["goal_x"] == 13).any() and not in_receive:
                self.misbehave()

        def receive(self, states, gifts):
            super().receive(states, gifts)
            if in_receive and (states["x"] == 5).any():
                self.misbehave()

    Brittle.misbehave = staticmethod(misbehave)
    return Brittle


def set_aside(cluster):
    return cluster.operate(operations.list_set_aside)


def assert_missed_no_frame(player):
    assert player.playing
    assert sorted(player.frames) == list(range(min(player.frames), max(player.frames) + 1))


def test_an_avatar_whose_step_raises_is_set_aside_until_it_is_released(make_cluster, caplog):
    cluster = make_cluster(game=game_that(fail))
    culprit, *others = cluster.join(*((5 + n, 5) for n in range(8)))
    avatar = culprit.session.avatar
    others[0].send(codec.walk_to(16, 5, 5))
    culprit.send(codec.give(others[0].session.avatar))
    culprit.send(POISON)
    cluster.run(22)

    assert culprit.refusals == [Refusal.SET_ASIDE]
    for other in others:
        assert_missed_no_frame(other)
    assert (others[0].session.own.x, others[0].session.own.coins) == (16, 101)
    assert set_aside(cluster) == ([(avatar, "ValueError: thirteen")], [])
    assert cluster.cells[1].server.counts["avatar_set_aside"] == 1
    assert f"avatar {avatar} is set aside" in caplog.text and "Traceback" in caplog.text
    culprit.connect()
    cluster.run(5)
    assert culprit.refusals == [Refusal.SET_ASIDE] * 2

    type(cluster.game).misbehave = staticmethod(lambda: None)
    assert cluster.operate(operations.release_entity, avatar)
    assert not cluster.operate(operations.release_entity, avatar)
    culprit.connect()
    cluster.run(5)
    assert (culprit.session.own[:3], culprit.session.durable) == ((5, 5, 99), 2)
    assert set_aside(cluster) == ([], [])


def test_those_who_only_see_the_culprit_are_not_blamed(make_cluster):
    class Squeamish(Walkers):
        visible = ("goal_x",)

        def step(self, states, scene):
            super().step(states, scene)
            assert 13 not in scene.seen["goal_x"]

    cluster = make_cluster(game=Squeamish)
    culprit, near, abroad = cluster.join((18, 5), (17, 5), (22, 5))
    culprit.send(POISON)
    for other in (near, abroad):
        other.send(codec.walk_to(other.session.own.x, 9, 5))
    cluster.run(15)
    assert [entity.id for entity in set_aside(cluster)[0]] == [culprit.session.avatar]
    assert (near.session.own.y, abroad.session.own.y) == (9, 9)


def test_a_game_that_fails_on_fresh_avatars_too_says_so_and_blames_nobody(make_cluster, caplog):
    class Broken(Walkers):
        def step(self, states, scene):
            assert scene.now < 1

    cluster = make_cluster(game=Broken)
    players = cluster.join((5, 5), (6, 5), (25, 5))
    cluster.run(30)
    assert set_aside(cluster) == ([], [])
    assert all(player.playing for player in players)
    assert caplog.text.count("fails on a fresh avatar too") == 2


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (lambda game, states, scene: states["helth"], "helth"),
        (lambda game, states, scene: bool(states["x"]), "more than one element"),
    ],
)
def test_a_game_that_fails_on_any_avatars_is_refused_at_the_start(step, cause):
    with pytest.raises(InputError, match=f"fails on fresh avatars.*{cause}"):
        warm_up(type("Broken", (Walkers,), {"step": step})(World()), Limits(10, 30))


@pytest.mark.parametrize("released", [True, False])
def test_a_gift_whose_receive_raises_is_set_aside_and_its_receiver_plays_on(make_cluster, released):
    cluster = make_cluster(game=game_that(fail, in_receive=True))
    receiver, giver = cluster.join((5, 5), (6, 5))
    for player, other in ((giver, receiver), (receiver, giver)):
        player.send(codec.give(other.session.avatar))
    cluster.run(4)
    receiver.send(codec.walk_to(7, 5, 5))
    cluster.run(15)
    assert_missed_no_frame(receiver)
    assert (receiver.session.own.coins, giver.session.own.coins) == (99, 100)
    avatars, [gift] = set_aside(cluster)
    assert avatars == []
    assert gift[1:] == (
        giver.session.avatar,
        receiver.session.avatar,
        "ValueError: thirteen",
        "gift",
    )

    operation = operations.release_message if released else operations.drop_message
    assert [cluster.operate(operation, gift.key) for _ in range(2)] == [True, False]
    cluster.run(15)
    assert receiver.session.own.coins == 99 + released


def crash():
    ctypes.CDLL(None)._exit(11)


def hang():
    ctypes.PyDLL(None).sleep(1000)


def run_until(cluster, condition):
    """Forks run in real time, so this waits for them as it ticks."""
    until(lambda: cluster.run(1) or condition())


@pytest.fixture
def quick_verdicts(monkeypatch):
    monkeypatch.setattr(probation, "_HANG_SECONDS", 1.0)


@pytest.mark.slow
@pytest.mark.parametrize(("misbehave", "reason"), [(crash, "crashes"), (hang, "hangs")])
def test_a_step_that_kills_its_server_is_pinned_on_its_culprit_after_one_death(
    make_cluster, quick_verdicts, misbehave, reason
):
    cluster = make_cluster(game=game_that(misbehave), probation=True)
    culprit, *others = cluster.join((5, 5), (6, 5), (7, 5))
    cluster.cells[1].alive = False  # as the input would have left it
    culprit.send(POISON)
    others[0].send(codec.walk_to(9, 5, 5))
    cluster.fence(1)
    run_until(cluster, lambda: any(set_aside(cluster)))
    cluster.run(20)
    [entity], messages = set_aside(cluster)
    assert (entity.id, messages) == (culprit.session.avatar, [])
    assert reason in entity.reason
    assert culprit.refusals == [Refusal.SET_ASIDE]
    assert (others[0].session.own.x, others[1].playing) == (9, True)


@pytest.mark.slow
def test_a_gift_that_crashes_its_server_is_set_aside_and_not_its_receiver(make_cluster):
    cluster = make_cluster(game=game_that(crash, in_receive=True), probation=True)
    receiver, giver = cluster.join((5, 5), (6, 5))
    cluster.cells[1].alive = False
    giver.send(codec.give(receiver.session.avatar))
    cluster.fence(1)
    run_until(cluster, lambda: any(set_aside(cluster)))
    cluster.run(5)
    avatars, [gift] = set_aside(cluster)
    assert (avatars, gift.sender, receiver.playing) == ([], giver.session.avatar, True)


@pytest.mark.slow
def test_an_unsaved_entity_that_a_replayed_input_creates_again_kills_no_second_server(make_cluster):
    class Bomb(Kind):
        state = np.dtype([("x", "f4"), ("y", "f4")])
        saved = False

        def step(self, states, scene):
            if (states["x"] == 13).any():
                crash()

    class Bombers(Walkers):
        kinds = {"bomb": Bomb}

        def apply(self, states, inputs, scene):
            super().apply(states, inputs, scene)
            scene.create(Bomb, x=inputs["x"])

    cluster = make_cluster(game=Bombers, probation=True)
    [bomber] = cluster.join((5, 5))
    cluster.cells[1].alive = False
    bomber.send(POISON)
    bomber.send(codec.walk_to(6, 5, 0))
    cluster.fence(1)
    cluster.run(10)
    [owner] = cluster.holders(bomber.session.avatar)
    bombs = cluster.cells[owner].server.tables[1]
    run_until(cluster, lambda: bombs.records["state"]["x"].tolist() == [6])
    assert (set_aside(cluster), bomber.playing) == (([], []), True)


@pytest.mark.slow
def test_kills_from_outside_set_nobody_aside_and_probation_ends(make_cluster):
    cluster = make_cluster(probation=True)
    [player] = cluster.join((5, 5))
    for _ in range(4):
        [owner] = cluster.holders(player.session.avatar)
        cluster.cells[owner].alive = False
        cluster.fence(owner)
        cluster.run(3)
    assert cluster.records()[player.session.avatar]["probation"] > 0
    run_until(cluster, lambda: cluster.records()[player.session.avatar]["probation"] == 0)
    assert set_aside(cluster) == ([], [])
    assert player.playing


@pytest.mark.slow
def test_a_step_that_is_only_slow_sets_nobody_aside(make_cluster, monkeypatch):
    class Slow(Walkers):
        def step(self, states, scene):
            time.sleep(0.01)

    monkeypatch.setattr(probation, "_TRIAL_SECONDS", 0)
    cluster = make_cluster(game=Slow, probation=True)
    [player] = cluster.join((5, 5))
    cluster.cells[1].alive = False
    player.send(codec.steer(0, 0))
    cluster.fence(1)
    run_until(cluster, lambda: player.session.durable)
    assert (set_aside(cluster), player.playing) == (([], []), True)
