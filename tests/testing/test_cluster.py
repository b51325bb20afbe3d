"""The harness, and through it the game interface's promises on real servers."""

import numpy as np
import pytest

from zonemesh import Event, Game, InputError, Kind, Message, on
from zonemesh.client import Refused
from zonemesh.testing import Cluster

PING, GIVE, FAIL, THROW = range(1, 5)
Ping = Message("ping", sent="f8")
Count = Event("count", number="u4")
Pinged = Event("pinged", ticks="i4", returned="?")


def report(pings, scene, **fields):
    scene.emit(Pinged, ticks=np.round((scene.now - pings["sent"]) / scene.seconds), **fields)


class Ball(Kind):
    state = np.dtype([("x", "f4"), ("y", "f4"), ("target", "u4"), ("fuse", "f4")])
    saved = False

    def step(self, states, scene):
        states["x"] += 10 * scene.seconds
        scene.send(Ping, scene.count_down("fuse"), states["target"], sent=scene.now)


class Probe(Game):
    state = np.dtype([("x", "f4"), ("y", "f4"), ("gifts", "u4"), ("steps", "u4"), ("luck", "f8")])
    input = np.dtype([("action", "u4"), ("target", "u4")])
    own = ("gifts", "steps", "luck")
    kinds = {"ball": Ball}
    events = (Count, Pinged)

    def spawn(self, wishes):
        return self.new_states(wishes)

    def apply(self, states, inputs, scene):
        action = inputs["action"]
        scene.send(Ping, action == PING, inputs["target"], sent=scene.now)
        scene.give(action == GIVE, inputs["target"], 1)
        scene.create(Ball, action == THROW, target=inputs["target"], fuse=1.0)
        if (action == FAIL).any():
            raise ZeroDivisionError("a bug")

    def step(self, states, scene):
        states["steps"] += 1
        states["luck"] += scene.random()
        scene.emit(Count, number=states["steps"])

    def receive(self, states, gifts):
        states["gifts"] += gifts

    def on_login(self, states, scene):
        scene.record("login")

    def on_logout(self, states, scene):
        scene.record("logout")

    @on(Ping)
    def pinged(self, states, pings, scene):
        report(pings, scene)

    @on(Ping, returned=True)
    def missed(self, states, pings, scene):
        report(pings, scene, returned=True)


def join_two(cluster):
    return [cluster.join(at=(cluster.border + side, 100)) for side in (-4, 4)]


@pytest.mark.parametrize("rate", [5, 60])
def test_messages_and_gifts_cross_a_border_within_two_ticks(rate):
    with Cluster(type("Timed", (Probe,), {"tick_rate": rate})) as cluster:
        ann, bob = join_two(cluster)
        ann.send(action=PING, target=bob.me.id)
        ann.send(action=GIVE, target=bob.me.id)
        cluster.tick(3)
        assert bob.me.gifts == 1
        [ping] = cluster.tick_until(lambda: bob.heard("pinged"))
        assert ping["ticks"] <= 2


@pytest.mark.parametrize("nobody", [0, 77, 1 << 23, 1 << 30])
def test_a_message_to_nobody_comes_back_once(nobody):
    with Cluster(Probe) as cluster:
        ann = cluster.join()
        ann.send(action=PING, target=nobody)
        cluster.wait(2)
        assert [ping["returned"] for ping in ann.heard("pinged")] == [True]


def test_a_message_waits_for_a_player_who_is_away_and_the_game_hears_of_logins():
    with Cluster(Probe) as cluster:
        ann, bob = join_two(cluster)
        bob.leave()
        cluster.tick_until(lambda: cluster.server_of(bob) is None)
        ann.send(action=GIVE, target=bob.me.id)
        cluster.tick(3)
        assert cluster.saved()["gift"][["sender", "gift"]].tolist() == [(ann.me.id, 1)]
        bob = cluster.join(token=bob.session.token)
        cluster.tick(3)
        assert bob.me.gifts == 1 and not len(cluster.saved()["gift"])
        topics = [record["topic"] for record in cluster.outbox() if record["entity"] == bob.me.id]
        assert topics == ["login", "logout", "login"]


def test_an_unsaved_entity_and_its_timer_cross_a_border_without_redis():
    with Cluster(Probe) as cluster:
        ann, bob = join_two(cluster)
        ann.send(action=THROW, target=ann.me.id)
        [ball] = cluster.tick_until(lambda: ann.sees("ball"))
        cluster.wait(2)
        assert cluster.server_of(ball) == cluster.server_of(bob)
        assert len(ann.heard("pinged")) == 1
        assert "ball" not in cluster.saved() and len(cluster.saved()["avatar"]) == 2
        cluster.kill(cluster.server_of(ball))
        cluster.tick_until(lambda: not ann.sees("ball"))


def test_handoffs_lose_and_repeat_no_event_and_no_random_number():
    lucks = []
    for handoffs in (0, 4):
        with Cluster(Probe) as cluster:
            ann, bob = join_two(cluster)
            for _ in range(handoffs):
                cluster.hand_off(ann)
            cluster.tick_until(lambda: ann.me.steps == 50)  # noqa: B023
            lucks.append(ann.me.luck)
            for player in (ann, bob):
                counts = [e.fields["number"] for e in player.events if e.source == ann.me.id]
                assert len(counts) > 40 and set(np.diff(counts)) == {1}
    assert lucks[0] == lucks[1]


def test_the_games_exception_fails_the_test_unless_it_is_expected():
    with Cluster(Probe) as cluster:
        cluster.join().send(action=FAIL)
        with pytest.raises(ZeroDivisionError, match="a bug"):
            cluster.tick()
    with Cluster(Probe, raise_errors=False) as cluster:
        ann = cluster.join()
        ann.send(action=FAIL)
        cluster.tick(2)
        assert ann.session.frame.applied == 1
        with pytest.raises(AssertionError, match="after 1 seconds"):
            cluster.tick_until(lambda: ann.me.gifts, seconds=1)


def test_an_async_login_hook_admits_and_refuses():
    class Members(Probe):
        async def login(self, credentials):
            return "ann" if credentials == b"open sesame" else None

    with Cluster(Members) as cluster:
        assert cluster.join(login="open sesame").session.game["account"] == "ann"
        with pytest.raises(Refused, match="the login was refused"):
            cluster.join()


def test_an_account_that_a_real_gateway_would_refuse_fails_the_test():
    class Numbered(Probe):
        def login(self, credentials):
            return 7

    with Cluster(Numbered) as cluster, pytest.raises(TypeError, match="must be a str"):
        cluster.join()


def test_an_input_with_nan_in_a_nested_record_does_nothing():
    class Nested(Probe):
        input = np.dtype([("path", [("to", "f2", 2)], 2)])

        def apply(self, states, inputs, scene):
            states["gifts"] += 1

    with Cluster(Nested) as cluster:
        ann = cluster.join()
        for y in (np.nan, 1, np.inf):
            ann.send(path=[{"to": (0, 0)}, {"to": (0, y)}])
        cluster.tick(2)
        assert (ann.session.frame.applied, ann.me.gifts) == (3, 1)


def test_a_patch_of_the_rules_rolls_through_a_running_cluster():
    class Generous(Probe):
        def receive(self, states, gifts):
            states["gifts"] += 10 * gifts

    with Cluster(Probe) as cluster:
        ann, bob = join_two(cluster)
        for server, gifts in ((0, (10, 1)), (1, (20, 11))):
            cluster.kill(server, Generous)
            ann.send(action=GIVE, target=bob.me.id)
            bob.send(action=GIVE, target=ann.me.id)
            cluster.tick(4)
            assert (ann.me.gifts, bob.me.gifts) == gifts
        with pytest.raises(InputError, match="cannot roll"):
            cluster.kill(0, type("Showy", (Probe,), {"visible": ("gifts",)}))
