import ast
import random

import pytest

import zonemesh
from tests.game.rpg_example import FOLDER, rpg, rpg_bots, with_monsters_at
from zonemesh import World
from zonemesh.client import Refused
from zonemesh.testing import Cluster

Empty = with_monsters_at()
BORDER = 400


def test_it_has_under_300_lines_and_uses_only_public_names():
    source = (FOLDER / "rpg.py").read_text()
    [imported] = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom)]
    assert imported.module == "zonemesh"
    assert {alias.name for alias in imported.names} <= set(zonemesh.__all__)
    assert len(source.splitlines()) < 300


def test_a_duel_across_a_border():
    with Cluster(Empty, servers=2) as cluster:
        ann = cluster.join(at=(cluster.border - 5, 100))
        bob = cluster.join(at=(cluster.border + 5, 100))
        assert cluster.server_of(ann) != cluster.server_of(bob)
        ann.send(action=rpg.SHOOT, aim=(1, 0))
        cluster.tick_until(lambda: ann.heard("hurt") and bob.heard("hurt"))
        assert bob.me.health == 80
        assert bob.heard("hurt") == [{"damage": 20, "attacker": ann.me.id}]
        cluster.hand_off(bob)
        cluster.kill(cluster.server_of(bob))
        assert (ann.me.health, bob.me.health) == (100, 80)


def test_a_monster_chases_over_a_border_bites_dies_and_respawns():
    with Cluster(with_monsters_at((BORDER + 8, 100))) as cluster:
        hero = cluster.join(at=(BORDER - 10, 100))
        [monster] = hero.sees("monster")
        cluster.tick_until(lambda: hero.me.health < 100)
        assert cluster.server_of(monster) == cluster.server_of(hero)
        for _ in range(2):
            hero.send(action=rpg.SHOOT, aim=(1, 0))
            cluster.wait(0.5)
        [loot] = hero.sees("loot")
        assert not hero.sees("monster")
        hero.send(action=rpg.GRAB)
        cluster.tick_until(lambda: hero.heard("got"))
        assert hero.me.coins == 20 + loot.coins > 20
        [reborn] = cluster.tick_until(lambda: hero.sees("monster"))
        assert reborn.health == 40 and reborn.x > BORDER


def test_of_two_who_grab_one_item_one_wins_and_the_other_is_told():
    with Cluster(with_monsters_at((BORDER, 100))) as cluster:
        heroes = [cluster.join(at=(BORDER + side, 100)) for side in (-2, 2)]
        for hero, aim in zip(heroes, (1, -1), strict=True):
            hero.send(action=rpg.SHOOT, aim=(aim, 0))
        [loot] = cluster.tick_until(lambda: heroes[0].sees("loot"))
        cluster.tick(2)
        for hero in heroes:
            hero.send(action=rpg.GRAB)
        cluster.wait(0.5)
        outcomes = {(h.me.coins, len(h.heard("got")), len(h.heard("too_late"))) for h in heroes}
        assert outcomes == {(20 + loot.coins, 1, 0), (20, 0, 1)}


def test_a_gem_is_sold_once_and_the_later_buyer_is_refunded():
    with Cluster(Empty) as cluster:
        seller, *buyers = (cluster.join(at=(BORDER + x, 100)) for x in (-5, 5, 6))
        seller.send(action=rpg.SELL, number=7)
        cluster.tick(3)
        for buyer in buyers:
            buyer.send(action=rpg.BUY, target=seller.me.id, number=7)
        cluster.tick(3)
        assert (seller.me.coins, seller.me.gems) == (27, 0)
        assert sorted((buyer.me.coins, buyer.me.gems) for buyer in buyers) == [(13, 2), (20, 1)]
        [sale] = [record for record in cluster.outbox() if record["topic"] == "sale"]
        assert (sale["entity"], sale["fields"]["price"]) == (seller.me.id, 7)


def test_words_reach_those_in_view_and_a_guilds_reach_its_members_anywhere():
    with Cluster(Empty) as cluster:
        speaker, near, far = (cluster.join(at=(x, 100)) for x in (BORDER - 5, BORDER + 5, 700))
        for member in (speaker, far):
            member.send(action=rpg.JOIN_GUILD, number=7)
        for action, text in ((rpg.SAY, "héllo"), (rpg.SAY_TO_GUILD, "psst")):
            cluster.wait(0.5)
            speaker.send(action=action, text=text)
        cluster.wait(0.5)
        heard = [[said["text"] for said in p.heard("said")] for p in (speaker, near, far)]
        assert heard == [["héllo", "psst"], ["héllo"], ["psst"]]


def test_no_byte_of_a_sneaking_hero_reaches_a_stranger():
    with Cluster(Empty) as cluster:
        thief = cluster.join(at=(BORDER - 5, 100), login="Garrett:shadows")
        thief.send(action=rpg.SNEAK, number=1)
        thief.send(action=rpg.JOIN_GUILD, number=7)
        cluster.tick(2)
        stranger, friend = (cluster.join(at=(BORDER + 5, 100)) for _ in range(2))
        friend.send(action=rpg.JOIN_GUILD, number=7)
        thief.send(action=rpg.SAY, text="taffer")
        cluster.wait(0.5)
        assert friend.entities[thief.me.id].fields == {"name": "Garrett", "health": 100, "price": 0}
        for trace in (b"Garrett", b"taffer", thief.me.id.to_bytes(4, "little")):
            assert trace not in stranger.received


def test_a_login_gives_the_same_hero_and_a_bad_one_is_told_why():
    with Cluster(Empty) as cluster:
        first = cluster.join(login="ann:secret")
        second, other = cluster.join(login="ann:secret"), cluster.join(login="ann:guess")
        assert first.me.id == second.me.id != other.me.id
        assert (second.me.name, first.connected) == ("ann", False)
        with pytest.raises(Refused, match="name:passphrase"):
            cluster.join(login="ann")


@pytest.mark.slow
def test_handoffs_and_deaths_double_and_lose_nothing():
    rng, world = random.Random(0), World(columns=3, rows=2, cell_size=20)
    monsters = [(rng.uniform(0, 60), rng.uniform(0, 40)) for _ in range(20)]
    with Cluster(with_monsters_at(*monsters), servers=3, world=world) as cluster:
        players = [cluster.join(at=place) for place in monsters[:8]]
        for tick in range(1, 301):
            for player in players:
                if fields := rpg_bots.bot(player, rng):
                    player.send(**fields)
            cluster.tick()
            if tick % 50 == 0:
                cluster.hand_off(rng.choice(players))
            elif tick % 25 == 0:
                cluster.kill(rng.randrange(3))
            saved = cluster.saved()
            assert rpg_bots.audit(saved) is None
        assert saved["monster"]["minted_coins"].sum() > 20
        assert any(record["topic"] == "sale" for record in cluster.outbox())
        saved["avatar"]["gems"][0] += 1
        assert "gems were made" in rpg_bots.audit(saved)
