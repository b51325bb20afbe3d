"""What is particular to `ppo`. test_searching.py holds it to all that `anneal` promises."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from tests.balancer.worlds import random_crowd, random_owners, random_world
from zonemesh.arrays import NOBODY
from zonemesh.balancer.model.load import Meter
from zonemesh.balancer.model.placement import mended
from zonemesh.balancer.model.scores import fragments
from zonemesh.balancer.model.snapshot import Tracker
from zonemesh.balancer.offline.cases import scenario_case
from zonemesh.balancer.search.forecast import forecast_of
from zonemesh.balancer.strategies.anneal import Anneal
from zonemesh.balancer.strategies.learned.ppo import Ppo
from zonemesh.balancer.strategies.learned.ppo_actions import VIEW
from zonemesh.balancer.strategies.learned.ppo_features import LIMIT, features_of
from zonemesh.balancer.strategies.planning import outcome, proposal
from zonemesh.balancer.strategies.published.progrega import Progrega


def watched(name, seed, size="small", frames=11):
    case = scenario_case(name, size, seed, seconds=frames)
    tracker = Tracker(case.setup.world)
    for time, load in enumerate(islice(case.loads(), frames)):
        tracker.observe(time, load)
    return tracker.snapshot(case.setup.capacities)


def random_snapshots(count):
    for seed in range(count):
        random = np.random.default_rng(seed)
        world = random_world(random)
        xy, meter, tracker = random_crowd(random, world), Meter(world), Tracker(world)
        for time in range(random.integers(1, 4)):
            xy = xy + random.normal(0, random.choice([0, 5, 200]), xy.shape)
            tracker.observe(time, meter.load(time, np.arange(len(xy)), xy))
        capacities = random.choice([1.0, 2, 1000], random.integers(2, 7))
        owners = random_owners(random, world, len(capacities))
        if len(xy):
            yield tracker.snapshot(capacities, owners, *random.choice([0.001, 0.1, 5, 900], 2))


def always(action):
    """`ppo` with a policy that takes one action, whatever it sees."""
    layer = np.zeros((VIEW.width, VIEW.actions), np.float32), action.astype(np.float32)
    return Ppo.serving(replace(Ppo().network, layers=(layer,)))


def test_a_policy_that_changes_no_parameter_replans_as_anneal_does_and_the_shipped_one_does_not():
    snapshot = watched("armies", 1)
    snapshot = replace(snapshot, owners=mended(watched("armies", 1, frames=1)))
    anneals = proposal(Anneal(effort=4), snapshot, 3)
    assert (proposal(always(np.zeros(VIEW.actions)), snapshot, 3) == anneals).all()
    assert (proposal(Ppo(), snapshot, 3) != anneals).any()


def test_no_action_makes_a_fragment_or_empties_a_server():
    random = np.random.default_rng(0)
    for snapshot in random_snapshots(100):
        action = random.choice([-np.inf, -1, 0, 1, 1e30, np.nan], VIEW.actions)
        world, plan = snapshot.world, proposal(always(action), snapshot, 0)
        assert fragments(world, plan) == (0, 0)
        assert len(set(plan[world.open])) == min(snapshot.servers, world.open.sum())


@pytest.mark.filterwarnings("error")
def test_the_inputs_are_bounded_and_do_not_depend_on_the_unit_of_capacity():
    for snapshot in random_snapshots(100):
        forecast, plan = forecast_of(snapshot), mended(snapshot)
        inputs = features_of(forecast, snapshot.capacities, plan, False)
        assert (np.abs(inputs) <= LIMIT).all()
        assert (features_of(forecast, snapshot.capacities * 1024, plan, False) == inputs).all()


def test_the_policy_never_reads_the_critics_hints():
    network, observations = Ppo().network, np.ones((2, VIEW.size), np.float32)
    observations[1, -VIEW.hints :] = -3
    one, other = map(network.action, observations)
    assert (one == other).all()


def test_one_plan_mends_what_progrega_shattered():
    snapshots = (watched("towns", seed) for seed in range(102, 120))
    plans = (replace(each, owners=Progrega().propose(each, 0)) for each in snapshots)
    shattered = next(each for each in plans if fragments(each.world, each.owners)[0] > 10)
    after = outcome(shattered, proposal(Ppo(), shattered, 0))
    assert after.fragments == 0
    assert after.peak < 1.5


def test_the_same_weights_serve_32_servers_as_one_leaves_and_comes_back():
    whole = watched("event", 103, "medium")
    owners = proposal(Ppo(), whole, 0)
    for servers in (31, 31, 32, 32):
        owners = np.where(owners < servers, owners, NOBODY).astype(np.int32)
        snapshot = replace(whole, capacities=whole.capacities[:servers], owners=owners)
        owners = proposal(Ppo(), snapshot, 0)
        assert outcome(snapshot, owners).fragments == 0
    assert outcome(whole, owners).peak < 1.2
    assert replace(whole, owners=owners).utilisations[-1] > 0.7 * whole.latest.weights.sum() / sum(
        whole.capacities
    )
