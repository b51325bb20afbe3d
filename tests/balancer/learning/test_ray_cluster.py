"""Training on a Ray cluster of two hosts, on a private network with no way out."""

import os
import sys
import tempfile
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from tests.balancer.learning.test_training import TRAIN, write_trace
from tests.connections import LOOPBACKS, dialled, watching_connections
from tests.deploy.hosts import private_network
from tests.waiting import until
from zonemesh.balancer.strategies.learned.policy_file import load_policy

pytestmark = pytest.mark.slow

# Ray finds its own address by way of a public DNS server's. With this setting, its processes do
# not. Its command line then refuses a second node, so that is told its address instead.
NO_LOOK_UP = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
RAY = """
import sys
from ray._private import ray_constants, services
from ray.scripts import scripts
ray_constants.ENABLE_RAY_CLUSTER = True
services.node_ip_address_from_perspective = lambda address=None: sys.argv[-1].partition("=")[2]
scripts.main()
"""
START = [sys.executable, "-c", RAY, "start", "--block", "--object-store-memory=80000000"]
HIDING = ["sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"']
WITHOUT_DNS = ["sh", "-c", 'mount --bind nsswitch.conf /etc/nsswitch.conf && exec "$@"', "sh"]


def test_env_runners_on_another_host_need_none_of_the_users_files(tmp_path):
    mine = tmp_path / "mine"
    mine.mkdir()
    (tmp_path / "nsswitch.conf").write_text("hosts: files\n")
    write_trace(mine / "walk.csv")
    with tempfile.TemporaryDirectory(dir="/tmp") as home, private_network(tmp_path) as hosts:
        # Without this file, Ray asks the clouds' metadata services where it runs.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = {k: v for k, v in os.environ.items() if not k.startswith("RAY_")}
        environment |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "disabled"}
        environment |= {"HOME": home, "XDG_CACHE_HOME": str(user_cache_path())}
        head, _ = hosts.add("head"), hosts.add("worker")

        def start_node(host, command, *options):
            address = f"--node-ip-address={hosts.addresses[host]}"
            watched = [*watching_connections(f"{host}.calls"), *command, *options, address]
            node = hosts.start(host, [*WITHOUT_DNS, *watched], environment | NO_LOOK_UP)
            log = tmp_path / f"{host}.log"
            until(lambda: "Ray runtime started" in log.read_text() or node.poll(), timeout=200)
            assert node.poll() is None

        # The head offers no core, so the env runner can only run on the worker.
        options = "--head", "--num-cpus=0", "--include-dashboard=false", f"--temp-dir={home}"
        start_node("head", START, *options)
        start_node("worker", [*HIDING, mine, *START], "--num-cpus=1", f"--address={head}:6379")
        options = f"--steps 300 --start-from shipped --env-runners 1 --ray-address {head}:6379"
        train = [*TRAIN, mine / "walk.csv", "--out", mine / "out", *options.split()]
        command = [*WITHOUT_DNS, *watching_connections("train.calls"), *train]
        assert hosts.start("head", command, environment).wait(400) == 0
    our_own = {*hosts.addresses.values(), *LOOPBACKS}
    for name in ("head", "worker", "train"):
        assert head in dialled(tmp_path / f"{name}.calls") <= our_own
    trained = load_policy(mine / "out" / "policy.json", "ppo")
    assert (trained.layers[0][0] != load_policy("", "ppo").layers[0][0]).any()
