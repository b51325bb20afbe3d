from dataclasses import replace

import numpy as np
import pytest

from zonemesh.balancer.offline.autoscaling import Autoscale
from zonemesh.balancer.offline.cases import case_from
from zonemesh.balancer.offline.comparison.compare import compare
from zonemesh.balancer.offline.comparison.runs import Recorder
from zonemesh.balancer.offline.simulator import planner_for
from zonemesh.balancer.strategies.registry import strategy_from
from zonemesh.world.grid import Setup, World


class Scripted:
    """Wants nine servers from 10 s on, and one from 30 s on."""

    def __init__(self, boot):
        pass

    def observe(self, time, loads, capacities, new_capacity):
        return 2 if time < 10 else 9 if time < 30 else 1


@pytest.mark.parametrize("strategy", ["kdtree", "kdtree:margin=1"])
def test_a_new_server_is_paid_while_it_boots_and_every_server_keeps_its_number(strategy):
    case = case_from("roam", Setup(World(6, 6), (100.0, 300.0)), avatars=200, seconds=40)
    case = replace(case, autoscale=Autoscale(2, 4, boot=5, rule=Scripted))
    recorder = Recorder(case, planner_for(strategy_from(strategy)), 0.1, every_frame=True)
    moments = [recorder.advance(load) for load in case.loads()]
    result, in_use = recorder.result(), [set(each.avatar_servers.tolist()) for each in moments]
    assert in_use[:16] == [{0, 1}] * 16
    assert in_use[17:32] == [{0, 1, 2, 3}] * 15
    assert in_use[32:] == [set(moments[-1].owners.tolist())] * 9
    assert (len(in_use[32]), 0 in in_use[32]) == (2, False)
    assert result.series.fleet_size.tolist() == [2] * 10 + [4] * 21 + [2] * 9
    assert result.server_hours == pytest.approx((2 * 19 + 4 * 21) / 3600)
    changes = np.count_nonzero(np.diff([each.avatar_servers for each in moments], axis=0))
    assert "margin" not in strategy or result.forced_handoffs + result.walked_handoffs == changes


def test_a_fleet_that_is_too_large_shrinks_and_a_fixed_one_is_paid_throughout():
    options = {"source": "roam", "avatars": 100, "seconds": 360, "step": 5}
    cases = {"fixed": options, "scaled": options | {"autoscale": "3:8"}}
    found = compare(cases, "kdtree", 1, jobs=1)
    assert found.figures["server_hours"][0] == pytest.approx(0.8)
    assert found.figures["server_hours"][1] < 0.45
    assert found.series["fleet_size"].iloc[-1] == 3
    assert "server hours" in repr(found)
