import pytest

from zonemesh.game import walkers_codec as codec
from zonemesh.services.store import keys
from zonemesh.services.store.batches import Batch

STEPS = "sent", "stored", "answered"


def settle(cluster, *clients):
    """Waits until each has one owner, whom Redis names, and all its inputs are durable."""

    def settled():
        records = cluster.records()
        return all(
            client.playing
            and client.session.durable == client.session.submitted
            and client.session.frame.tick >= cluster.network.now // 100 - 1
            and cluster.holders(avatar := client.session.avatar) == [records[avatar]["owner"]]
            for client in clients
        )

    cluster.run(1)
    cluster.run_until(settled)


def once_at(cluster, step, action):
    """Does something at the given step of the next handoff. Gives a list that then fills."""
    done = []

    def on_handoff(now, source, target, avatar):
        if now == step and not done:
            done.append(step)
            action()

    cluster.on_handoff = on_handoff
    return done


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("fault", ["player", "gateway", "source", "target"])
def test_a_failure_at_any_step_of_a_handoff_loses_nothing(cluster, step, fault):
    walker, friend = cluster.join((19, 5), (10, 5))

    def fail():
        walker.send(codec.give(friend.session.avatar))
        if fault == "player":
            walker.disconnect()
        elif fault == "gateway":
            walker.wire.node.alive = False
        else:
            number = 1 if fault == "source" else 2
            cluster.cells[number].alive = False
            cluster.network.after(300, cluster.fence, number)

    done = once_at(cluster, step, fail)
    walker.send(codec.give(friend.session.avatar))
    walker.send(codec.walk_to(23, 5, 5))
    cluster.run_until(lambda: done)
    for client in (walker, friend):
        if not client.playing:
            assert fault in ("player", "gateway")
            client.connect()
    settle(cluster, walker, friend)
    cluster.run(15)
    assert walker.session.own.x == 23
    assert walker.session.own.coins in (98, 99)  # the friend may be out of sight in a recovery
    assert walker.session.own.coins + friend.session.own.coins == 200


@pytest.mark.parametrize("route", [(2, 1), (2, 3), (2, 3, 1, 2, 1)])
def test_handoffs_in_quick_succession_keep_every_input_and_frame(cluster, route):
    [player] = cluster.join((5, 5))
    for owner in route:
        cluster.replan([owner, 1, 2, 2, 3, 3])
        while cluster.holders(player.session.avatar) != [owner]:
            player.send(codec.steer(0, 0.1))
            cluster.run(1)
    settle(cluster, player)
    assert player.session.frame.version == 1 + len(route)
    assert sorted(player.frames) == list(range(min(player.frames), max(player.frames) + 1))


def test_an_avatar_that_comes_back_while_its_transfer_is_in_doubt_is_not_doubled(cluster):
    player, friend = cluster.join((5, 5), (12, 5))
    once_at(cluster, "stored", lambda: cluster.cells[1].freeze(1500))
    cluster.replan([2, 1, 2, 2, 3, 3])
    cluster.run_until(lambda: 2 in cluster.holders(player.session.avatar))
    player.send(codec.give(friend.session.avatar))
    cluster.replan([1, 1, 2, 2, 3, 3])
    cluster.run(30)
    settle(cluster, player, friend)
    assert player.session.frame.version == 3
    assert (player.session.own.coins, friend.session.own.coins) == (99, 101)


@pytest.mark.parametrize(("swing", "most"), [(0.6, 0), (2.5, 10)])
def test_wobbling_on_a_border_costs_few_handoffs(cluster, swing, most):
    [player] = cluster.join((19.9, 5))
    for turn in range(10):
        player.send(codec.walk_to(20 + swing * (-1) ** turn, 5, 5))
        cluster.run(10)
    assert most // 2 <= player.session.frame.version - 1 <= most


@pytest.mark.parametrize("late", ["request", "answer"])
def test_a_transfer_that_is_answered_after_its_timeout_leaves_one_owner(cluster, late):
    player, friend = cluster.join((19, 5), (15, 5))
    call, held = cluster.store.call, []

    def hold_the_first_transfer(batch, then):
        if held or not (isinstance(batch, Batch) and any(len(w.targets) for w in batch.writes)):
            return call(batch, then)
        held.append(batch)
        player.send(codec.give(friend.session.avatar))
        cluster.network.after(2500 if late == "request" else 1, call, batch, lambda _: None)
        return cluster.network.after(1000, then, None)

    cluster.store.call = hold_the_first_transfer
    player.send(codec.walk_to(25, 5, 5))
    cluster.run(50)
    settle(cluster, player, friend)
    assert held
    assert (player.session.own.x, player.session.frame.version) == (25, 2)
    assert (player.session.own.coins, friend.session.own.coins) == (99, 101)


def test_no_avatar_is_handed_to_a_server_that_is_not_live(cluster):
    [player] = cluster.join((19, 5))
    cluster.store.command("SREM", keys.LIVE, 2)
    player.send(codec.walk_to(30, 5, 5))
    cluster.run(50)
    assert (player.session.own.x, player.session.frame.version) == (30, 1)


def test_a_frozen_server_that_wakes_is_fenced_and_not_listened_to(cluster):
    [player] = cluster.join((5, 5))
    player.send(codec.walk_to(15, 5, 1))
    cluster.cells[1].freeze(2000)
    cluster.fence(1)
    cluster.run(40)
    assert cluster.cells[1].server.fenced
    assert cluster.holders(player.session.avatar) == [4]
    assert (player.session.frame.version, player.session.durable) == (2, 1)
    assert not player.refusals


def test_a_server_that_restarts_in_mid_move_gets_the_avatar_under_its_new_incarnation(cluster):
    [player] = cluster.join((19, 5))

    def restart():
        cluster.cells[2].alive = False
        cluster.network.after(1, cluster.fence, 2)

    once_at(cluster, "stored", restart)
    player.send(codec.walk_to(25, 5, 5))
    cluster.run(40)
    assert cluster.holders(player.session.avatar) == [4]
    assert player.session.own.x == 25


def test_players_play_on_without_redis_and_it_heals(cluster):
    player, friend = cluster.join((18, 5), (25, 5))
    cluster.store.up = False
    player.send(codec.walk_to(30, 5, 5))
    for _ in range(60):
        player.send(codec.give(friend.session.avatar))
        cluster.run(1)
    cluster.run(10)
    frame = player.session.frame
    assert (player.session.own.x, frame.applied, frame.durable) == (30, 61, 0)
    cluster.store.up = True
    cluster.run(30)
    assert cluster.holders(player.session.avatar) == [2]
    assert (player.session.own.coins, friend.session.own.coins) == (40, 160)


@pytest.mark.parametrize("step", STEPS)
def test_a_player_plays_on_if_redis_stops_at_any_step_of_its_handoff(cluster, step):
    [player] = cluster.join((19, 5))
    once_at(cluster, step, lambda: setattr(cluster.store, "up", False))
    player.send(codec.walk_to(30, 5, 5))
    cluster.run(40)
    assert not cluster.store.up
    assert player.session.own.x == 30
    assert sorted(player.frames) == list(range(min(player.frames), max(player.frames) + 1))


def test_a_late_copy_of_a_handoff_does_not_bring_back_an_avatar_that_has_moved_on(cluster):
    [player] = cluster.join((19, 5))
    target, heard = cluster.cells[2].server, []
    hear = target.on_peer_batch
    target.on_peer_batch = lambda batch: heard.append(batch) or hear(batch)
    player.send(codec.walk_to(45, 5, 5))
    cluster.run(60)
    [handoff] = [batch for batch in heard if batch.handed_over]
    handoff.number += 1000  # as if it were the first copy, and Redis had been quicker
    hear(handoff)
    assert cluster.holders(player.session.avatar) == [3]


def test_servers_write_their_avatars_back_into_an_empty_redis(cluster):
    player, friend = cluster.join((19, 5), (25, 5))
    player.send(codec.give(friend.session.avatar))
    cluster.run(25)
    cluster.empty_redis()
    cluster.run(5)
    player.send(codec.give(friend.session.avatar))
    player.send(codec.walk_to(23, 5, 5))
    cluster.run(25)
    player.connect()
    settle(cluster, player, friend)
    assert cluster.holders(player.session.avatar) == [2]
    assert (player.session.own.coins, friend.session.own.coins) == (98, 102)


def test_the_higher_version_wins_an_empty_redis(cluster):
    [player] = cluster.join((19, 5))
    once_at(cluster, "stored", lambda: cluster.cells[1].freeze(2500))
    player.send(codec.walk_to(25, 5, 5))
    cluster.run_until(lambda: cluster.holders(player.session.avatar) == [1, 2])
    cluster.empty_redis()
    cluster.run(40)
    assert cluster.holders(player.session.avatar) == [2]
    assert not player.refusals


def test_a_gift_needs_a_coin_and_a_receiver_in_view(cluster):
    giver, near, far = cluster.join((18, 5), (30, 5), (34, 5))
    cluster.run(2)
    for avatar in (far.session.avatar, giver.session.avatar, 0, 12345):
        giver.send(codec.give(avatar))
    cluster.run(3)
    assert giver.session.own.coins == 100
    for _ in range(110):
        giver.send(codec.give(near.session.avatar))
    cluster.run(30)
    assert [client.session.own.coins for client in (giver, near, far)] == [0, 200, 100]
    assert not cluster.store.command("KEYS", keys.PREFIX + "mail:*")
