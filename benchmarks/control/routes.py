"""Every REST route's time on a balancer that stand-in servers report to, while it plans.

python -m benchmarks.control.routes [small|medium|large]
"""

import http.client
import json
import multiprocessing
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.control import stand_ins
from benchmarks.control.usage import cpu_seconds, megabytes
from zonemesh.balancer.offline.cases import Case, scenario_case
from zonemesh.balancer.strategies.learned.policy_file import SHIPPED
from zonemesh.services.launcher.cluster import LocalCluster
from zonemesh.world.files import setup_toml

SECONDS = 20
READS = "status servers plan load history figures world strategies strategy policies targets"


class Caller:
    def __init__(self, cluster: LocalCluster) -> None:
        self._connection = http.client.HTTPConnection(cluster.url.removeprefix("http://"))
        self._headers = {"Authorization": f"Bearer {cluster.token}"}

    def milliseconds(self, method: str, path: str, body: bytes | None = None) -> float:
        began = time.perf_counter()
        self._connection.request(method, path, body, self._headers)
        answer = self._connection.getresponse()
        content = answer.read()
        assert answer.status < 300, (path, content)
        return (time.perf_counter() - began) * 1000


def keeping_up(cluster: LocalCluster) -> None:
    balancer, began = cluster["balancer-0"], time.time()
    before = cpu_seconds(balancer, with_workers=False)
    time.sleep(SECONDS)
    share = (cpu_seconds(balancer, with_workers=False) - before) / SECONDS
    counted, status = len(cluster.get(f"figures?since={began}")), cluster.get("status")
    plans = [record["seconds"] for record in cluster.get("history") if record["time"] > began]
    print(f"{status['servers']} servers, {status['avatars']} avatars, {status['strategy']}")
    print(f"balancer: {share:.1%} of a core besides planning, {megabytes(balancer):.0f} MB in all")
    print(f"{counted} of {SECONDS} seconds' reports counted; plans took {np.round(plans, 3)} s")


def reads_while_planning(cluster: LocalCluster) -> None:
    """Dry runs back to back keep a plan in the making all the time."""
    done, caller, planner = threading.Event(), Caller(cluster), Caller(cluster)
    times: dict[str, list[float]] = {f"/v1/{name}": [] for name in READS.split()}
    chance = np.random.default_rng(0)

    def plan_again_and_again() -> None:
        while not done.is_set():
            planner.milliseconds("POST", "/v1/rebalance?dry_run=true")

    caller.milliseconds("GET", "/v1/strategies")
    planning = threading.Thread(target=plan_again_and_again)
    planning.start()
    began = time.monotonic()
    while time.monotonic() - began < SECONDS:
        for path, taken in times.items():
            taken.append(caller.milliseconds("GET", path))
            time.sleep(chance.uniform(0, 0.01))
    done.set()
    planning.join()
    times["all reads"] = [one for taken in times.values() for one in taken]
    for path, taken in times.items():
        median, worst = np.percentile(taken, [50, 99])
        print(f"{path:<18}{median:7.1f} ms median {worst:7.1f} ms p99 of {len(taken)}")


def other_routes(cluster: LocalCluster, case: Case) -> None:
    crowd = {"capacities": case.setup.capacities, "positions": next(case.frames()).xy.tolist()}
    calls = [
        ("GET", "/metrics", None),
        ("GET", "/v1/positions", None),
        ("PUT", "/v1/strategy", b'{"name": "anneal"}'),
        ("PUT", "/v1/policies/mine", (SHIPPED / "ppo.json").read_bytes()),
        ("POST", "/v1/rebalance", None),
        ("POST", "/v1/servers/cell-1/drain", None),
        ("DELETE", "/v1/servers/cell-1/drain", None),
        ("POST", "/v1/plans", json.dumps(crowd).encode()),
    ]
    caller = Caller(cluster)
    rounds = [[caller.milliseconds(*call) for call in calls] for _ in range(5)]
    for (method, path, _), median in zip(calls, np.median(rounds, axis=0), strict=True):
        print(f"{method + ' ' + path:<34}{median:7.1f} ms median of 5")


def main(size: str = "small") -> None:
    case = scenario_case("armies", size, seed=41, seconds=10)
    scripts = stand_ins.scripts_of(case)
    with tempfile.TemporaryDirectory() as folder:
        world = Path(folder, "world.toml")
        world.write_text(setup_toml(case.setup))
        with LocalCluster(Path(folder), world, capacities=(), gateways=0) as cluster:
            arguments = cluster.settings, case.setup.capacities, scripts
            fleet = multiprocessing.get_context("spawn").Process(
                None, stand_ins.run, args=arguments
            )
            fleet.start()
            try:
                while not cluster.get("status")["avatars"]:
                    time.sleep(0.5)
                Caller(cluster).milliseconds("POST", "/v1/rebalance", b'{"afresh": true}')
                keeping_up(cluster)
                reads_while_planning(cluster)
                other_routes(cluster, case)
                print(f"{cluster.get('status')['servers']} servers are still live")
            finally:
                fleet.kill()
                fleet.join()


if __name__ == "__main__":
    main(*sys.argv[1:])
