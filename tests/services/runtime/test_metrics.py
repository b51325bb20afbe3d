import subprocess

import pytest
from prometheus_client import generate_latest

from tests.programs import require
from zonemesh.services.runtime.metrics import (
    BalancerMetrics,
    CellMetrics,
    GatewayMetrics,
    ServerFigures,
)


def leader(*servers):
    metrics = BalancerMetrics()
    metrics.show_world(True)
    metrics.set_strategy("static")
    metrics.set_servers(ServerFigures(name, "active", 400, 0.5, 20, 9, 0) for name in servers)
    return metrics


def labels(metrics, name):
    samples = (sample for family in metrics.registry.collect() for sample in family.samples)
    return [sample.labels for sample in samples if sample.name == name]


def test_the_world_can_be_left_out_again():
    metrics = leader("a")
    assert labels(metrics, "zonemesh_peak") == [{}]
    metrics.show_world(False)
    assert labels(metrics, "zonemesh_peak") == labels(metrics, "zonemesh_server_cells") == []
    assert labels(metrics, "zonemesh_leader") == [{}]


def test_a_server_that_left_and_a_strategy_that_was_swapped_lose_their_series():
    metrics = leader("a", "b")
    metrics.set_servers([ServerFigures("b", "draining", 400, 0, 0, 0, 0)])
    metrics.set_strategy("ppo")
    assert labels(metrics, "zonemesh_server_utilisation") == [{"server": "b"}]
    assert labels(metrics, "zonemesh_server_state") == [{"server": "b", "state": "draining"}]
    assert labels(metrics, "zonemesh_strategy") == [{"strategy": "ppo"}]


@pytest.mark.parametrize("make", [lambda: leader("a"), lambda: CellMetrics("a"), GatewayMetrics])
def test_names_follow_the_conventions_of_prometheus(make):
    command = [require("promtool"), "check", "metrics"]
    checked = subprocess.run(command, input=generate_latest(make().registry), capture_output=True)
    assert checked.returncode == 0, checked.stderr
