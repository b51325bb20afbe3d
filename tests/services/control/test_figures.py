import numpy as np
import pytest

from zonemesh.balancer.model.snapshot import Tracker
from zonemesh.services.control.planning.figures import LiveFigures
from zonemesh.services.protocol.load_reports import LoadReport, total_load
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.world.grid import World

WORLD = World(2, 1)


def figures_after(seconds, loads_at, margin):
    """Servers 1 and 2, of capacity 100, own a cell each."""
    servers = tuple(pb.Server(incarnation=n, capacity=100, soft_borders=True) for n in (1, 2))
    tracker = Tracker(WORLD)
    plan = Plan(1, servers, np.array([0, 1], np.int32), "", margin)
    figures = LiveFigures(plan, tracker.snapshot([]))
    for second in range(1, seconds + 1):
        loads = enumerate(loads_at(second), 1)
        reports = {n: LoadReport.parse(pb.Load(**load), WORLD.cells) for n, load in loads}
        tracker.observe(second, total_load([*reports.values()], WORLD.cells))
        figures.observe(tracker.snapshot([]), reports, None)
    return figures


def in_first_cell(weight, **fields):
    return {"cells": [0], "weights": [weight], "heads": [30], "pairs": 50, **fields}


def test_with_a_margin_the_figures_go_by_real_owners():
    def loads_at(second):
        counts = {"split_pairs": 10, "forced": second, "walked": 2 * second}
        return [in_first_cell(weight, owner_counts=counts) for weight in (90, 60)]

    figures = figures_after(100, loads_at, margin=1)
    sample = figures.sample(0, "any")
    assert figures.loads.tolist() == [90, 60]
    assert (sample.peak, sample.cross, sample.max_utilisation) == pytest.approx((1.2, 0.2, 0.9))
    assert (sample.forced, sample.walked, sample.waste) == pytest.approx((2, 4, 1), rel=1e-3)


def test_server_that_reports_no_owner_counts_is_judged_by_its_cells():
    pairs = {"first": [0], "second": [1], "values": [5]}
    loads = [in_first_cell(90, links=pairs, flows=pairs), {}]
    sample = figures_after(100, lambda _: loads, margin=1).sample(0, "any")
    assert (sample.peak, sample.cross, sample.walked) == pytest.approx((2, 0.1, 10), rel=1e-3)


@pytest.mark.parametrize(("margin", "named"), [(1, []), (0.1, [0]), (0, [0])])
def test_oversized_cell_is_named_only_if_the_margin_cannot_share_it(margin, named):
    figures = figures_after(1, lambda _: map(in_first_cell, (80, 70)), margin)
    assert figures.oversized_cells() == named
