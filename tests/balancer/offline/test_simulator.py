from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.balancer.model.test_soft_borders import distances_to_regions
from zonemesh.balancer.model.load import Frame, loads_of
from zonemesh.balancer.offline.cases import scenario_case
from zonemesh.balancer.offline.simulator import Simulation, Timing, planner_for
from zonemesh.balancer.strategies.registry import strategy_from
from zonemesh.errors import InputError
from zonemesh.world.grid import DEFAULT_SETUP, Setup, World

SOFT = "kdtree:tolerance=1.3,margin=1"


def play(strategy, frames, setup=DEFAULT_SETUP, timing=Timing()):  # noqa: B008
    simulation = Simulation(setup, planner_for(strategy_from(strategy)), timing)
    loads = loads_of(setup.world, frames, timing.step, timing.frames_per_plan)
    return list(simulation.moments(loads)), simulation.scorer.figures()


def crowd(name, seconds, avatars=200, step=1.0):
    options = {"setup": DEFAULT_SETUP, "avatars": avatars, "seconds": seconds, "step": step}
    return list(scenario_case(name, seed=60, **options).frames())


def servers_by_id(moment):
    ids = moment.load.avatars.frame.ids
    return dict(zip(ids.tolist(), moment.avatar_servers.tolist(), strict=True))


@pytest.mark.parametrize("step", [0.5, 1.0, 2.5])
def test_with_a_margin_the_figures_follow_from_each_avatars_server(step):
    frames, world = crowd("concourse", 30, step=step), DEFAULT_SETUP.world
    moments, figures = play(SOFT, frames, timing=Timing(step=step))
    shares = np.array(DEFAULT_SETUP.capacities) / sum(DEFAULT_SETUP.capacities)
    peaks, crosses, handoffs, away = [], [], 0, 0
    for (before, moment), frame in zip(pairwise(moments), frames[1:], strict=True):
        servers, sees = moment.avatar_servers, cdist(frame.xy, frame.xy) <= world.view_radius
        peaks.append((np.bincount(servers, sees.sum(axis=1), 8) / shares).max() / sees.sum())
        crosses.append((sees & (servers[:, None] != servers)).sum() / (sees.sum() - len(sees)))
        old, new = servers_by_id(before), servers_by_id(moment)
        handoffs += sum(old[each] != new[each] for each in old.keys() & new.keys())
        at_home = servers == before.owners[world.cell_of(frame.xy)]
        near = distances_to_regions(world, before.owners, frame.xy, servers) <= world.view_radius
        assert (at_home | near).all()
        assert at_home[~np.isin(frame.ids, list(old))].all()
        away += (~at_home).sum()
    assert away > 100
    assert (figures.peak, figures.cross) == pytest.approx((np.mean(peaks), np.mean(crosses)))
    assert figures.forced > 0
    assert figures.forced + figures.walked == pytest.approx(handoffs / (200 * 30 / 60))


def test_no_choice_uses_the_frame_that_it_is_scored_on():
    frames = crowd("towns", 20)
    fewer = Frame(20, frames[-1].ids[::2], frames[-1].xy[::2])
    whole, half = (
        servers_by_id(play(SOFT, [*frames[:-1], last])[0][-1]) for last in (frames[-1], fewer)
    )
    assert half.items() <= whole.items()


def test_a_margin_lowers_the_waste_of_the_same_plans():
    frames = crowd("roam", 60, avatars=750)
    assert 1.15 * play(SOFT, frames)[1].waste < play("kdtree:tolerance=1.3", frames)[1].waste


@pytest.mark.parametrize("margin", [0, 1])
def test_a_leaving_servers_avatars_are_forced_onto_those_that_stay(margin):
    case = scenario_case("standing", seed=60, seconds=3)
    simulation = Simulation(
        case.setup, planner_for(strategy_from("static")), case.timing, margin=margin
    )
    loads = case.loads()
    simulation.advance(next(loads))
    simulation.set_fleet(case.setup.capacities[1:], range(1, 8))
    before, after = simulation.advance(next(loads)), simulation.advance(next(loads))
    assert (len(before.server_loads), len(after.server_loads)) == (8, 7)
    assert after.server_loads.sum() == after.load.weights.sum()
    assert simulation.scorer.forced_handoffs >= (before.avatar_servers == 0).sum() > 0


@pytest.mark.parametrize("name", ["bezerra", "park"])
def test_the_papers_load_models_hold_with_a_margin(name):
    case = scenario_case(name, seconds=3)
    simulation = Simulation(case.setup, planner_for(strategy_from(SOFT)), case.timing)
    for moment in simulation.moments(case.loads()):
        assert moment.server_loads.sum() == pytest.approx(moment.load.weights.sum())


def test_a_margin_is_refused_for_loads_without_avatars():
    case = scenario_case("roam", seconds=3)
    simulation = Simulation(case.setup, planner_for(strategy_from(SOFT)), case.timing)
    with pytest.raises(InputError, match="margin of 0"):
        simulation.run(replace(load, avatars=None) for load in case.loads())


@pytest.mark.slow
def test_a_hot_cell_is_shared_and_then_left_alone():
    moments, _ = play("anneal", crowd("huddle", 100, avatars=300))
    assert max(moment.peak for moment in moments[40:]) <= 1.3
    assert sum(moment.handoffs for moment in moments[41:]) / 300 < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("margin", [0, 1])
def test_borders_come_to_run_along_a_corridor(margin):
    world, random = World(8, 28, 0.5, 1.25), np.random.default_rng(0)
    x, start = random.uniform(0, 4, 130), random.uniform(0, 14, 130)
    walked = (start + time / 2 for time in range(60))
    frames = (
        Frame(
            0,
            np.arange(130) + 130 * (y // 14).astype(int),
            np.column_stack([x, np.where(x < 2, y % 14, 14 - y % 14)]),
        )
        for y in walked
    )
    moments, _ = play(
        f"anneal:margin={margin}", frames, Setup(world, (170.0,) * 8), Timing(step=0.5)
    )
    first, last = (
        np.count_nonzero(np.diff(moments[at].owners.reshape(28, 8), axis=0)) for at in (0, -1)
    )
    assert last < 0.6 * first


@pytest.mark.slow
def test_a_lone_avatar_among_equal_servers_moves_no_cells():
    moments, _ = play("anneal", crowd("roam", 120, avatars=1), Setup(World(), (1000.0,) * 4))
    assert all(np.array_equal(moment.owners, moments[0].owners) for moment in moments)
    assert set(moments[0].owners) == {0, 1, 2, 3}


@pytest.mark.slow
def test_more_chances_to_plan_bring_hardly_more_plans():
    def changes(every):
        moments, _ = play("anneal", crowd("armies", 60, avatars=750), timing=Timing(every=every))
        return sum((before.owners != after.owners).any() for before, after in pairwise(moments))

    assert 0 < changes(1) <= changes(5) + 3
