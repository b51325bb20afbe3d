"""Patches on real processes."""

import signal

import pytest

from tests.test_release_1 import AVATARS, reopened
from tests.waiting import until
from zonemesh.client import BlockingClient
from zonemesh.game import walkers_codec as codec

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

PATCHES = """
import numpy as np
from zonemesh import Walkers


class WithMana(Walkers):
    state = np.dtype([("mana", "u2"), *Walkers.state.descr])
    own = ("coins", "digest", "mana")
    defaults = {"mana": 50}


class Generous(Walkers):
    def receive(self, states, gifts):
        states["coins"] += 10 * gifts
"""


def test_the_releases_saves_and_gift_open_in_a_game_with_one_more_field(tmp_path):
    (tmp_path / "patches.py").write_text(PATCHES)
    with reopened("cluster", tmp_path, "--game=patches:WithMana") as api:
        gateways = until(lambda: api.get("world").json()["gateways"])
        for avatar in AVATARS:
            coins = avatar["coins"] + avatar["waiting_gift"]
            with BlockingClient(gateways, token=bytes.fromhex(avatar["token"])) as player:
                player.until(lambda: player.me.coins >= coins, 60)  # noqa: B023
                assert player.me.fields == {"coins": coins, "digest": avatar["digest"], "mana": 50}
                assert [player.me.x, player.me.y] == avatar["position"]


def test_new_rules_roll_through_a_running_cluster(start_cluster, tmp_path, monkeypatch):
    (tmp_path / "patches.py").write_text(PATCHES)
    monkeypatch.chdir(tmp_path)
    cluster = start_cluster(strategy="static", env={"ZONEMESH_DEATH_TIMEOUT": "30"})
    ann, bob = (BlockingClient(cluster.gateway_urls, spawn=(x, 375)) for x in (370, 380))
    with ann, bob:
        for cell in cluster.of_kind("cell"):
            cell.signal(signal.SIGTERM)
            cell.wait(60)
            cell.env["ZONEMESH_GAME"] = "patches:Generous"
            cell.start()
            until(lambda: cluster.get("status")["servers"] == 2)
        ann.until(lambda: bob.me.id in ann.entities, 60)
        ann.send_bytes(codec.give(bob.me.id))
        bob.until(lambda: bob.me.coins > 100, 60)
        assert bob.me.coins == 110
