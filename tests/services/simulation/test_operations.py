"""What operators do to entities while the world runs."""

import pytest

from tests.services.simulation import treasure
from zonemesh.errors import InputError
from zonemesh.game import walkers_codec as codec
from zonemesh.loadgen.walker import WalkerSession
from zonemesh.services.protocol.player import Refusal
from zonemesh.services.store import accounts, operations, scripts
from zonemesh.services.store.operations import Posted


def test_a_message_with_a_key_is_delivered_once_however_often_it_is_posted(make_cluster):
    cluster = make_cluster(game=treasure.make_game())
    [player] = cluster.join((5, 5), session=WalkerSession)

    def post(entity=player.session.avatar, name="pay", key="order-1", **fields):
        return cluster.operate(operations.post_message, entity, name, fields, key)

    assert [post(coins=5), post(coins=5)] == [Posted.SENT, Posted.REPEATED]
    assert post(name="gift", key="", value=20) == Posted.SENT
    assert [post(entity, coins=5) for entity in (99, 2**40)] == [Posted.NO_SUCH_ENTITY] * 2
    for wrong, text in (({"coins": 6}, "another message"), ({"name": "x"}, "no message 'x'")):
        with pytest.raises(InputError, match=text):
            post(**wrong)
    cluster.run(12)
    stored = cluster.operate(operations.read_entity, player.session.avatar)
    assert (stored.kind, stored.owner, stored.has_session) == ("avatar", 1, True)
    assert stored.state["coins"] == player.session.me.coins == 125


@pytest.mark.parametrize("playing", [True, False])
def test_a_deleted_avatar_leaves_nothing_behind_and_its_unread_gifts_go_back(cluster, playing):
    doomed, giver = cluster.join((18, 5), (22, 5))
    avatar = doomed.session.avatar
    cluster.operate(operations.post_message, avatar, "gift", {"value": 0}, "a key")
    cluster.run(12)
    if playing:
        cluster.cells[1].freeze(500)
    else:
        doomed.disconnect(goodbye=True)
    giver.send(codec.give(avatar))
    cluster.run(3)
    assert giver.session.own.coins == 99
    assert [cluster.operate(operations.delete_entity, avatar) for _ in range(2)] == [True, False]
    cluster.run(35)
    assert (giver.session.own.coins, giver.session.frame.in_view) == (100, 0)
    assert cluster.holders(avatar) == []
    doomed.connect()
    cluster.run(3)
    assert doomed.refusals[-1] == Refusal.UNKNOWN_TOKEN
    for name, value in cluster.replica().items():
        assert b"%d" % avatar not in name
        assert name.decode() == accounts.KICKS or avatar.to_bytes(4, "little") not in value


def test_only_guests_who_have_been_away_long_enough_expire(cluster):
    early, member, back, late, playing = players = cluster.join(*[(5, 5)] * 5)
    link = member.session.avatar.to_bytes(4, "little"), "ada"
    cluster.store.command("HSET", accounts.AVATAR_ACCOUNTS, *link)
    for player in (early, member, back):
        player.disconnect(goodbye=True)
    cluster.run(50)
    back.connect()
    late.disconnect(goodbye=True)
    cluster.run(5)
    assert cluster.operate(operations.expire_guests, 3.0) == 1
    assert set(cluster.records()) == {player.session.avatar for player in players[1:]}
    assert playing.playing


def test_a_guest_with_no_time_of_logout_counts_as_just_gone(cluster):
    [player] = cluster.join((5, 5))
    player.disconnect(goodbye=True)
    cluster.run(5)
    cluster.store.command("DEL", scripts.LOGGED_OUT)
    assert [cluster.operate(operations.expire_guests, time) for time in (100, 1e12)] == [0, 1]
