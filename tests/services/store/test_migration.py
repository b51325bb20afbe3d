import asyncio

import numpy as np
import pytest

from zonemesh import Game, InputError, Kind, Message, World, migrates, on
from zonemesh.game.rulebook import Rulebook
from zonemesh.services.store import migration
from zonemesh.services.store.migration import open_game
from zonemesh.services.store.schema import Schema
from zonemesh.testing import Cluster

XY = [("x", "f4"), ("y", "f4")]
Letter = Message("letter", coins="u2")


class Chest(Kind):
    state = np.dtype([*XY, ("gold", "u2")])


class Before(Game):
    state = np.dtype([*XY, ("hp", "u1"), ("coins", "u4")])
    input = np.dtype([("to", "u4")])
    defaults = {"hp": 7, "coins": 5}
    kinds = {"chest": Chest}

    def spawn(self, wishes):
        return self.new_states(wishes)

    def characters(self):
        return self.new_states(np.full((2500, 2), np.nan), coins=np.arange(2500))

    def apply(self, states, inputs, scene):
        scene.send(Letter, [0], inputs["to"], coins=300)
        scene.give([0], inputs["to"], 4000)
        scene.create("chest", gold=9)

    def receive(self, states, gifts):
        states["coins"] += gifts

    @on(Letter)
    def read(self, states, letters, scene):
        states["coins"] += letters["coins"]


class Coffer(Kind):
    state = np.dtype([("locked", "?"), *XY, ("gold", "u8")])
    defaults = {"locked": True}


class Tree(Kind):
    state = np.dtype(XY)


NewLetter = Message("letter", postage="u1", amount="u4", defaults={"postage": 20})


class After(Before):
    state = np.dtype([("coins", "u8"), ("mana", "f4"), *XY, ("health", "u2"), ("new", "u1")])
    defaults = {"mana": 50}
    kinds = {"tree": Tree, "chest": Coffer}

    @migrates("hp")
    def convert_hp(self, old, new):
        new["health"] = 10 * old["hp"]

    @migrates("coins", of=NewLetter)
    def rename_coins(self, old, new):
        new["amount"] = old["coins"]

    @on(NewLetter)
    @on(Message("a first one"))
    def read(self, states, letters, scene):
        states["coins"] += letters["amount"] + letters["postage"]


@pytest.fixture
def stopped():
    """A cluster of `Before` with a chest, and a letter and a gift that wait for `away`."""
    with Cluster(Before, world=World(view_radius=1)) as cluster:
        cluster.away, sender = cluster.join(), cluster.join()
        cluster.away.leave()
        cluster.tick(3)
        sender.send(to=cluster.away.me.id)
        cluster.tick(3)
        cluster.restart()
        cluster._redis.command("DEL", migration.IN_USE)
        yield cluster


def dump(cluster):
    command = cluster._redis.command
    return {key: command("DUMP", key) for key in command("KEYS", "*")}


def opened(cluster, game, **options):
    return open_game(cluster._redis.client, Rulebook(game(cluster.world)), **options)


def assert_converted(cluster):
    cluster.restart(After)
    saved = cluster.saved()
    assert saved["avatar"]["coins"].tolist() == [*range(2500), 5, 5]
    assert set(saved["avatar"][["health", "mana", "new"]].tolist()) == {(70, 50, 0)}
    assert saved["chest"][["locked", "gold"]].tolist() == [(True, 9)]
    back = cluster.join(token=cluster.away.session.token)
    cluster.tick(3)
    assert cluster.state_of(back)["coins"] == 5 + 300 + 20 + 4000
    assert not cluster._redis.command("KEYS", "*converted*")


def test_saves_and_waiting_messages_open_in_a_patched_game(stopped):
    assert_converted(stopped)


def test_processes_that_start_together_convert_once(stopped):
    async def start_three():
        await asyncio.gather(*(opened(stopped, After) for _ in range(3)))

    stopped._redis.run(start_three())
    assert_converted(stopped)


def failing(self, old, new):
    raise KeyError("oops")


@pytest.mark.parametrize(
    ("members", "complaint"),
    [
        ({"state": np.dtype([*XY, ("coins", "u4")]), "defaults": {}}, "avatar: hp is dropped"),
        ({"state": np.dtype([*XY, ("hp", "u1"), ("coins", "u2")])}, "from uint32 to uint16"),
        ({"gift": np.dtype("u2")}, "each stored gift"),
        ({"kinds": {"box": Chest}}, "the kind 'chest' are stored"),
        ({"read": on(Message("note"))(lambda *_: None)}, "the type 'letter' are waiting"),
        ({"gift": np.dtype("u2"), "fix": migrates("gift", of="gift")(failing)}, "KeyError"),
        (
            {"kinds": {"tree": Tree, "chest": type("Placed", (Chest,), {"characters": failing})}},
            "must stay number 1",
        ),
    ],
)
def test_a_patch_that_would_lose_data_is_refused_and_changes_nothing(stopped, members, complaint):
    before = dump(stopped)
    with pytest.raises(InputError, match=complaint):
        stopped._redis.run(opened(stopped, type("Lossy", (Before,), members)))
    assert dump(stopped) == before


def test_a_migration_cut_short_at_any_step_loses_nothing(stopped, monkeypatch):
    before, step, cuts = dump(stopped), migration._Migration._step, 0

    class Died(BaseException):
        pass

    async def dying_step(self, name, *arguments):
        if (steps_left := next(countdown)) <= 0 or (name == "commit" and steps_left):
            died_before.append(name)
            raise Died
        await step(self, name, *arguments)

    async def migrate_until_dead():
        with pytest.raises(Died):
            await opened(stopped, After)

    with monkeypatch.context() as patch:
        patch.setattr(migration._Migration, "_step", dying_step)
        died_before = []
        while "commit" not in died_before:
            cuts += 1
            countdown = iter(range(cuts, -9, -1))
            stopped._redis.run(migrate_until_dead())
            assert dump(stopped).items() >= before.items()
            stopped._redis.command("DEL", migration.LOCK)  # as its expiry would
    assert cuts > 4
    assert_converted(stopped)


def test_a_migration_whose_copies_redis_has_lost_begins_again(stopped, monkeypatch):
    step, losses = migration._Migration._step, ["zonemesh:converted:zonemesh:avatars"]

    async def lossy_step(self, name, *arguments):
        await step(self, name, *arguments)
        if name == "copy" and losses:
            await self._redis.delete(losses.pop())

    monkeypatch.setattr(migration._Migration, "_step", lossy_step)
    stopped._redis.run(opened(stopped, After))
    assert_converted(stopped)


def test_new_types_cannot_join_a_running_cluster(stopped):
    stopped.restart()
    before = dump(stopped)
    with pytest.raises(InputError, match="Stop all cell servers"):
        stopped._redis.run(opened(stopped, After, longest_wait=0))
    assert dump(stopped) == before


def test_a_process_of_the_old_game_cannot_write_after_the_migration(stopped):
    stopped._redis.run(opened(stopped, After))
    before = stopped._redis.command("HGETALL", "zonemesh:avatars")
    with pytest.raises(AssertionError, match="still not so"):
        stopped.join()
    assert stopped._redis.command("HGETALL", "zonemesh:avatars") == before


@pytest.mark.parametrize("gift", ["<u4", ("<f4", (2,)), [("hit", "<i2"), ("by", "S3")]])
@pytest.mark.parametrize("align", [False, True])
def test_the_schema_that_format_1_wrote_is_read(gift, align):
    state, gift = np.dtype([("a", "u1"), *XY, ("bag", [("item", "u2")], 2)], align), np.dtype(gift)
    schema = Schema.parse(f"state {state}, gift {gift}")
    assert schema == ((("avatar", state),), (("gift", gift),)) == Schema.parse(schema.text())
