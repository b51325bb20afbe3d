from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from tests.balancer.worlds import random_crowd, random_owners, random_world
from zonemesh.balancer.model.load import Frame, loads_of, measure
from zonemesh.balancer.model.scores import fragments, utilisations
from zonemesh.balancer.model.snapshot import Tracker, snapshot_of
from zonemesh.balancer.offline.cases import scenario_case
from zonemesh.balancer.offline.simulator import Simulation, Timing, planner_for
from zonemesh.balancer.strategies.anneal import Anneal
from zonemesh.balancer.strategies.learned.ppo import Ppo
from zonemesh.balancer.strategies.planning import outcome, proposal
from zonemesh.balancer.strategies.registry import strategy_from
from zonemesh.world.grid import DEFAULT_SETUP

pytestmark = pytest.mark.slow

both = pytest.mark.parametrize("strategy", [Anneal(), Ppo()], ids=["anneal", "ppo"])


def waste(strategy, case):
    planner = planner_for(strategy)
    return Simulation(case.setup, planner, case.timing).run(case.loads()).waste


def changes(strategy, positions_at, seconds):
    """The times at which the plan changes."""
    frames = (Frame(t, np.arange(len(xy := positions_at(t))), xy) for t in range(seconds))
    simulation = Simulation(DEFAULT_SETUP, planner_for(strategy), Timing())
    moments = list(simulation.moments(loads_of(DEFAULT_SETUP.world, frames, 1, 5)))
    pairs = pairwise(moments)
    return [after.time for before, after in pairs if (before.owners != after.owners).any()]


@pytest.mark.parametrize("name", ["anneal:effort=0.2", "genetic:effort=0.2", "ppo:effort=0.2"])
def test_no_start_leaves_a_fragment_or_an_empty_server(name):
    for seed in range(150):
        random = np.random.default_rng(seed)
        world = random_world(random)
        capacities = random.choice([1.0, 2, 8], random.integers(2, 9))
        owners = random_owners(random, world, len(capacities)) if seed % 2 else None
        load = measure(world, random_crowd(random, world))
        plan = proposal(strategy_from(name), snapshot_of(world, load, capacities, owners), seed)
        assert fragments(world, plan) == (0, 0), seed
        assert len(set(plan[world.open])) == min(len(capacities), world.open.sum()), seed


@both
def test_it_wastes_less_than_the_published_planners(strategy):
    case = scenario_case("armies", seed=50, seconds=120)
    published = [waste(strategy_from(name), case) for name in ("progrega", "kdtree")]
    assert 1.2 * waste(strategy, case) < min(published)


@both
@pytest.mark.parametrize("seed", range(4))
def test_a_still_crowd_gets_no_moves_once_settled(strategy, seed):
    xy = random_crowd(np.random.default_rng(seed), DEFAULT_SETUP.world)
    assert max(changes(strategy, lambda time: xy, 120), default=0) <= 20


@both
def test_with_hard_borders_a_crowd_milling_in_one_cell_gets_no_moves(strategy):
    random, strategy = np.random.default_rng(0), replace(strategy, margin=0)
    assert changes(strategy, lambda time: random.uniform(351, 399, (300, 2)), 60) == []


@both
@pytest.mark.parametrize("scenario", ["roam", "towns"])
@pytest.mark.parametrize("like", [2, 7])
def test_a_new_server_takes_its_share_in_three_plans_and_is_emptied_in_one(
    strategy, scenario, like
):
    case = scenario_case(scenario, seed=51, seconds=45)
    tracker, owners, fleet = Tracker(case.setup.world), None, case.setup.capacities
    for time, load in enumerate(case.loads()):
        tracker.observe(time, load)
        if time % 5 == 0:
            snapshot = tracker.snapshot(fleet if time < 35 else (*fleet, fleet[like]), owners)
            owners = proposal(strategy, snapshot, time)
    used = utilisations(load.weights, owners, snapshot.capacities)
    assert used[-1] > 0.7 * load.weights.sum() / snapshot.capacities.sum()

    orphaned = np.where(owners == len(fleet), -1, owners).astype(np.int32)
    left = replace(snapshot, capacities=np.array(fleet), owners=orphaned)
    # From seed to seed, either strategy's peak here lies between about 1.1 and 1.3.
    assert outcome(left, proposal(strategy, left, 0)).peak < 1.35
