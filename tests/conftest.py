import os
from contextlib import ExitStack

import pytest
import redis

from services.launcher.cluster import LocalCluster
from tests.waiting import until


@pytest.fixture(autouse=True, scope="session")
def _no_settings_from_outside():
    """A developer's own ZONEMESH_* variables must not point tests at their cluster."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("ZONEMESH_")]:
            if name != "ZONEMESH_DATA_SETS":
                patch.delenv(name)
        yield


@pytest.fixture
def start_cluster(tmp_path):
    """Starts a ready LocalCluster with the given arguments, and stops it after the test."""
    with ExitStack() as running:

        def start(world=None, *, data=tmp_path / "data", capacities=(1000, 2000), **options):
            cluster = LocalCluster(data, world, capacities=capacities, **options)
            return running.enter_context(cluster)

        yield start


@pytest.fixture(scope="session")
def _redis_alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("redis")
    cluster = LocalCluster(folder, capacities=(), balancers=0, gateways=0)
    cluster.start()
    yield cluster.settings
    cluster.stop()


@pytest.fixture
def redis_settings(_redis_alone):
    """Settings that lead to a real, empty Redis."""
    with redis.Redis.from_url(_redis_alone.redis, password=_redis_alone.secret) as client:
        until(lambda: _emptied(client))
    return _redis_alone


def _emptied(client):
    try:
        return client.flushall()
    except redis.ConnectionError:
        return False
