"""Saved and unsaved kinds, and the messages between them."""

import numpy as np
import pytest

from tests.services.simulation import treasure
from tests.services.simulation.network import Weather
from tests.services.simulation.treasure import DROP, GRAB, PAY, SHOOT, act
from zonemesh.game import walkers_codec as codec
from zonemesh.game.contract import Kind
from zonemesh.game.walkers import Walkers
from zonemesh.loadgen.walker import WalkerSession
from zonemesh.services.cell import unsaved
from zonemesh.services.store.scripts import AVATARS
from zonemesh.world.grid import World


@pytest.fixture
def cluster(make_cluster):
    """The first purse lies at x = 19, on server 1."""
    return make_cluster(game=treasure.make_game())


def join(cluster, *xs):
    players = cluster.join(*((x, 5) for x in xs), session=WalkerSession)
    cluster.run(3)
    return players


def in_view(player, kind):
    return [entity for entity in player.session.entities.values() if entity.kind == kind]


def sparks(cluster):
    return [int(i) for cell in cluster.cells.values() for i in cell.server.tables[2].ids]


@pytest.mark.parametrize("x", [15, 25, 55])
def test_a_message_lands_in_the_next_tick_on_any_server(cluster, x):
    payer, payee = join(cluster, 18, x)
    payer.send(act(PAY, payee.session.avatar))
    cluster.run_until(lambda: payer.session.me.coins == 99)
    cluster.run(1)
    assert payee.session.me.coins == 101


def test_of_those_who_grab_one_purse_one_wins_and_the_others_hear_so(cluster):
    players = join(cluster, 18, 17, 22, 23)
    [purse] = in_view(players[0], "purse")
    for player in players:
        player.send(act(GRAB, purse.id))
    cluster.run(5)
    outcomes = sorted((p.session.me.coins, p.session.me.misses) for p in players)
    assert outcomes == [(100, 1)] * 3 + [(100 + treasure.FIRST_COINS, 0)]
    assert not any(in_view(player, "purse") for player in players)
    assert [(r["topic"], r["entity"]) for r in cluster.outbox()] == [("grabbed", purse.id)]


def test_a_removed_character_is_not_created_again_by_a_new_server(cluster):
    [player] = join(cluster, 18)
    player.send(act(GRAB, in_view(player, "purse")[0].id))
    cluster.run(5)
    cluster.add_cell()
    cluster.run(5)
    assert list(cluster.records()) == [player.session.avatar]


@pytest.mark.parametrize("receiver", [0, 12345, 9_000_000, 4_000_000_000])
def test_a_message_to_nobody_comes_back(cluster, receiver):
    [player] = join(cluster, 25)
    player.send(act(PAY, receiver))
    cluster.run(4)
    assert (player.session.me.coins, player.session.me.wins) == (100, 1)


def test_a_message_that_its_receiver_cannot_handle_comes_back(cluster):
    player, other = join(cluster, 18, 25)
    player.send(act(GRAB, other.session.avatar))
    cluster.run(5)
    assert player.session.me.misses == 1


@pytest.mark.parametrize("committed", [False, True])
def test_a_replay_after_a_death_creates_one_purse(cluster, committed):
    [player] = join(cluster, 30)
    cluster.store.up = committed
    player.send(act(DROP))
    cluster.run(3)
    cluster.cells[2].alive, cluster.store.up = False, True
    cluster.fence(2)
    cluster.run(25)
    assert sorted(int(row["state"]["coins"]) for row in cluster.records().values()) == [1, 7, 99]
    assert len(in_view(player, "purse")) == 2


def test_a_spark_crosses_borders_and_hits_without_redis(cluster):
    shooter, watcher = join(cluster, 45, 32)
    cluster.store.up = False
    shooter.send(act(SHOOT, speed=-5))
    cluster.run_until(lambda: in_view(watcher, "spark"))
    cluster.network.run(10)  # from now on, look after the messages of each tick have arrived
    [spark], holders = sparks(cluster), set()
    while sparks(cluster):
        assert [entity.id for entity in in_view(watcher, "spark")] == [spark]
        holders.update(cluster.holders(spark))
        cluster.run(1)
    cluster.run(3)
    assert (holders, cluster.game.hits, in_view(watcher, "spark")) == ({2, 3}, [1], [])
    assert cluster.store.command("HLEN", AVATARS) == 3


def test_a_message_finds_an_unsaved_entity_that_is_out_of_sight(make_cluster):
    world = World(12, 1, 20, 15)
    owners = [1 + cell // 2 for cell in range(12)]
    cluster = make_cluster(game=treasure.make_game(), world=world, owners=owners)
    shooter, first, second = join(cluster, 60, 150, 230)
    shooter.send(act(SHOOT))
    cluster.run(3)
    for player in (first, second):
        player.send(act(GRAB, *sparks(cluster)))
    cluster.run(5)
    outcomes = sorted((p.session.me.wins, p.session.me.misses) for p in (first, second))
    assert (outcomes, sparks(cluster)) == ([(0, 1), (1, 0)], [])


@pytest.mark.parametrize("repeat", [0, 1])
def test_no_hit_is_lost_or_doubled_while_its_target_changes_hands(cluster, repeat):
    [shooter] = join(cluster, 21)
    cluster.network.weather = Weather(repeat=repeat)
    for tick in range(40):
        if tick % 4 == 0:
            cluster.replan([1, 1 + tick // 4 % 3, 2, 2, 3, 3])
        shooter.send(act(SHOOT))
        cluster.run(1)
    cluster.run(10)
    assert sorted(cluster.game.hits) == list(range(1, 41))
    assert max(row["version"] for row in cluster.records().values()) > 5


def test_all_kinds_count_in_the_load(cluster):
    [player] = join(cluster, 30)
    player.send(act(SHOOT))
    cluster.run(3)
    assert sum(cell.server.load().heads.sum() for cell in cluster.cells.values()) == 3


def test_a_game_that_creates_without_end_is_held_to_the_limit(make_cluster, monkeypatch, caplog):
    class Rabbit(Kind):
        state, saved = np.dtype([("x", "f4"), ("y", "f4")]), False

        def step(self, states, scene):
            scene.create(Rabbit)

    class Warren(Walkers):
        kinds = {"rabbit": Rabbit}

        def on_login(self, states, scene):
            scene.create(Rabbit)

    monkeypatch.setattr(unsaved, "MOST_UNSAVED", 50)
    cluster = make_cluster(game=Warren)
    join(cluster, 5)
    cluster.run(10)
    assert len(set(cluster.cells[1].server.tables[1].ids)) == 50
    assert caplog.text.count("at most 50 unsaved entities") == 1


def test_the_game_hears_once_of_a_login_and_once_of_the_logout(make_cluster):
    class Doorman(Walkers):
        def on_login(self, states, scene):
            scene.record("in")

        def on_logout(self, states, scene):
            scene.record("out")

    cluster = make_cluster(game=Doorman, grace=2)
    [player] = cluster.join((19, 5))
    player.send(codec.walk_to(25, 5, 5))
    cluster.run(15)
    player.connect()
    cluster.run(5)
    cluster.cells[2].alive = False
    cluster.fence(2)
    cluster.run(10)
    player.disconnect()
    cluster.run(30)
    player.connect()
    cluster.run(5)
    assert [record["topic"] for record in cluster.outbox()] == ["in", "out", "in"]


def test_no_payment_waits_for_long_while_its_receiver_changes_hands(cluster):
    payer, payee = join(cluster, 45, 5)
    for tick in range(40):
        if tick % 4 == 0:
            cluster.replan([1 + tick // 4 % 2, 1, 2, 2, 3, 3])
        paid = 100 - payer.session.me.coins
        payer.send(act(PAY, payee.session.avatar))
        cluster.run(1)
        assert payee.session.me.coins == 100 + paid
    assert payee.session.frame.version > 5
