import sys

import pytest

from tests.waiting import until
from zonemesh.services.launcher import cluster as launcher
from zonemesh.services.launcher.autoscaler import Autoscaler

pytestmark = pytest.mark.slow


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    """A started cluster of two cell servers, in whose place programs sleep."""
    sleep = [sys.executable, "-Sc", "import time; time.sleep(600)"]
    monkeypatch.setattr(launcher, "service_command", lambda *flags: [*sleep, *flags])
    cluster = launcher.LocalCluster(tmp_path, capacities=(1, 2), balancers=0, gateways=0)
    cluster.start()
    yield cluster
    cluster.stop()


def running(cluster):
    return [cell.name for cell in cluster.of_kind("cell") if cell.running]


def test_starting_servers_count_and_the_limits_hold(fleet):
    autoscaler = Autoscaler(fleet, 3, 4, capacity=9)
    autoscaler.resize(1, "cell-0", joined=2)
    assert running(fleet) == ["cell-0", "cell-1", "cell-2"]
    for _ in range(2):
        autoscaler.resize(50, None, joined=2)
    assert len(running(fleet)) == 4
    assert "--capacity=9" in fleet["cell-3"].command


def test_the_spare_server_is_stopped_only_once_all_have_joined_and_its_name_is_reused(fleet):
    autoscaler = Autoscaler(fleet, 1, 4, capacity=9)
    autoscaler.resize(1, "cell-0", joined=1)
    assert fleet["cell-0"].restart
    autoscaler.resize(1, "cell-0", joined=2)
    until(lambda: running(fleet) == ["cell-1"])
    autoscaler.resize(2, None, joined=1)
    assert running(fleet) == ["cell-1", "cell-0"]
