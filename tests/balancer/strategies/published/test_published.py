"""What all the published strategies must do beyond the contract, then kd-tree and METIS."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.balancer.strategies.crowds import crowded, islands, written
from zonemesh.balancer.model.placement import completed
from zonemesh.balancer.strategies.planning import outcome, proposal
from zonemesh.balancer.strategies.registry import strategy_from
from zonemesh.errors import InputError

published = pytest.mark.parametrize(
    "name", ["progrega", "progrega-kh", "progrega-kf", "bfbct", "kdtree", "metis"]
)


@published
@pytest.mark.parametrize("capacity", [30, 500])
def test_a_late_server_gets_cells_and_a_large_one_gets_load(name, capacity):
    strategy, snapshot = strategy_from(name), crowded(3)
    owners = proposal(strategy, snapshot, 0)
    snapshot = replace(snapshot, owners=owners, capacities=np.append(snapshot.capacities, capacity))
    after = replace(snapshot, owners=proposal(strategy, snapshot, 0))
    assert (after.owners == 5).any()
    assert capacity < 100 or after.utilisations[5] > after.utilisations.mean() / 2


@published
@pytest.mark.parametrize("world", [None, islands()], ids=["open", "islands"])
def test_a_plan_made_for_another_crowd_is_brought_near_balance(name, world):
    strategy, before, after = strategy_from(name), [], []
    for seed in range(8):
        snapshot = replace(crowded(seed, world), owners=completed(crowded(seed + 50, world)))
        before.append(snapshot.peak)
        after.append(outcome(snapshot, proposal(strategy, snapshot, 0)).peak)
    assert np.mean(after) < 1.4 < 2 < np.mean(before)


@published
def test_odd_small_worlds_always_get_a_plan_that_uses_every_server_it_can(name):
    random, strategy = np.random.default_rng(0), strategy_from(name)
    for _ in range(60):
        rows, columns, servers = random.integers(1, 7, 3)
        cells = rows * columns
        weights = random.choice([0, 0, 1, 1000], cells)
        owners = random.integers(-1, servers, cells)
        snapshot = written(weights, random.choice([1, 50], servers), owners, rows=rows)
        assert len(set(proposal(strategy, snapshot, 0))) == min(cells, servers)


def test_kdtree_cuts_by_capacity_along_alternating_axes():
    owners = strategy_from("kdtree").propose(written([1] * 16, [1, 1, 3, 3], rows=4), 0)
    assert owners.reshape(4, 4).tolist() == [[0, 2, 2, 2]] * 2 + [[1, 3, 3, 3]] * 2


def test_metis_leaves_regions_with_the_servers_that_hold_them():
    metis, snapshot = strategy_from("metis"), crowded(0, capacities=[100] * 4)
    renamed = (metis.propose(snapshot, 0) + 1) % 4
    assert (metis.propose(replace(snapshot, owners=renamed), 1) == renamed).all()


def test_metis_prints_nothing_when_a_few_cells_hold_the_weight():
    script = (
        "from zonemesh.balancer.strategies.published.metis import Metis\n"
        "from tests.balancer.strategies.crowds import written\n"
        "print('before')\n"
        "Metis().propose(written([1e6, 1e6] + [0] * 98, [1] * 16, rows=10), 0)\n"
        "print('after')"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "before\nafter\n"


def test_metis_names_the_extra_when_pymetis_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymetis", None)
    with pytest.raises(InputError, match=r"\[metis\]"):
        strategy_from("metis")
