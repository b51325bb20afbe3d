import json
import math
import re
import runpy
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from tests.crowd import roaming
from tests.programs import require
from tests.waiting import until
from zonemesh.loadgen.api import Api
from zonemesh.services.launcher.ports import free_port

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "deploy/prometheus"
DASHBOARDS = {
    path.stem: json.loads(path.read_text("utf-8"))
    for path in (ROOT / "deploy/grafana/dashboards").glob("*.json")
}
ALERTS = {
    rule["alert"]: rule
    for group in yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"]
    for rule in group["rules"]
}


@pytest.mark.parametrize(
    "arguments",
    [
        "test rules alerts.test.yml",
        "check config prometheus.yml",
        "check config prometheus.compose.yml",
    ],
)
def test_promtool_passes(arguments):
    command = [require("promtool"), *arguments.split()]
    ran = subprocess.run(command, cwd=PROMETHEUS, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def test_every_alert_is_tested_and_has_advice():
    tests = (PROMETHEUS / "alerts.test.yml").read_text("utf-8")
    assert set(re.findall(r"Zonemesh[A-Z]\w+", tests)) == set(ALERTS)
    assert all(rule["annotations"]["description"] for rule in ALERTS.values())


def test_the_dashboards_are_what_their_script_writes():
    assert runpy.run_path(ROOT / "deploy/grafana/make_dashboards.py")["DASHBOARDS"] == DASHBOARDS


@pytest.mark.timeout(600)
def test_every_panel_and_alert_finds_its_data_on_a_live_cluster(start_cluster, tmp_path):
    require("prometheus")
    cluster = start_cluster(strategy="progrega", balancers=2)
    api = Api(cluster.url, cluster.token, timeout=200)
    with Prometheus(cluster, tmp_path) as prometheus:
        # A rate needs a sample from before the joins, and a swap one from before the swap.
        until(lambda: prometheus.values("count(zonemesh_process)") == [5])
        with roaming(cluster.gateway_urls, 30):
            api.call("PUT", "strategy", {"name": "static"})
            api.call("POST", "rebalance", {})
            for query in panel_queries():
                until(lambda query=query: prometheus.values(query))
            until(lambda: prometheus.values("zonemesh_avatars") == [30])
            until(lambda: prometheus.values("sum(zonemesh_owned_avatars)") == [30])

        expressions = " ".join(rule["expr"] for rule in ALERTS.values())
        for name in set(re.findall(r"zonemesh_\w+", expressions)):
            until(lambda name=name: prometheus.values(name))
        until(lambda: prometheus.values('sum(up{job="zonemesh", role="balancer"})') == [2])
        until(lambda: prometheus.values("count(zonemesh_peak)") == [1])

        [swaps] = DASHBOARDS["balancing"]["annotations"]["list"]
        marks = prometheus.series(f"last_over_time(({swaps['expr']})[5m:1s])")
        assert "static" in {mark["metric"]["strategy"] for mark in marks}
        until(lambda: not prometheus.series(swaps["expr"]))


def panel_queries():
    panels = (panel for dashboard in DASHBOARDS.values() for panel in dashboard["panels"])
    return [target["expr"] for panel in panels for target in panel["targets"]]


class Prometheus:
    """The shipped configuration, pointed at this cluster's port and made to scrape faster."""

    def __init__(self, cluster, folder):
        config = (PROMETHEUS / "prometheus.yml").read_text()
        config = config.replace("http://127.0.0.1:8000", cluster.url).replace(": 5s", ": 1s")
        config = config.replace("alerts.yml", str(PROMETHEUS / "alerts.yml"))
        (folder / "prometheus.yml").write_text(config)
        address = f"127.0.0.1:{free_port('127.0.0.1')}"
        self._client = httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=30)
        command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=samples"]
        self._process = subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=folder)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._client.close()
        self._process.kill()
        self._process.wait()

    def series(self, query):
        query = query.replace("$__rate_interval", "5m").replace("$__interval", "2s")
        try:
            answer = self._client.get("/api/v1/query", params={"query": query})
        except httpx.ConnectError:
            return []
        return (
            [] if answer.status_code == 503 else answer.raise_for_status().json()["data"]["result"]
        )

    def values(self, query):
        """NaN counts as no data, as it does on a panel."""
        values = (float(series["value"][1]) for series in self.series(query))
        return [value for value in values if math.isfinite(value)]
