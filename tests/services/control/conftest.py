import os
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.services.control import unruly
from tests.services.control.stand_ins import Crowd, api_of
from zonemesh.services.launcher.cluster import LocalCluster

ENV = {
    "ZONEMESH_EVERY": "1",
    "ZONEMESH_DEATH_TIMEOUT": "60",
    "ZONEMESH_STRATEGIES": unruly.NAME,
    "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[3]), *sys.path]),
}


@contextmanager
def balancer_alone(data, world=None, env=None, strategy="static", **options):
    """Redis and balancers, with a crowd to which stand-in servers can be added."""
    options = {"capacities": (), "gateways": 0, "env": ENV | (env or {}), **options}
    with LocalCluster(data, world, strategy=strategy, **options) as cluster:
        crowd = Crowd(cluster.settings)
        try:
            with api_of(cluster) as api:
                yield SimpleNamespace(cluster=cluster, crowd=crowd, api=api)
        finally:
            crowd.close()


@pytest.fixture
def start_balancer(tmp_path):
    with ExitStack() as running:
        yield lambda **options: running.enter_context(balancer_alone(tmp_path / "data", **options))
