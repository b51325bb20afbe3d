"""`zonemesh up` as a user runs it."""

import re
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import numpy as np
import psutil
import pytest
import redis
import websocket

from tests import whole_views
from tests.waiting import until
from zonemesh.game.walkers_codec import steer
from zonemesh.services.launcher.cluster import LocalCluster
from zonemesh.services.protocol.records import HEAD
from zonemesh.services.runtime.store_client import probe_redis

pytestmark = pytest.mark.slow

WORLD = """[world]
columns = 4
rows = 3
cell_size = 50
view_radius = 30
map = "level.map"
[servers]
capacities = [100, 200]
"""
MAP = "type octile\nheight 3\nwidth 4\nmap\n....\n.@..\n....\n"


def up(*arguments):
    return [sys.executable, "-m", "zonemesh", "up", *map(str, arguments)]


@contextmanager
def running(folder, *arguments):
    """The launcher, and what it printed on getting ready."""
    command = up("--port=0", "--strategy=static", "--death-timeout=30", *arguments)
    with (
        (folder / "errors").open("w") as errors,
        subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as launcher,
    ):
        try:
            told = ""
            while "Ctrl-C" not in told:
                told += (line := launcher.stdout.readline())
                assert line, (folder / "errors").read_text()
            yield launcher, told
        finally:
            launcher.kill()


def alive(processes):
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            living += [process] * (process.status() != psutil.STATUS_ZOMBIE)
    return living


def test_up_restarts_a_dead_server_but_no_drained_one_and_saves_on_sigterm_to_all(tmp_path):
    (tmp_path / "world.toml").write_text(WORLD)
    (tmp_path / "level.map").write_text(MAP)
    with running(tmp_path, "--world=world.toml", "--bots=3") as (launcher, told):
        url, token = re.search(r"(http://127.0.0.1:\d+)/#token=(\w+)", told).groups()
        headers = {"Authorization": f"Bearer {token}"}
        api = httpx.Client(base_url=f"{url}/v1", headers=headers, trust_env=False, timeout=60)
        assert api.get("token").status_code == 204
        assert [owner < 0 for owner in api.get("plan").json()["owners"]].index(True) == 5
        until(lambda: api.get("status").json()["avatars"] == 3)

        children = psutil.Process(launcher.pid).children()
        for child in children:
            listening = [c.laddr.ip for c in child.net_connections() if c.status == "LISTEN"]
            assert set(listening) <= {"127.0.0.1", "::ffff:127.0.0.1"}
        epoch = api.get("status").json()["epoch"]
        next(child for child in children if "--id=cell-1" in child.cmdline()).kill()

        def healed():
            status = api.get("status").json()
            return status["epoch"] > epoch and (status["servers"], status["avatars"]) == (2, 3)

        until(healed)
        cells = {
            c.cmdline()[5]: c
            for c in psutil.Process(launcher.pid).children()
            if "cell" in c.cmdline()
        }
        api.post("servers/cell-0/drain").raise_for_status()
        until(lambda: "drained" in [server["state"] for server in api.get("servers").json()])
        cells["--id=cell-0"].kill()
        until(lambda: "cell-0 was drained and has stopped" in (tmp_path / "errors").read_text())
        until(lambda: api.get("status").json()["servers"] == 1)

        children = psutil.Process(launcher.pid).children(recursive=True)
        player = websocket.create_connection(re.search(r"ws://\S+", told)[0], timeout=60)
        player.send_binary(whole_views.encode_join())
        avatar = whole_views.decode(player.recv()).avatar
        player.send_binary(whole_views.encode_input(1, steer(1, 0)))
        until(lambda: whole_views.decode(player.recv()).applied == 1, interval=0)
        for process in (*children, psutil.Process(launcher.pid)):
            with suppress(psutil.NoSuchProcess):  # A worker ends with its parent.
                process.terminate()
        assert launcher.wait(60) == 0
        until(lambda: not alive(children))
    assert stored_head(tmp_path / ".zonemesh", avatar)["applied"] == 1


def stored_head(data, avatar):
    cluster = LocalCluster(data, capacities=(), balancers=0, gateways=0)
    cluster.start()
    try:
        until(lambda: not probe_redis(cluster.settings))
        with redis.Redis.from_url(
            cluster.settings.redis, password=cluster.settings.secret
        ) as store:
            record = store.hget("zonemesh:avatars", avatar.to_bytes(4, "little"))
        return np.frombuffer(record, HEAD, 1)[0]
    finally:
        cluster.stop()


def test_killed_launcher_leaves_nothing_behind_and_one_folder_takes_one_cluster(tmp_path):
    with running(tmp_path, "--balancer-only") as (launcher, _):
        second = subprocess.run(up("--port=0"), cwd=tmp_path, capture_output=True, text=True)
        assert "a cluster already runs on .zonemesh" in second.stderr
        children = psutil.Process(launcher.pid).children(recursive=True)
        assert len(children) >= 2
        children[-1].suspend()
        launcher.kill()
        until(lambda: not alive(children))


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--port={busy}"], "is in use"),
        (["--port=0", "--balancer-only", "--strategy=anneel"], "did you mean 'anneal'"),
        (["--port=0", "--redis=localhost"], "redis://host:port"),
        (["--port=0", "--autoscale=8:2"], "MIN:MAX"),
        (["--port=0", "--tls-cert", __file__], "needs both"),
    ],
)
def test_busy_port_or_wrong_setting_gets_one_clear_line(tmp_path, arguments, told):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        arguments = [text.replace("{busy}", str(taken.getsockname()[1])) for text in arguments]
        run = subprocess.run(up(*arguments), cwd=tmp_path, capture_output=True, text=True)
    (line,) = run.stderr.splitlines()
    assert run.returncode == 2
    assert told in line
