"""Locust itself, run as users run it, and `zonemesh record` on what its players do."""

import csv
import json
import os
import signal
import subprocess
import sys
import urllib.request
from contextlib import ExitStack

import numpy as np
import pytest

from tests.waiting import until
from zonemesh.balancer.offline.scenarios.crowds import ROAM
from zonemesh.loadgen.launch import LOCUSTFILE, locust_command
from zonemesh.services.launcher.ports import free_port
from zonemesh.services.runtime.settings import LOOPBACK

LOCUST = [sys.executable, "-m", "locust"]
REPLAY = [*LOCUST, "-f", LOCUSTFILE.with_name("replay.py"), "--headless", "--only-summary"]
RECORD = [sys.executable, "-m", "zonemesh", "record"]


@pytest.fixture
def start(cluster, tmp_path):
    """Starts a command in an empty folder. Only the data folder tells it where the cluster is."""
    with ExitStack() as stack:

        def start(*command):
            process = subprocess.Popen(
                command,
                cwd=tmp_path,
                env=os.environ | {"ZONEMESH_DATA": str(cluster.data)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def web_stats(port):
    with urllib.request.urlopen(f"http://{LOOPBACK}:{port}/stats/requests") as answer:
        return {row["name"]: row for row in json.load(answer)["stats"]}


def test_the_web_ui_shows_joins_and_inputs_and_a_drop_is_a_failure(cluster, api, start):
    port = free_port(LOOPBACK)
    locust = start(*locust_command(cluster.url, 6, port))
    until(lambda: web_stats(port).get("input", {}).get("num_requests", 0) >= 6)
    until(lambda: web_stats(port)["join"]["num_requests"] == 6)
    assert web_stats(port)["Aggregated"]["num_failures"] == 0
    avatars = set(api.positions()[0].tolist())
    cluster["gateway-0"].kill()
    until(lambda: web_stats(port)["join"]["num_requests"] >= 9)
    assert web_stats(port)["Aggregated"]["num_failures"] >= 3
    assert set(api.positions()[0].tolist()) <= avatars
    locust.send_signal(signal.SIGTERM)
    locust.communicate()


def test_distributed_workers_find_the_cluster_and_play_one_crowd(cluster, api, start):
    port = str(free_port(LOOPBACK))
    start(*LOCUST, "-f", LOCUSTFILE, "--worker", "--master-port", port, "--processes", "2")
    master = start(
        *(*LOCUST, "-f", LOCUSTFILE, "--master", "--expect-workers", "2", "--headless"),
        *("--master-bind-host", LOOPBACK, "--master-bind-port", port, "--only-summary"),
        *("-u", "4", "-r", "4", "--scenario", "roam", "--seed", "3"),
    )
    crowd = ROAM.crowd(cluster.setup.world, servers=2, seed=3)
    ids = np.arange(4, dtype=np.int32)
    waypoints = np.array([crowd.waypoints(ids, ids * 0 + turn, ids * 0.0) for turn in range(1, 20)])
    legs = np.stack([[crowd.starts(ids), *waypoints[:-1]], waypoints])

    def each_is_on_the_way_of_the_simulators_avatar():
        detours = [
            np.linalg.norm(legs - xy, axis=-1).sum(0) - np.linalg.norm(legs[1] - legs[0], axis=-1)
            for xy in api.positions()[1]
        ]
        return sorted(int(way.min(0).argmin()) for way in detours if way.min() < 1e-3) == [*ids]

    until(each_is_on_the_way_of_the_simulators_avatar)
    master.send_signal(signal.SIGTERM)
    said = master.communicate()[0]
    assert master.returncode == 0, said


def test_a_replayed_trace_is_recorded_as_it_went(cluster, api, start, tmp_path):
    rows = [f"{t},walker,{10 + 5 * t},20" for t in range(5)] + ["2,guard,90,90", "3,guard,90,90"]
    (tmp_path / "in.csv").write_text("\n".join(["time,id,x,y", *rows]))
    recorder = start(*RECORD, "out.csv", "--step=0.1")
    until((tmp_path / "out.toml").exists)
    replay = start(*REPLAY, "--trace=in.csv", "--gap=1")
    said = replay.communicate()[0]
    assert replay.returncode == 0, said
    recorder.send_signal(signal.SIGINT)
    assert "zonemesh simulate out.csv --world out.toml" in recorder.communicate()[0]
    paths = {}
    with (tmp_path / "out.csv").open() as recorded:
        for row in csv.DictReader(recorded):
            paths.setdefault(row["id"], []).append((float(row["x"]), float(row["y"])))
    walker, *guard = sorted(paths.values())
    assert {y for _, y in walker} == {20} and walker == sorted(walker)
    assert 10 <= walker[0][0] <= walker[-1][0] <= 30
    assert all(set(path) == {(90, 90)} for path in guard)


def test_a_missing_trace_ends_a_replay_with_one_line(start):
    replay = start(*REPLAY, "--trace=nowhere.csv")
    said = replay.communicate()[0]
    assert replay.returncode == 2 and "nowhere.csv" in said and "Traceback" not in said


def test_record_replaces_no_file_unless_forced(start, tmp_path):
    (tmp_path / "mine.csv").write_text("precious")
    assert "mine.csv exists" in start(*RECORD, "mine.csv", "--seconds=0").communicate()[0]
    assert (tmp_path / "mine.csv").read_text() == "precious"


def test_a_users_function_plays_the_bots_and_a_wrong_field_ends_the_run(start, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def bot(view, random):\n"
        "    return {'action': 1, 'x': random.random()} if view.frame.applied < 2 else {'jump': 1}"
    )
    options = "--headless", "--only-summary", "-u1", "--bot=mine:bot", "--input-interval=0.1"
    locust = start(*LOCUST, "-f", LOCUSTFILE, *options)
    said = locust.communicate()[0]
    assert locust.returncode and "there is no field 'jump'" in said
