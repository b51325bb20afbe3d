"""Redis comes back empty, or without its last writes."""

import pytest

from tests.services.simulation.nodes import Client
from zonemesh.game import walkers_codec as codec
from zonemesh.services.protocol.player import Refusal
from zonemesh.services.store import keys
from zonemesh.services.store.schema import SCHEMA


@pytest.mark.parametrize("loss", ["all", "the last writes"])
def test_new_logins_and_gifts_rank_above_those_that_redis_has_forgotten(cluster, loss):
    player, friend = cluster.join((18, 5), (25, 5))
    replica = cluster.replica()
    cluster.store.command("SET", keys.PREFIX + "clock", 4 * 10**15)  # as format 1 left it
    player.connect()
    friend.send(codec.give(player.session.avatar))
    cluster.run(15)
    cluster.empty_redis() if loss == "all" else cluster.restore(replica)
    cluster.run(12)
    second = Client(cluster, (0, 0), player.session.token)
    second.connect()
    friend.send(codec.give(player.session.avatar))
    cluster.run(15)
    assert (player.refusals, second.refusals) == ([Refusal.REPLACED], [])
    assert (second.session.own.coins, friend.session.own.coins) == (102, 98)


def test_the_games_schema_is_stored_again_even_if_another_game_came_first(cluster):
    cluster.join((5, 5))
    schema = cluster.store.command("GET", SCHEMA)
    cluster.empty_redis()
    cluster.store.command("SET", SCHEMA, "another game's")
    cluster.run(3)
    assert schema and cluster.store.command("GET", SCHEMA) == schema


def test_a_server_of_an_older_schema_writes_nothing(cluster):
    [player] = cluster.join((5, 5))
    cluster.store.command("SET", SCHEMA, "a patched game's")
    player.send(codec.walk_to(9, 5, 5))
    cluster.run(25)
    assert cluster.records()[player.session.avatar]["state"]["x"] == 5


def test_a_forgotten_handoff_doubles_and_rewinds_nobody(cluster):
    [player] = cluster.join((19, 5))
    replica = cluster.replica()
    player.send(codec.walk_to(25, 5, 5))
    cluster.run(30)
    cluster.restore(replica)
    cluster.run(25)
    stored = cluster.records()[player.session.avatar]
    assert cluster.holders(player.session.avatar) == [stored["owner"]] == [2]
    assert (stored["state"]["x"], player.session.own.x, player.refusals) == (25, 25, [])


def test_a_stopping_server_knows_what_redis_lacks(cluster):
    player, friend, _ = cluster.join((5, 5), (6, 5), (7, 5))
    cluster.run(12)
    server, cluster.store.up = cluster.cells[1].server, False
    for _ in range(3):
        player.send(codec.give(friend.session.avatar))
        friend.send(codec.steer(0, 0))
        cluster.run(4)
    assert (server.unsaved(), server.settled) == ((2, 6, 3), False)
    cluster.store.up = True
    cluster.run_until(lambda: server.settled)
    assert server.unsaved() == (0, 0, 0)
