import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.programs import require
from tests.waiting import until

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]


def test_node_servers_register_are_balanced_and_drain(start_balancer, tmp_path):
    folder = tmp_path / "game"
    shutil.copytree(ROOT / "examples/node_server", folder)
    shutil.copy(ROOT / "proto/zonemesh/v1/balancer.proto", folder)
    install = [require("npm"), "install", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run([*install, "--prefer-offline"], cwd=folder, check=True)
    live = start_balancer(strategy="kdtree")
    api, cluster = live.api, live.cluster
    for name, capacity in (("small", 5000), ("large", 10000)):
        command = [require("node"), str(folder / "server.js"), name, str(capacity)]
        cluster.add(name, "cell", command, env={"ZONEMESH_SECRET": cluster.settings.secret})

    def balanced():
        status = api.get("status").json()
        return (status["servers"], status["avatars"]) == (2, 600) and status["peak"] < 1.2

    until(balanced, 200)
    until(lambda: len(api.get("positions").content) == 600 * 16)
    cluster["small"].signal(signal.SIGTERM)
    assert cluster["small"].wait(60) == 0
    assert cluster["small"].last_words() == "drained"
    until(lambda: [server["avatars"] for server in api.get("servers").json()] == [600])
