import threading

import numpy as np
import pytest

from zonemesh.balancer.offline.cases import trace_case
from zonemesh.balancer.offline.traces.writer import TraceWriter
from zonemesh.errors import InputError
from zonemesh.loadgen.api import Api, Unavailable, operators_token
from zonemesh.loadgen.recording import record, world_files
from zonemesh.services.launcher.ports import free_port
from zonemesh.services.runtime.settings import LOOPBACK
from zonemesh.world.files import read_setup
from zonemesh.world.grid import Setup, World


def test_the_world_beside_a_trace_reads_back_with_its_map(tmp_path):
    ground = np.random.default_rng(0).random((12, 20)) < 0.9
    setup = Setup(World(4, 3, 25.0, 40.0, (-5.0, 7.0), ground), (100.0, 250.0))
    files = world_files(setup, tmp_path / "día.2.csv.gz")
    for path, text in files.items():
        path.write_text(text)
    read = read_setup(tmp_path / "día.2.toml")
    assert (read.world.ground == ground).all()
    assert (read.world.origin, read.world.size, read.capacities) == ((-5, 7), (100, 75), (100, 250))


def test_a_frame_that_the_cluster_cannot_give_is_missed_and_recording_goes_on(tmp_path):
    stop, answers = threading.Event(), [1.0, None, 3.0]

    class Flaky:
        def positions(self):
            x = answers.pop(0)
            if not answers:
                stop.set()
            if x is None:
                raise Unavailable("no leader")
            return np.array([2**40]), np.array([[x, 0.0]])

    with TraceWriter(tmp_path / "t.csv") as writer:
        *_, progress = record(Flaky(), writer, 0.1, None, stop)
    assert progress.rows == 2 and progress.missed >= 1
    frames = trace_case(tmp_path / "t.csv", step=0.05, gap=0.1).frames()
    assert {x for frame in frames for x in frame.xy[:, 0]} == {1, 3}


def test_no_cluster_and_no_token_are_each_named(tmp_path):
    with pytest.raises(InputError, match="no cluster answers at"):
        Api(f"{LOOPBACK}:{free_port(LOOPBACK)}").layout()
    with pytest.raises(InputError, match="holds no token"):
        operators_token(tmp_path)
