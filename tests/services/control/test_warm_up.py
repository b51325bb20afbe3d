from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from numba.core import event

from tests.services.control.simulated_fleet import WORLD, SimulatedFleet
from zonemesh.services.control.planning.figures import LiveFigures
from zonemesh.services.control.planning.warm_up import warm_up
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

pytestmark = pytest.mark.slow

PAIRS = {"first": [0, 7], "second": [1, 1], "values": [2, 3]}
LOAD = {"cells": [0], "weights": [9], "heads": [3], "pairs": 5, "links": PAIRS, "flows": PAIRS}


def kernels_loaded_while_leading():
    warm_up(WORLD)
    outlook = {"soon": LOAD, "later_cells": [1], "later_heads": [3]}
    with event.install_recorder("numba:compiler_lock") as loaded:
        sim = SimulatedFleet("a", "b", "c")
        sim.run(3)
        sim.reporting.remove("a")
        for _ in range(30):
            sim.run(1)
            status = pb.Status(epoch=sim.leader.plan.epoch, load={**LOAD, "outlook": outlook})
            sim.members["b"].on_status(status, WORLD.cells, sim.now)
        LiveFigures(sim.leader.plan, sim.leader.snapshot).oversized_cells()
    return len(loaded.buffer), sim.live


def test_nothing_is_left_to_compile_when_a_death_must_be_met():
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        assert fresh.submit(kernels_loaded_while_leading).result() == (0, {"b", "c"})
