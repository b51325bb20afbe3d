"""Best-fit based cell transference (Bezerra and Geyer, 2009)."""

from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Owners
from zonemesh.balancer.model.placement import completed
from zonemesh.balancer.model.scores import by_server
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.strategies.published.cell_graph import CellGraph
from zonemesh.balancer.strategies.published.three_phases import ThreePhases, cells_of, shares_of
from zonemesh.kernels import kernel


@dataclass(frozen=True)
class Bfbct(ThreePhases):
    """Hands the best-fitting cells of overloaded regions to others, wherever they lie."""

    def first_plan(self, snapshot: Snapshot, graph: CellGraph) -> Owners:
        """The shared first plan, since BFBCT only moves cells that have an owner."""
        return completed(snapshot)

    def divide(
        self, graph: CellGraph, capacities: FloatArray, owners: Owners, group: Int32Array
    ) -> None:
        cells = cells_of(graph, owners, group)
        loads = by_server(graph.weights, owners, len(capacities))
        room = shares_of(loads[group].sum(), capacities, group) - loads
        cells = cells[graph.weights[cells] > 0]
        holders = owners[cells]

        def most_used_first(servers: Int32Array) -> Int32Array:
            return servers[np.argsort(room[servers] / capacities[servers], kind="stable")]

        for donor in most_used_first(group[room[group] < 0]):
            takers = most_used_first(group[room[group] > 0])
            _offer(graph.weights, owners, room, cells[holders == donor], donor, takers)


@kernel
def _offer(
    weights: FloatArray,
    owners: Owners,
    room: FloatArray,
    cells: Int32Array,
    donor: int,
    takers: Int32Array,
) -> None:
    """Give each taker the donor's cells, heaviest first, that fit its room and the excess."""
    for taker in takers:
        for cell in cells:
            if owners[cell] == donor and weights[cell] <= min(-room[donor], room[taker]):
                owners[cell] = taker
                room[donor] += weights[cell]
                room[taker] -= weights[cell]
