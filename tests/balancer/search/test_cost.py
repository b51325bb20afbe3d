import numpy as np
import pytest

from tests.balancer.worlds import random_crowd, random_owners, random_world
from zonemesh.balancer.model.load import Meter
from zonemesh.balancer.model.placement import mended
from zonemesh.balancer.model.snapshot import Tracker
from zonemesh.balancer.search.annealing import anneal
from zonemesh.balancer.search.cost import best_levels, cells_of, cost_of, tally
from zonemesh.balancer.search.cost_model import cost_model_of
from zonemesh.balancer.search.forecast import forecast_of
from zonemesh.balancer.search.local_search import improve, seed_search
from zonemesh.balancer.search.parameters import CostParameters


def problem(seed):
    random = np.random.default_rng(seed)
    world = random_world(random)
    xy, meter, tracker = random_crowd(random, world), Meter(world), Tracker(world)
    for time in range(3):
        moved = xy + random.normal(0, 9, xy.shape)
        tracker.observe(time, meter.load(time, np.arange(len(xy)), moved))
    snapshot = tracker.snapshot([1, 2, 2, 4], random_owners(random, world, 4))
    seed_search(seed)
    model = cost_model_of(
        forecast_of(snapshot), snapshot.capacities, snapshot.owners, CostParameters()
    )
    return model, mended(snapshot), np.ones(4, bool), np.zeros((4, 3))


@pytest.mark.parametrize("seed", range(10))
def test_the_tally_is_the_plain_sum(seed):
    model, owners, everyone, loads = problem(seed)
    ends = np.repeat(np.arange(len(owners)), np.diff(model.starts))
    cut = (owners[ends] != owners[model.others]) & (owners[ends] >= 0)
    expected = model.cuts[cut, 0].sum() / 2 + model.moves[owners != model.homes].sum()

    assert tally(model, owners, cells_of(owners, everyone), everyone, loads) == pytest.approx(
        expected
    )
    for server in range(4):
        crossing = model.cuts[cut & (owners[ends] == server), 1].sum()
        own = model.weights[owners == server].sum(axis=0)
        assert loads[server] == pytest.approx(own + np.array([0, 0, crossing]))


@pytest.mark.parametrize("seed", range(10))
def test_annealing_keeps_the_loads_up_to_date(seed):
    model, owners, everyone, loads = problem(seed)
    cells, afresh = cells_of(owners, everyone), np.zeros_like(loads)
    tally(model, owners, cells, everyone, loads)
    anneal(model, owners, loads, best_levels(model, loads), cells, everyone, 3.0, 20)
    tally(model, owners, cells, everyone, afresh)
    assert loads == pytest.approx(afresh, abs=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_searching_never_raises_the_cost(seed):
    model, owners, *_ = problem(seed)
    before = cost_of(model, owners)
    improve(model, owners, 5000)
    assert cost_of(model, owners) <= before + 1e-6
