"""`anneal:policy=FILE`, which was `ppo` in release 0.1.0."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.balancer.strategies.learned.snapshots import random_snapshots, scenario_snapshot
from zonemesh.balancer.model.placement import mended
from zonemesh.balancer.model.scores import fragments
from zonemesh.balancer.search.forecast import forecast_of
from zonemesh.balancer.strategies.anneal import Anneal
from zonemesh.balancer.strategies.learned.contract import with_network
from zonemesh.balancer.strategies.learned.policy import Policy
from zonemesh.balancer.strategies.learned.policy_file import load_policy
from zonemesh.balancer.strategies.learned.tuner_actions import VIEW
from zonemesh.balancer.strategies.learned.tuner_features import LIMIT, features_of
from zonemesh.balancer.strategies.planning import proposal
from zonemesh.balancer.strategies.registry import strategy_from
from zonemesh.errors import InputError

RELEASED = Path(__file__).parents[3] / "data" / "release_1" / "policies" / "ppo.json"


def always(action):
    """`anneal` with a tuner that takes one action, whatever it sees."""
    layer = np.zeros((VIEW.width, VIEW.actions), np.float32), action.astype(np.float32)
    return with_network(Anneal(), Policy("anneal", "features", VIEW, (layer,)))


def test_a_released_ppo_policy_loads_as_anneals_and_ppo_gives_the_new_spelling():
    assert strategy_from(f"anneal:policy={RELEASED}").network.strategy == "anneal"
    with pytest.raises(InputError) as refusal:
        strategy_from(f"ppo:policy={RELEASED}")
    assert f"anneal:policy={RELEASED}" in str(refusal.value)


def test_a_tuner_changes_the_plan_unless_its_action_is_zero():
    snapshot = scenario_snapshot("armies", 1)
    snapshot = replace(snapshot, owners=mended(scenario_snapshot("armies", 1, frames=1)))
    plain = proposal(Anneal(), snapshot, 3)
    assert (proposal(always(np.zeros(VIEW.actions)), snapshot, 3) == plain).all()
    assert (proposal(always(np.full(VIEW.actions, 0.5)), snapshot, 3) != plain).any()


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
    network, observations = load_policy(RELEASED), np.ones((2, VIEW.size), np.float32)
    observations[1, -VIEW.hints :] = -3
    one, other = map(network.action, observations)
    assert (one == other).all()
