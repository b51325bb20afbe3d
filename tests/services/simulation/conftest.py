from functools import partial

import pytest

from tests.services.simulation.cluster import Cluster
from tests.services.simulation.network import scratch_redis


@pytest.fixture(scope="package")
def connection():
    with scratch_redis() as connection:
        yield connection


@pytest.fixture
def make_cluster(connection):
    return partial(Cluster, connection)


@pytest.fixture
def cluster(make_cluster):
    """Servers 1, 2 and 3 own x from 0, 20 and 40."""
    return make_cluster()
