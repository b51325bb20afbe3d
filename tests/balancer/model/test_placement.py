import numpy as np
import pytest

from tests.balancer.worlds import random_crowd, random_owners, random_world
from zonemesh.balancer.model.load import measure
from zonemesh.balancer.model.placement import completed, mended
from zonemesh.balancer.model.scores import fragments
from zonemesh.balancer.model.snapshot import snapshot_of
from zonemesh.balancer.strategies.planning import checked, outcome
from zonemesh.world.grid import World


@pytest.mark.parametrize("seed", range(150))
def test_any_start_becomes_a_whole_plan_that_uses_every_server(seed):
    random = np.random.default_rng(seed)
    world = random_world(random)
    capacities = random.choice([1.0, 2, 8], random.integers(1, 10))
    owners = random_owners(random, world, max(1, len(capacities) - 2)) if seed % 2 else None
    snapshot = snapshot_of(world, measure(world, random_crowd(random, world)), capacities, owners)

    plan = checked(snapshot, mended(snapshot))

    assert fragments(world, plan) == (0, 0)
    assert len(set(plan[world.open])) == min(len(capacities), world.open.sum())


def test_an_empty_world_is_divided_by_capacity():
    world = World()
    plan = completed(snapshot_of(world, measure(world, np.empty((0, 2))), [1, 2, 6]))
    assert np.bincount(plan).tolist() == pytest.approx([25, 50, 150], abs=1)


def test_only_a_lost_servers_cells_move_and_they_keep_the_balance():
    world = World()
    load = measure(world, np.random.default_rng(0).random((2000, 2)) * world.size)
    before = completed(snapshot_of(world, load, [1] * 4))
    orphaned = np.where(before == 3, -1, before).astype(np.int32)
    snapshot = snapshot_of(world, load, [1] * 3, orphaned)
    after = completed(snapshot)
    assert (after == before)[before != 3].all()
    assert outcome(snapshot, after).peak < 1.2
