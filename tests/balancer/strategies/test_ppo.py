from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from balancer.arrays import NOBODY
from balancer.cases import scenario_case
from balancer.learning.evaluation import wastes
from balancer.load import Meter
from balancer.placement import completed, mended
from balancer.planning import checked, outcome, proposal
from balancer.scores import fragments
from balancer.snapshot import Tracker
from balancer.strategies.conformance import situations
from balancer.strategies.policy import untrained
from balancer.strategies.ppo import Ppo, Replan
from balancer.strategies.ppo_draft import MOVED, SIDES, draft_of, hand_over, take_back
from balancer.strategies.ppo_prospect import FORCED, LINKS, prospect_of
from balancer.strategies.progrega import Progrega
from balancer.world import World


def watched(name, seed, frames=11):
    case = scenario_case(name, seed=seed)
    tracker = Tracker(case.setup.world)
    for time, load in enumerate(islice(case.loads(), frames)):
        tracker.observe(time, load)
    return tracker.snapshot(case.setup.capacities)


def random_snapshot(random):
    columns, rows = random.integers(2, 12, 2).tolist()
    ground = random.random((rows, columns)) < random.choice([0.6, 0.8, 1.0])
    ground[0, 0] = True
    world = World(columns, rows, view_radius=random.uniform(20, 120), ground=ground)
    xy = random.normal(random.random(2) * world.size, random.uniform(30, 300), (150, 2))
    meter, tracker = Meter(world), Tracker(world)
    for time in range(3):
        xy = xy + random.normal(0, 5, xy.shape)
        tracker.observe(time, meter.load(time, np.arange(len(xy)), xy))
    servers = random.integers(2, 7)
    owners = np.where(world.open, random.integers(servers, size=world.cells), NOBODY)
    return tracker.snapshot(random.integers(1, 9, servers) * 100.0, owners.astype(np.int32))


def replan_of(snapshot):
    start = mended(snapshot)
    return Replan(
        snapshot.world, snapshot.capacities, prospect_of(snapshot), snapshot.owners, start
    )


def test_no_move_on_offer_makes_a_fragment_or_empties_a_server():
    random, moves = np.random.default_rng(0), 0
    for snapshot in [random_snapshot(random) for _ in range(150)] + [s for _, s in situations()]:
        replan = replan_of(snapshot)
        servers = set(replan.owners)
        while not replan.done and len(offered := np.flatnonzero(replan.observation[1:9]) + 1):
            before = replan.owners.copy()
            moves += replan.act(random.choice(offered))
            assert (replan.owners != before).any()
            assert np.isfinite(replan.observation).all()
            assert fragments(snapshot.world, checked(snapshot, replan.owners)) == (0, 0)
            assert set(replan.owners) == servers
    assert moves > 2000


def test_running_totals_match_a_count_from_nothing_and_can_be_taken_back():
    random = np.random.default_rng(1)
    snapshot = watched("towns", 1)
    world, start, prospect = snapshot.world, completed(snapshot), prospect_of(snapshot)
    draft = draft_of(world, snapshot.capacities, prospect, start, start)
    loads, totals = draft.loads.copy(), draft.totals.copy()
    for cell in random.integers(world.cells, size=200).tolist():
        hand_over(draft, cell, int(draft.owners[cell] + random.integers(1, 8)) % 8)

    def sides_cut(owners):
        return ((world.sides >= 0) & (owners[world.sides] != owners[:, None])).sum() / 2

    links, after = snapshot.soon.links, draft.owners
    cut = (links.cut(after) - links.cut(start)) / snapshot.soon.pairs
    assert draft.totals[LINKS] == pytest.approx(cut)
    assert draft.totals[SIDES] == pytest.approx((sides_cut(after) - sides_cut(start)) / 450)
    assert draft.totals[MOVED] == pytest.approx(prospect.cells[after != start, FORCED].sum())
    assert draft.loads == pytest.approx(np.eye(8)[after].T @ prospect.cells)
    take_back(draft, loads, totals)
    assert (draft.owners == start).all() and (draft.loads == loads).all()


def test_one_plan_mends_what_progrega_shattered():
    snapshots = (watched("towns", seed) for seed in range(102, 120))
    plans = (replace(each, owners=Progrega().propose(each, 0)) for each in snapshots)
    shattered = next(each for each in plans if fragments(each.world, each.owners)[0] > 10)
    after = outcome(shattered, proposal(Ppo(), shattered, 0))
    assert after.fragments == 0
    assert after.peak < 1.5


def test_a_late_server_gets_its_share():
    snapshot = watched("roam", 103)
    capacities = np.append(snapshot.capacities, snapshot.capacities.mean())
    snapshot = replace(snapshot, owners=proposal(Ppo(), snapshot, 0), capacities=capacities)
    for _ in range(3):
        snapshot = replace(snapshot, owners=proposal(Ppo(), snapshot, 0))
    assert snapshot.utilisations[-1] > 0.6 * snapshot.latest.weights.sum() / capacities.sum()


@pytest.mark.parametrize("name", ["armies", "event"])
def test_it_beats_its_untrained_network_and_the_baselines_on_an_unseen_crowd(name):
    shipped = Ppo().network
    blank = replace(shipped, layers=untrained(shipped.view, (32, 32), 0))
    case = scenario_case(name, seed=104, seconds=150)
    own, *others = wastes(case, [shipped, blank], ["static", "progrega", "kdtree"])
    assert all(own < other for other in others)
