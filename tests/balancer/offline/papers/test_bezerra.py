import json
from dataclasses import replace

import numpy as np
import pytest

from tests.balancer.strategies.crowds import islands, written
from zonemesh.balancer.model.load import Frame, measure
from zonemesh.balancer.offline.cases import scenario_case
from zonemesh.balancer.offline.papers import bezerra
from zonemesh.balancer.offline.papers.bezerra_setting import (
    AVATARS,
    SETUP,
    HotSpots,
    with_relevance,
)
from zonemesh.balancer.offline.scenarios.contract import Stage
from zonemesh.balancer.strategies.published.progrega import Progrega
from zonemesh.balancer.strategies.static import Static
from zonemesh.errors import InputError


def test_relevance_is_full_up_close_and_a_ramp_in_the_half_plane_ahead():
    xy = np.array([(40.0, 10), (45, 10), (70, 10), (300, 10)])
    east = np.array([(1.0, 0)] * 4)
    load = with_relevance(SETUP.world, measure(SETUP.world, xy), Frame(0, np.arange(4), xy), east)
    weights, links = load.weights, load.links
    assert load.avatars.cross(SETUP.world.cell_of(xy)) == links.values.sum() / load.pairs
    ahead = 2.5 * 20 + 2.5 * 15
    assert weights[[0, 1, 6]].tolist() == [4 * 100 + ahead, 100, 100]
    assert (links.first.tolist(), links.second.tolist(), links.values.tolist()) == (
        [0],
        [1],
        [ahead],
    )


@pytest.mark.parametrize("chance", bezerra.LOGGED_WEIGHTS)
def test_the_mean_world_weight_is_within_3_percent_of_the_logs(chance):
    means = [
        load.weights.sum()
        for seed in (100, 101)
        for load in HotSpots(chance).loads(Stage(SETUP.world, 8, AVATARS, seed), 10.0, 121)
    ]
    assert np.mean(means) == pytest.approx(bezerra.LOGGED_WEIGHTS[chance], rel=0.03)


def test_the_movement_does_not_depend_on_the_step():
    def last(step):
        return list(scenario_case("bezerra", setup=SETUP, seconds=20, step=step).frames())[-1].xy

    assert (last(1.0) == last(5.0)).all()


@pytest.mark.parametrize("name", ["bezerra", "park"])
def test_the_papers_scenarios_refuse_a_map(name):
    with pytest.raises(InputError, match="no map"):
        next(scenario_case(name, setup=replace(SETUP, world=islands())).loads())


@pytest.mark.parametrize(("capacity", "fires"), [(10, False), (5, True)])
def test_the_papers_trigger_ignores_imbalance_below_capacity(capacity, fires):
    snapshot = written([3, 3, 3, 1], [capacity] * 2, [0, 0, 0, 1])
    assert (bezerra.as_published(Progrega(), snapshot) is not None) == fires


def test_the_findings_say_where_the_order_differs():
    rows = {**bezerra.PUBLISHED, "BFBCT": replace(bezerra.PUBLISHED["BFBCT"], forced=0)}
    assert bezerra.order_of("walked", rows).endswith("as theirs.")
    assert "Forced: BFBCT < ProGReGA-KF" in bezerra.order_of("forced", rows)
    assert "differs from theirs: ProGReGA-KF <" in bezerra.order_of("forced", rows)


def test_a_short_run_gives_the_four_methods_and_a_further_strategy():
    findings = bezerra.reproduce([0], {"static": Static()}, seconds=60, jobs=1)
    assert list(findings.rows) == [*bezerra.PUBLISHED, "static"]
    assert findings.rows["static"].forced == 0 < findings.rows["ProGReGA"].forced
    assert findings.weights[0] < findings.weights[0.7] < findings.weights[0.9]
    assert "77,123" in findings.text()
    assert json.loads(json.dumps(findings.as_dict()))["rows"]["BFBCT"]["walked"] > 0
