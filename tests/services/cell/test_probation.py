"""A step that crashes or hangs real servers."""

import asyncio
import os

from tests.crowd import roaming, until_all_play_on
from tests.waiting import until
from zonemesh.services.store.operations import list_set_aside

DEADLY_GAME = """
import ctypes, os
from zonemesh import Walkers

class Deadly(Walkers):
    def step(self, states, scene):
        super().step(states, scene)
        for name in os.listdir(os.environ["POISON"]):
            how, avatar = name.split("-")
            if int(avatar) in scene.ids:
                ctypes.string_at(0) if how == "crashes" else ctypes.PyDLL(None).sleep(1000)
"""


def test_a_crash_and_a_hang_each_cost_at_most_one_server(start_cluster, tmp_path):
    (tmp_path / "deadly.py").write_text(DEADLY_GAME)
    (poison := tmp_path / "poison").mkdir()
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    env = {"ZONEMESH_GAME": "deadly:Deadly", "PYTHONPATH": path, "POISON": str(poison)}
    cluster = start_cluster(capacities=(1000,) * 3, strategy="static", env=env)

    async def set_aside():
        async with cluster.settings.connect_redis() as redis:
            return dict((await list_set_aside(redis))[0])

    with roaming(cluster.gateway_urls, 8) as players:
        healthy = list(players)
        for how, servers in (("crashes", 2), ("hangs", 1)):
            avatar = healthy.pop().session.avatar
            (poison / f"{how}-{avatar}").touch()
            assert how in until(lambda avatar=avatar: asyncio.run(set_aside()).get(avatar))
            until_all_play_on(healthy)
            # The second costs none if it is still on probation after the first death.
            assert servers <= cluster.get("status")["servers"] < 3
        assert len(asyncio.run(set_aside())) == 2
