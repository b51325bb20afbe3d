"""Proportional greedy region growing (Bezerra and Geyer, 2009), and its two calmer variants."""

import heapq
from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray, Int32Array, Owners
from zonemesh.balancer.model.scores import utilisations
from zonemesh.balancer.strategies.published.cell_graph import CellGraph, Links, link_between
from zonemesh.balancer.strategies.published.three_phases import ThreePhases, cells_of, shares_of
from zonemesh.kernels import kernel


@dataclass(frozen=True)
class Progrega(ThreePhases):
    """Regrows an overloaded group's regions from nothing, along the heaviest links."""

    def divide(
        self, graph: CellGraph, capacities: FloatArray, owners: Owners, group: Int32Array
    ) -> None:
        cells = cells_of(graph, owners, group)
        shares = shares_of(graph.weights[cells].sum(), capacities, group)
        owners[self._freed(graph.weights, owners, cells, shares)] = NOBODY
        for server in self._turns(graph.weights, capacities, owners, group):
            grow_region(graph, owners, cells, server, shares[server])

    def _freed(
        self, weights: FloatArray, owners: Owners, cells: Int32Array, shares: FloatArray
    ) -> Int32Array:
        """Which of `cells`, heaviest first, are given up before the regions grow."""
        return cells

    def _turns(
        self, weights: FloatArray, capacities: FloatArray, owners: Owners, group: Int32Array
    ) -> Int32Array:
        """The order in which the regions grow."""
        return group[np.lexsort((group, -capacities[group]))]


@dataclass(frozen=True)
class ProgregaKh(Progrega):
    """ProGReGA in which each region keeps its heaviest cell."""

    def _freed(
        self, weights: FloatArray, owners: Owners, cells: Int32Array, shares: FloatArray
    ) -> Int32Array:
        _, heaviest = np.unique(owners[cells], return_index=True)
        return np.delete(cells, heaviest)


@dataclass(frozen=True)
class ProgregaKf(Progrega):
    """ProGReGA in which each region gives up only its lightest cells, down to its share."""

    def _freed(
        self, weights: FloatArray, owners: Owners, cells: Int32Array, shares: FloatArray
    ) -> Int32Array:
        return _beyond_share(weights, owners, cells, shares)

    def _turns(
        self, weights: FloatArray, capacities: FloatArray, owners: Owners, group: Int32Array
    ) -> Int32Array:
        used = utilisations(weights, owners, capacities)
        return group[np.lexsort((group, -capacities[group], used[group]))]


def grow_region(
    graph: CellGraph,
    owners: Owners,
    cells: Int32Array,
    server: int,
    share: float,
    jump: bool = True,
) -> None:
    """Give a server free cells from `cells` (heaviest first) while it is under its share.

    With no free neighbour it takes the heaviest free cell, or without `jump` ends there. It also
    ends when only cells of weight 0 are free, as those would never bring it to its share.
    """
    _grow(graph.neighbours, graph.links, graph.weights, owners, cells, int(server), share, jump)


@kernel
def _beyond_share(
    weights: FloatArray, owners: Owners, cells: Int32Array, shares: FloatArray
) -> Int32Array:
    """The fewest of each region's lightest cells that leave it within its share."""
    kept = np.zeros(len(shares))
    beyond = np.zeros(len(cells), np.bool_)
    for i, cell in enumerate(cells):
        if owners[cell] != NOBODY:
            kept[owners[cell]] += weights[cell]
            beyond[i] = kept[owners[cell]] > shares[owners[cell]]
    return cells[beyond]


@kernel
def _grow(
    neighbours: Int32Array,
    links: Links,
    weights: FloatArray,
    owners: Owners,
    cells: Int32Array,
    server: int,
    share: float,
    jump: bool,
) -> None:
    load, weighty = 0.0, 0
    joined = [cell for cell in cells if owners[cell] == server]
    for cell in joined:
        load += weights[cell]
    for cell in cells:
        weighty += owners[cell] == NOBODY and weights[cell] > 0
    # Entries are (−link, when met, cell). Equal links go to the cell met first, so that a region
    # crosses empty ground as a disc and not as a thread.
    front = [(0.0, 0, np.int32(0)) for _ in range(0)]
    best_link = np.full(len(owners), -1.0, np.float32)
    met = heaviest = 0
    while load < share and weighty:
        for cell in joined:
            for near in neighbours[cell]:
                if near >= 0 and owners[near] == NOBODY:
                    link = link_between(links, cell, near)
                    if link > best_link[near]:
                        best_link[near], met = link, met + 1
                        heapq.heappush(front, (-link, met, near))
        while front and owners[front[0][2]] != NOBODY:
            heapq.heappop(front)
        if front:
            taken = heapq.heappop(front)[2]
        elif jump or not joined:
            while owners[cells[heaviest]] != NOBODY:
                heaviest += 1
            taken = cells[heaviest]
        else:
            return
        owners[taken] = server
        load += weights[taken]
        weighty -= weights[taken] > 0
        joined.clear()
        joined.append(taken)
