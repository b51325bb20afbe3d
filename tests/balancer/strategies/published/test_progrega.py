from dataclasses import replace

import numpy as np
import pytest

from tests.balancer.strategies.crowds import crowded, written
from zonemesh.balancer.strategies.published.bfbct import Bfbct
from zonemesh.balancer.strategies.published.cell_graph import CellGraph
from zonemesh.balancer.strategies.published.progrega import Progrega, ProgregaKf, ProgregaKh


def divided(strategy, snapshot):
    owners = snapshot.owners.copy()
    graph = CellGraph.of(snapshot.world, snapshot.latest)
    strategy.divide(graph, snapshot.capacities, owners, np.arange(snapshot.servers))
    return owners.tolist()


def plainly_grown(snapshot):
    """The paper's second phase, word for word, for weights and links that never tie."""
    weights, table, columns = snapshot.latest.weights, snapshot.latest.links, snapshot.world.columns
    links = dict(zip(zip(table.first, table.second, strict=True), table.values, strict=True))
    owners = [-1] * len(weights)
    for server in np.argsort(-snapshot.capacities):
        share = weights.sum() * snapshot.capacities[server] / snapshot.capacities.sum()
        region = []
        while weights[region].sum() < share and -1 in owners:
            free = [cell for cell, owner in enumerate(owners) if owner == -1]
            joined = [
                (links[min(cell, own), max(cell, own)], cell)
                for cell in free
                for own in region
                if abs(cell % columns - own % columns) <= 1
                and abs(cell // columns - own // columns) <= 1
            ]
            region.append(max(joined or [(weights[cell], cell) for cell in free])[1])
            owners[region[-1]] = server
    return owners


@pytest.mark.parametrize("seed", range(10))
def test_growth_matches_a_plain_reading_of_the_paper(seed):
    random = np.random.default_rng(seed)
    links = {(a, b): random.random() for b in range(42) for a in range(b)}
    snapshot = written(random.random(42) ** 3, random.random(5) + 0.2, links=links, rows=6)
    assert divided(Progrega(), snapshot) == plainly_grown(snapshot)


def test_a_region_crosses_links_of_zero_before_it_jumps():
    assert divided(Progrega(), written([5, 0, 1, 1, 4], [6, 5])) == [0, 0, 0, 1, 1]


def test_empty_ground_goes_to_a_neighbour_and_not_to_the_last_server():
    snapshot = written([0, 0, 6, 3, 0], [2, 1], links={(2, 3): 0})
    snapshot = replace(snapshot, capacities=np.array([1.9, 1.1]))
    assert Progrega().propose(snapshot, 0).tolist() == [0, 0, 0, 1, 1]


def test_a_server_that_growth_leaves_empty_is_not_handed_more_than_it_can_bear():
    snapshot = written([30, 30, 28, 1, 11], [60.5, 38.5, 1])
    snapshot = replace(snapshot, owners=Progrega().propose(snapshot, 0))
    assert snapshot.owners.tolist().count(2) == 1
    assert snapshot.utilisations[2] == 1


def test_kh_grows_each_region_from_its_own_heaviest_cell():
    snapshot = written([3, 1, 1, 1, 4], [5.1, 4.9], [0, 1, 1, 1, 1])
    assert divided(Progrega(), snapshot) == [1, 1, 0, 0, 0]
    assert divided(ProgregaKh(), snapshot) == [0, 0, 0, 0, 1]


def test_kf_frees_only_the_lightest_cells_of_a_region_over_its_share():
    snapshot = written([1, 4, 2, 3, 2], [7, 5], [0, 0, 0, 0, 1])
    assert divided(ProgregaKf(), snapshot) == [1, 0, 1, 0, 1]


def test_bfbct_fills_the_most_used_server_first_and_ignores_adjacency():
    # Shares are 10: the excess is 9, and the others have room for 3 and 6.
    snapshot = written([3, 10, 6, 0, 4, 7], [1, 1, 1], [0, 0, 0, 0, 1, 2])
    assert divided(Bfbct(), snapshot) == [2, 0, 1, 0, 1, 2]


def test_bfbct_keeps_a_cell_that_is_heavier_than_the_excess():
    snapshot = written([6, 6, 8], [1, 1], [0, 0, 1])
    assert divided(Bfbct(), snapshot) == [0, 0, 1]


def test_keeping_cells_forces_fewer_handoffs():
    moved = dict.fromkeys([Progrega(), ProgregaKf()], 0)
    for seed in range(10):
        snapshot = replace(crowded(seed), owners=Progrega().propose(crowded(seed + 50), 0))
        for strategy in moved:
            changed = strategy.propose(snapshot, 0) != snapshot.owners
            moved[strategy] += snapshot.latest.heads[changed].sum()
    assert 0 < moved[ProgregaKf()] < moved[Progrega()]
