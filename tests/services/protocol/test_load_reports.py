import numpy as np
import pytest

from zonemesh.balancer.model.load import Meter
from zonemesh.errors import InputError
from zonemesh.services.protocol.load_reports import LoadReport, load_message, total_load
from zonemesh.services.protocol.plans import world_from_message, world_message
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.world.grid import World

WORLD = World(5, 4)


def load_after_a_step(ids, before, after, own=None):
    meter = Meter(WORLD)
    meter.load(0.0, ids, before, own)
    return meter.load(1.0, ids, after, own)


def assert_same(got, wanted):
    assert got.pairs == pytest.approx(wanted.pairs)
    np.testing.assert_allclose([got.weights, got.heads], [wanted.weights, wanted.heads])
    for table in ("links", "flows"):
        for part in ("first", "second", "values"):
            columns = (getattr(getattr(load, table), part) for load in (got, wanted))
            np.testing.assert_allclose(*columns, rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_servers_reports_add_up_to_what_the_simulator_measures(seed):
    rng = np.random.default_rng(seed)
    before = rng.random((300, 2)) * WORLD.size
    after, owner = before + rng.uniform(-4, 4, before.shape), rng.integers(3, size=300)
    reports = []
    for server in range(3):
        ids = np.argsort(owner != server, kind="stable")
        load = load_after_a_step(ids, before[ids], after[ids], int((owner == server).sum()))
        sent = pb.Load.FromString(load_message(load).SerializeToString())
        reports.append(LoadReport.parse(sent, WORLD.cells))
    got, wanted = total_load(reports, WORLD.cells), load_after_a_step(np.arange(300), before, after)
    assert_same(got, wanted)
    assert_same(got.outlook.soon, wanted.outlook.soon)
    np.testing.assert_array_equal(got.outlook.later_heads, wanted.outlook.later_heads)


@pytest.mark.parametrize(
    "fields",
    [
        {"cells": [20], "weights": [1], "heads": [1]},
        {"cells": [1, 2], "weights": [1], "heads": [1, 1]},
        {"cells": [1], "weights": [float("nan")], "heads": [1]},
        {"cells": [1], "weights": [1], "heads": [-1]},
        {"pairs": float("inf")},
        {"links": {"first": [0], "second": [2**32 - 1], "values": [1]}},
        {"outlook": {"later_cells": [1]}},
    ],
)
def test_nonsense_report_is_refused(fields):
    with pytest.raises(InputError, match="a load"):
        LoadReport.parse(pb.Load(**fields), WORLD.cells)


def test_world_with_a_map_reaches_members_unchanged():
    ground = np.random.default_rng(0).random((7, 13)) < 0.5
    world = world_from_message(world_message(World(5, 4, 2.5, 9.0, (-3.0, 8.0), ground)))
    assert (world.columns, world.rows, world.cell_size, world.origin) == (5, 4, 2.5, (-3, 8))
    np.testing.assert_array_equal(world.ground, ground)


def test_outlook_in_costs_keeps_each_cells_cost_per_weight():
    soon = {"cells": [1, 7], "weights": [4, 2], "heads": [2, 1]}
    now = {"cells": [0, 1], "weights": [3, 1], "heads": [2, 1], "measured": {"costs": [4, 20]}}
    report = LoadReport.parse(pb.Load(**now, outlook={"soon": soon}), WORLD.cells).in_costs
    assert (report.weights.tolist(), report.soon.weights.tolist()) == ([4, 20], [80, 12])
