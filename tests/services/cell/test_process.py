import re
import signal
import subprocess
import sys
from itertools import pairwise
from urllib.request import urlopen

import pytest
import websocket

from tests import whole_views
from tests.waiting import until
from zonemesh.services.launcher.cluster import LocalCluster

pytestmark = pytest.mark.slow

SLOW_GAME = """
import os, time
from zonemesh import Walkers

class Slow(Walkers):
    def step(self, states, scene):
        if scene.driven.any() and os.path.exists(os.environ["ZONEMESH_DATA"] + "/slow"):
            time.sleep(2.5)
        super().step(states, scene)
"""


def total(cluster, counter):
    pages = (
        urlopen(f"http://127.0.0.1:{cell.ports['metrics_port']}/metrics").read().decode()
        for cell in cluster.of_kind("cell")
    )
    return sum(
        float(re.search(rf"^zonemesh_{counter}_total\S* (.*)", page, re.M)[1]) for page in pages
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slow")
    (folder / "slow_game.py").write_text(SLOW_GAME)
    env = {"ZONEMESH_GAME": "slow_game:Slow", "PYTHONPATH": str(folder)}
    with LocalCluster(folder, capacities=(1000, 1000), strategy="static", env=env) as cluster:
        yield cluster


def test_an_overloaded_server_is_slow_and_not_taken_for_dead(cluster):
    player = websocket.create_connection(cluster.gateway_urls[0], timeout=60)
    player.send_binary(whole_views.encode_join())
    player.recv()
    frames, fenced = [whole_views.decode(player.recv())], total(cluster, "fenced")
    (cluster.data / "slow").touch()
    while sum(b.tick - a.tick >= 25 for a, b in pairwise(frames)) < 2:
        frames.append(whole_views.decode(player.recv()))
    (cluster.data / "slow").unlink()
    for _ in range(5):
        player.recv()
    assert total(cluster, "tick_overruns") >= 2
    assert total(cluster, "fenced") == fenced


def test_sigterm_ends_even_the_last_server(cluster):
    for cell in cluster.of_kind("cell"):
        until(
            lambda: (
                cluster.get("status")["servers"] == sum(c.running for c in cluster.of_kind("cell"))
            )
        )
        cell.signal(signal.SIGTERM)
        until(lambda cell=cell: not cell.running)
    assert "stopping without a drain" in cell.log.read_text()


def test_capacity_prints_a_flag_that_fits_the_players_it_names():
    command = [sys.executable, "-m", "zonemesh", "capacity", "--share", "0.05", "--in-view", "9"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    players = int(re.search(r"about ([\d,]+) players", said)[1].replace(",", ""))
    capacity = int(re.search(r"zonemesh cell --capacity (\d+)", said)[1])
    assert capacity / players == pytest.approx(10, rel=0.2)
