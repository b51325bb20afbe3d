"""What is particular to `ppo`. test_searching.py holds it to all that `anneal` promises."""

from dataclasses import replace

import numpy as np
import pytest

from tests.balancer.strategies.learned.snapshots import random_snapshots, scenario_snapshot
from zonemesh.arrays import NOBODY
from zonemesh.balancer.model.placement import mended
from zonemesh.balancer.model.scores import by_server, fragments
from zonemesh.balancer.offline.cases import scenario_case
from zonemesh.balancer.offline.simulator import Simulation, planner_for
from zonemesh.balancer.search.forecast import forecast_of
from zonemesh.balancer.strategies.learned.contract import with_network
from zonemesh.balancer.strategies.learned.moves.draft import CHANGE_FORCED, CHANGES, OFFERED
from zonemesh.balancer.strategies.learned.moves.network import (
    SERVER_LAYERS,
    best_move,
    change_weights,
)
from zonemesh.balancer.strategies.learned.moves.observation import LIMIT
from zonemesh.balancer.strategies.learned.moves.planning import Planning
from zonemesh.balancer.strategies.learned.moves.tables import FORCED, SOON, TRAFFIC
from zonemesh.balancer.strategies.learned.ppo import Ppo
from zonemesh.balancer.strategies.planning import outcome, proposal
from zonemesh.balancer.strategies.published.progrega import Progrega
from zonemesh.balancer.strategies.registry import strategy_from


def planning_of(snapshot, patience=3):
    forecast, start = forecast_of(snapshot), mended(snapshot)
    return Planning(forecast, snapshot.capacities, 0.0, snapshot.owners, start, patience)


def with_layers(change):
    """`ppo` with each array of its weights changed by a function."""
    network = Ppo().network
    layers = tuple(tuple(map(change, layer)) for layer in network.layers)
    return with_network(Ppo(), replace(network, layers=layers))


def test_no_choice_of_moves_makes_a_fragment_or_empties_a_server():
    random, moved = np.random.default_rng(0), 0
    for snapshot in random_snapshots(150):
        planning, world = planning_of(snapshot), snapshot.world
        start = planning.draft.owners.copy()
        while planning.offer_list(random.integers(2**31)):
            assert (np.abs(planning.observation) <= LIMIT).all()
            planning.choose(random.integers(planning.draft.counters[OFFERED]))
        plan = planning.draft.owners
        assert fragments(world, plan) == (0, 0)
        assert len(set(plan[world.open])) == min(snapshot.servers, world.open.sum())
        moved += (plan != start).any()
    assert moved > 100


def test_the_totals_shown_for_a_move_are_those_of_the_plan_that_it_makes():
    snapshot, random = scenario_snapshot("towns", 1), np.random.default_rng(0)
    snapshot = replace(snapshot, owners=mended(snapshot))
    planning = planning_of(snapshot)
    draft, tables = planning.draft, planning.tables
    cells = np.repeat(np.arange(snapshot.world.cells), np.diff(tables.starts))

    def plain_sums():
        apart = draft.owners[cells] != draft.owners[tables.others]
        cut = tables.pairs[tables.rows] * apart[:, None]
        forced = tables.cells[draft.owners != snapshot.owners, FORCED].sum()
        traffic = by_server(cut[:, TRAFFIC], draft.owners[cells], 8)
        return np.append(cut.sum(axis=0)[:TRAFFIC] / 2, forced), traffic

    while planning.offer_list(random.integers(2**31)):
        move, (before, _) = random.integers(draft.counters[OFFERED]), plain_sums()
        shown = draft.moves[move, CHANGES, : CHANGE_FORCED + 1].copy()
        planning.choose(move)
        after, traffic = plain_sums()
        assert shown == pytest.approx(after - before, abs=1e-4)
        assert draft.totals[:8, TRAFFIC] == pytest.approx(traffic, abs=1e-6)
        loads = by_server(tables.cells[:, SOON], draft.owners, 8)
        assert draft.totals[:8, SOON] == pytest.approx(loads, abs=1e-5)


def test_the_serving_kernel_picks_the_move_that_the_policy_scores_highest():
    network, planning, moves = Ppo().network, planning_of(scenario_snapshot("armies", 2)), []
    weights = change_weights(network.layers, planning.observation[None])[0]
    while planning.offer_list(len(moves)):
        offered, layers = int(planning.draft.counters[OFFERED]), network.layers[:SERVER_LAYERS]
        moves.append(best_move(planning.observation, offered, layers, weights))
        scores = network.scores(planning.observation)
        assert scores[moves[-1]] == pytest.approx(scores.max(), abs=0.01)
        planning.choose(moves[-1])
    assert 10 < np.count_nonzero(moves) < len(moves)


def test_nothing_but_the_policy_moves_a_cell():
    snapshot = scenario_snapshot("armies", 1)
    snapshot = replace(snapshot, owners=mended(scenario_snapshot("towns", 1)))
    declines_everything = with_layers(np.zeros_like)
    layers = declines_everything.network.layers
    layers[-1][1][:] = -10
    layers[-1][1][-1] = 10
    assert (proposal(declines_everything, snapshot, 0) == snapshot.owners).all()
    assert outcome(snapshot, proposal(Ppo(), snapshot, 0)).peak < snapshot.peak


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_weights_that_overflow_still_give_a_whole_plan():
    strategy = with_layers(lambda array: array * np.float32(1e30))
    for snapshot in random_snapshots(20):
        assert fragments(snapshot.world, proposal(strategy, snapshot, 0)) == (0, 0)


def test_training_cuts_the_waste_of_the_untrained_network():
    case = scenario_case("parties", seed=100, seconds=40)
    trained, untrained = (
        Simulation(case.setup, planner_for(strategy_from(text)), case.timing).run(case.loads())
        for text in ("ppo:margin=0", "ppo:policy=untrained,margin=0")
    )
    assert untrained.waste > 1.5 * trained.waste


def test_one_plan_mends_what_progrega_shattered():
    snapshots = (scenario_snapshot("towns", seed) for seed in range(102, 120))
    plans = (replace(each, owners=Progrega().propose(each, 0)) for each in snapshots)
    shattered = next(each for each in plans if fragments(each.world, each.owners)[0] > 10)
    after = outcome(shattered, proposal(Ppo(), shattered, 0))
    assert after.fragments == 0
    assert after.peak < 1.5


def test_the_same_weights_serve_32_servers_as_one_leaves_and_comes_back():
    whole = scenario_snapshot("event", 103, "medium")
    owners = proposal(Ppo(), whole, 0)
    for servers in (31, 31, 32, 32):
        owners = np.where(owners < servers, owners, NOBODY).astype(np.int32)
        snapshot = replace(whole, capacities=whole.capacities[:servers], owners=owners)
        owners = proposal(Ppo(), snapshot, 0)
        assert outcome(snapshot, owners).fragments == 0
    assert outcome(whole, owners).peak < 1.2
    fleet_use = whole.latest.weights.sum() / sum(whole.capacities)
    assert replace(whole, owners=owners).utilisations[-1] > 0.7 * fleet_use
