import os
from contextlib import ExitStack

import pytest
import redis

from tests.programs import require
from tests.waiting import until
from zonemesh.services.launcher.cluster import LocalCluster

_SLOW_FIXTURES = {"start_cluster", "cluster", "browser"}
"""A test that uses one of these is `slow`, and `make test-fast` leaves it out."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the slow tests, and has the balancer's tests run beside the others.

    So only one cluster runs at a time: two would starve each other on two cores.
    """
    for item in items:
        is_offline = item.nodeid.startswith("tests/balancer/")
        item.add_marker(pytest.mark.xdist_group("balancer" if is_offline else "cluster"))
        if _SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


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


@pytest.fixture
def system_redis(tmp_path_factory, monkeypatch):
    """Puts the system's own Redis on PATH for one test.

    Redis is one program that goes by several names. Debian's `redis-tools` installs it without
    the name `redis-server`, so all other tests run as on a machine that has none.
    """
    folder = tmp_path_factory.mktemp("bin")
    (folder / "redis-server").symlink_to(require("redis-check-rdb"))
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def _emptied(client):
    try:
        return client.flushall()
    except redis.ConnectionError:
        return False
