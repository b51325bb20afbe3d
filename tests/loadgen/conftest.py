import pytest

from tests.waiting import until
from zonemesh.loadgen.api import Api, Unavailable
from zonemesh.services.launcher.cluster import LocalCluster

WORLD = """
[world]
columns = 4
rows = 4
cell_size = 30
view_radius = 30

[servers]
capacities = [2000, 2000]
"""


@pytest.fixture(scope="package")
def _shared_cluster(tmp_path_factory):
    data = tmp_path_factory.mktemp("cluster")
    (data / "world.toml").write_text(WORLD)
    patient = {"ZONEMESH_DEATH_TIMEOUT": "10", "ZONEMESH_GRACE": "5"}
    with LocalCluster(data, data / "world.toml", gateways=2, env=patient) as cluster:
        yield cluster


@pytest.fixture
def cluster(_shared_cluster, api):
    """Two cell servers and two gateways, all running, with nobody in the world."""
    for child in _shared_cluster.children.values():
        child.thaw()
        child.start()
    _shared_cluster.wait_ready()
    until(lambda: _shared_cluster.get("status")["avatars"] == 0)
    # The status can be a second old, and a short test may have come and gone since.
    until(lambda: _is_empty(api))
    return _shared_cluster


@pytest.fixture
def api(_shared_cluster):
    return Api(_shared_cluster.url, _shared_cluster.token, timeout=60)


def _is_empty(api):
    try:
        return not len(api.positions()[0])
    except Unavailable:
        return False
