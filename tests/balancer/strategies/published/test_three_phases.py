import itertools
from dataclasses import replace

import numpy as np
import pytest

from tests.balancer.strategies.crowds import crowded, written
from zonemesh.balancer.model.scores import utilisations
from zonemesh.balancer.strategies.published.cell_graph import CellGraph
from zonemesh.balancer.strategies.published.kernighan_lin import swap_border_cells
from zonemesh.balancer.strategies.published.progrega import Progrega
from zonemesh.balancer.strategies.published.three_phases import local_group
from zonemesh.world.grid import World


def group_of(snapshot, starter, goal):
    graph = CellGraph.of(snapshot.world, snapshot.latest)
    return local_group(graph, snapshot.capacities, snapshot.owners, starter, goal).tolist()


def test_a_group_takes_its_least_used_neighbour_until_it_reaches_the_goal():
    snapshot = written([0, 8, 20, 6, 2], [10] * 5, range(5))
    assert group_of(snapshot, 2, goal=1.3) == [2, 3]
    assert group_of(snapshot, 2, goal=1.0) == [2, 3, 4]
    assert group_of(snapshot, 2, goal=0.1) == [2, 3, 4, 1, 0]


def test_a_group_with_no_neighbour_left_takes_the_strongest_server_with_no_cells():
    assert group_of(written([20, 20], [10, 10, 5, 30], [0, 1]), 0, goal=1) == [0, 1, 3]


def test_regions_outside_the_group_keep_their_cells():
    snapshot = written([2] * 12, [1] * 4, [0, 0, 0, 0, 0, 1, 2, 2, 2, 3, 3, 3])
    assert Progrega().propose(snapshot, 0).tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]


def test_cells_are_diagonal_neighbours_only_where_one_can_walk_round():
    def neighbours_of_first(ground):
        snapshot = crowded(0, World(2, 2, ground=np.array(ground, bool)))
        return set(CellGraph.of(snapshot.world, snapshot.latest).neighbours[0]) - {-1}

    assert neighbours_of_first([[1, 1], [0, 1]]) == {1, 3}
    assert neighbours_of_first([[1, 0], [0, 1]]) == set()


@pytest.mark.parametrize("seed", range(5))
def test_swaps_lower_the_cut_until_none_would_without_worsening_balance(seed):
    snapshot = crowded(seed, World(7, 6))
    graph, links = CellGraph.of(snapshot.world, snapshot.latest), snapshot.latest.links
    before = np.random.default_rng(seed).integers(0, 5, 42).astype(np.int32)
    owners = before.copy()

    def used(plan):
        return utilisations(graph.weights, plan, snapshot.capacities)

    swap_border_cells(graph, snapshot.capacities, owners, np.arange(4))
    assert links.cut(owners) < links.cut(before)
    assert used(owners)[:4].max() <= used(before)[:4].max()
    assert ((owners == 4) == (before == 4)).all()
    beside = [{owners[near] for near in row if near >= 0} for row in graph.neighbours]
    for a, b in itertools.combinations(np.flatnonzero(owners < 4), 2):
        if owners[a] in beside[b] and owners[b] in beside[a]:
            swapped, pair = owners.copy(), owners[[a, b]]
            swapped[[b, a]] = pair
            worse = used(swapped)[pair].max() > used(owners)[pair].max()
            assert worse or links.cut(swapped) >= links.cut(owners)


def test_a_plan_within_the_tolerance_is_kept():
    snapshot = crowded(0)
    snapshot = replace(snapshot, owners=Progrega().propose(crowded(1), 0))
    assert (Progrega(snapshot.peak + 0.01).propose(snapshot, 0) == snapshot.owners).all()
    assert (Progrega(snapshot.peak - 0.01).propose(snapshot, 0) != snapshot.owners).any()
