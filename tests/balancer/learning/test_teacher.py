from dataclasses import replace

import numpy as np
import pytest

from tests.balancer.strategies.learned.snapshots import scenario_snapshot
from tests.balancer.strategies.learned.test_ppo import planning_of
from zonemesh.balancer.learning.teacher import Greedy, Teacher
from zonemesh.balancer.model.placement import mended
from zonemesh.balancer.search.cost import cost_of
from zonemesh.balancer.search.cost_model import cost_model_of
from zonemesh.balancer.search.forecast import forecast_of
from zonemesh.balancer.search.parameters import CostParameters
from zonemesh.balancer.strategies.planning import proposal


@pytest.fixture
def snapshot():
    return replace(scenario_snapshot("armies", 3), owners=mended(scenario_snapshot("towns", 3)))


def costs_of(snapshot):
    forecast = forecast_of(snapshot)
    return cost_model_of(forecast, snapshot.capacities, snapshot.owners, CostParameters())


def test_a_move_saves_at_least_what_the_teacher_says_by_anneals_cost(snapshot):
    planning, costs = planning_of(snapshot, 10), costs_of(snapshot)
    teacher, said, saved = Teacher(planning, snapshot.capacities, 0.0), [], []
    while planning.offer_list(len(said)):
        savings, before = teacher.savings(), cost_of(costs, planning.draft.owners)
        teacher.choose(int(savings.argmax()))
        said.append(savings.max())
        saved.append(before - cost_of(costs, planning.draft.owners))
    assert (np.array(saved) > np.array(said) - 1e-3).all()
    assert sum(said) > 0.7 * sum(saved) > 0


def test_the_greedy_baseline_lowers_anneals_cost_with_no_trained_network(snapshot):
    costs, plan = costs_of(snapshot), proposal(Greedy(policy="untrained", margin=0), snapshot, 0)
    assert cost_of(costs, plan) < cost_of(costs, snapshot.owners) - 0.1
