"""Balancing by measured cost: python benchmarks/cluster/measured_load.py

Four servers with `--capacity auto` run 900 evenly spread monsters (heavy_game.py). In one run, a
corner's monsters cost 20 times the rest. In the other, all work takes one server twice as long.
After each, a neighbour takes both cores for two seconds.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from zonemesh.services.launcher.cluster import LocalCluster

SERVERS, SECONDS, BURST = 4, 30, 2
SPIN = f"import time\nend = time.time() + {BURST}\nwhile time.time() < end: pass"


def run(name: str, corner_cost: float, slowness: float) -> None:
    env = {
        "ZONEMESH_GAME": "heavy_game:WithMonsters",
        "PYTHONPATH": os.pathsep.join(sys.path),
        "CORNER_COST": str(corner_cost),
    }
    with tempfile.TemporaryDirectory() as data:
        cluster = LocalCluster(Path(data), capacities=["auto"] * SERVERS, env=env)
        cluster["cell-0"].env["SLOWNESS"] = str(slowness)
        with cluster:
            time.sleep(SECONDS)
            servers = sorted(cluster.get("servers"), key=lambda server: server["id"])
            loads, busy = (np.array([each[key] for each in servers]) for key in ("load", "busy"))
            print(
                f"{name}, after {SECONDS} s: the busiest is at {loads.max() / loads.mean():.2f} "
                f"times the mean processor time and {busy.max() / busy.mean():.2f} times the mean "
                f"tick time; monsters {[server['avatars'] for server in servers]}"
            )
            time.sleep(SECONDS)
            before = np.array(cluster.get("plan")["owners"])
            for neighbour in [subprocess.Popen([sys.executable, "-c", SPIN]) for _ in range(2)]:
                neighbour.wait()
            time.sleep(SECONDS / 2)
            print(f"  a burst moved {(cluster.get('plan')['owners'] != before).sum()} cells")


if __name__ == "__main__":
    run("A costly corner", corner_cost=20, slowness=1)
    run("One server at half the speed", corner_cost=1, slowness=2)
