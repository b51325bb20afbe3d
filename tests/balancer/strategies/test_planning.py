from dataclasses import replace

import numpy as np
import pytest

from zonemesh.balancer.model.load import measure
from zonemesh.balancer.model.snapshot import snapshot_of
from zonemesh.balancer.strategies.planning import (
    BadProposalError,
    checked,
    oversized_cells,
    reason_to_plan,
)
from zonemesh.world.grid import World

WORLD = World(3, 1, ground=np.array([[True, True, False]]))
LOAD = measure(WORLD, np.array([[10.0, 10], [10, 12], [90, 10]]))
SNAPSHOT = snapshot_of(WORLD, LOAD, [3, 3], np.array([0, 1, -1], np.int32))


@pytest.mark.parametrize(
    "nonsense", [None, "abc", [0, 1], [0, 2, -1], [0, -1, -1], [0, 1, 1], [0.0, 1.0, -1.0]]
)
def test_nonsense_is_no_plan(nonsense):
    with pytest.raises(BadProposalError):
        checked(SNAPSHOT, nonsense)


def test_a_plan_is_due_above_the_tolerance_or_when_cells_have_no_owner():
    assert reason_to_plan(SNAPSHOT, 1.7) is None
    assert "peak 1.60" in reason_to_plan(SNAPSHOT, 1.5)
    assert "unowned" in reason_to_plan(replace(SNAPSHOT, owners=np.array([0, -1, -1])), 9)


def test_a_cell_heavier_than_any_server_is_named():
    assert oversized_cells(SNAPSHOT) == [0]


@pytest.mark.parametrize(
    ("margin", "servers", "oversized"), [(0, 8, [4]), (0.2, 8, [4]), (1, 8, []), (1, 12, [4])]
)
def test_a_cell_is_oversized_only_if_the_margin_cannot_share_it(margin, servers, oversized):
    world = World(3, 3)
    snapshot = snapshot_of(world, measure(world, np.full((10, 2), 75.0)), [10] * servers)
    assert oversized_cells(snapshot, margin) == oversized
