import re
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from urllib.request import urlopen

import grpc
import pytest
import websocket

from services import player_protocol as protocol
from services import rpc
from services.stubs.mesh_pb2 import PlayerBatch
from services.stubs.mesh_pb2_grpc import MeshStub
from tests.waiting import until

SLOW_GAME = """
import os, time
from zonemesh import Walkers

class Slow(Walkers):
    def step(self, states, scene):
        if scene.driven.any() and os.path.exists("slow"):
            time.sleep(2.5)
        super().step(states, scene)
"""


def test_an_overloaded_server_is_slow_and_not_dead_and_its_streams_are_guarded(
    start_cluster, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "slow_game.py").write_text(SLOW_GAME)
    cluster = start_cluster(
        capacities=[1000], strategy="static", env={"ZONEMESH_GAME": "slow_game:Slow"}
    )
    player = websocket.create_connection(cluster.gateway_urls[0], timeout=60)
    player.send_binary(protocol.encode_join())
    player.recv()
    frames = [protocol.decode(player.recv())]
    (tmp_path / "slow").touch()
    while sum(b.tick - a.tick >= 25 for a, b in pairwise(frames)) < 2:
        frames.append(protocol.decode(player.recv()))
    (tmp_path / "slow").unlink()
    frames += [protocol.decode(player.recv()) for _ in range(3)]
    assert {frame.version for frame in frames} == {frames[0].version}
    metrics = f"http://127.0.0.1:{cluster['cell-0'].ports['metrics_port']}/metrics"
    assert (
        float(
            re.search(
                r"^zonemesh_tick_overruns_total\S* (.*)", urlopen(metrics).read().decode(), re.M
            )[1]
        )
        >= 2
    )

    address = f"127.0.0.1:{cluster['cell-0'].ports['port']}"
    for secret, code in {
        "wrong": "UNAUTHENTICATED",
        cluster.settings.secret: "FAILED_PRECONDITION",
    }.items():
        settings = replace(cluster.settings, secret=secret)
        with (
            rpc.channel(settings, address, grpc) as channel,
            pytest.raises(grpc.RpcError) as refusal,
        ):
            greeting = iter([PlayerBatch(gateway=1, game="another")])
            next(MeshStub(channel).Play(greeting, metadata=rpc.metadata(settings)))
        assert refusal.value.code().name == code

    cluster["cell-0"].signal(signal.SIGTERM)
    until(lambda: not cluster["cell-0"].running)
    assert "stopping without a drain" in cluster["cell-0"].log.read_text()


def test_capacity_prints_a_flag_that_fits_the_players_it_names():
    command = [sys.executable, "-m", "zonemesh", "capacity", "--share", "0.05", "--in-view", "9"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    players = int(re.search(r"about ([\d,]+) players", said)[1].replace(",", ""))
    capacity = int(re.search(r"zonemesh cell --capacity (\d+)", said)[1])
    assert capacity / players == pytest.approx(10, rel=0.2)
