"""Bezerra and Geyer's scheme (2009): form a group, divide its cells, refine the borders.

ProGReGA, its two variants and BFBCT differ only in how they divide.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray, Int32Array, Mask, Owners
from zonemesh.balancer.model.placement import completed, filled, with_ground
from zonemesh.balancer.model.scores import by_server, utilisations
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.published.cell_graph import CellGraph
from zonemesh.balancer.strategies.published.empty_servers import with_every_server
from zonemesh.balancer.strategies.published.kernighan_lin import swap_border_cells
from zonemesh.kernels import kernel


@dataclass(frozen=True)
class ThreePhases(Strategy):
    """Rebalances groups of servers around overloaded ones. A subclass says how to `divide`."""

    near: float = 1.15
    """A group grows until its utilisation is within this factor of the fleet's, or `tolerance`."""

    @abstractmethod
    def divide(
        self, graph: CellGraph, capacities: FloatArray, owners: Owners, group: Int32Array
    ) -> None:
        """Share the group's cells out in place. Cells of weight 0 may be left with NOBODY."""

    def first_plan(self, snapshot: Snapshot, graph: CellGraph) -> Owners:
        """The whole world divided among the whole fleet."""
        everyone = np.arange(snapshot.servers, dtype=np.int32)
        return self._divided(graph, snapshot.capacities, snapshot.owners.copy(), everyone)

    def propose(self, snapshot: Snapshot, seed: int) -> Owners:
        fleet = snapshot.latest.weights.sum() / snapshot.capacities.sum()
        if fleet <= 0:
            return completed(snapshot)
        graph = CellGraph.of(snapshot.world, snapshot.latest)
        if (snapshot.owners == NOBODY).all():
            return with_every_server(snapshot, self.first_plan(snapshot, graph))
        limit = max(self.tolerance, 1) * fleet
        goal = min(self.near * fleet, limit)
        owners = self.rebalanced(graph, snapshot.capacities, completed(snapshot), limit, goal)
        # Stronger servers overshoot their shares, which can leave the weakest with nothing.
        return with_every_server(snapshot, owners)

    def rebalanced(
        self, graph: CellGraph, capacities: FloatArray, owners: Owners, limit: float, goal: float
    ) -> Owners:
        """The plan once each server above utilisation `limit` has been in a group, busiest first.

        A group grows until its utilisation is down to `goal`.
        """
        owners, waiting = owners.copy(), np.ones(len(capacities), bool)
        while (used := utilisations(graph.weights, owners, capacities) * waiting).max() > limit:
            group = local_group(graph, capacities, owners, int(used.argmax()), goal)
            owners = self._divided(graph, capacities, owners, group)
            waiting[group] = False
        return owners

    def _divided(
        self, graph: CellGraph, capacities: FloatArray, owners: Owners, group: Int32Array
    ) -> Owners:
        self.divide(graph, capacities, owners, group)
        owners = filled(graph.world, with_ground(graph.world, graph.weights), capacities, owners)
        swap_border_cells(graph, capacities, owners, group)
        return owners


def local_group(
    graph: CellGraph, capacities: FloatArray, owners: Owners, starter: int, goal: float
) -> Int32Array:
    """The servers that `starter` gathers to bring their joint utilisation down to `goal`."""
    loads = by_server(graph.weights, owners, len(capacities))
    touching, has_cells = _touching(graph.neighbours, owners, len(capacities))
    group, outside, beside = [starter], np.arange(len(capacities)) != starter, touching[starter]
    load, capacity = loads[starter], capacities[starter]
    while load > goal * capacity and outside.any():
        if (outside & beside).any():
            joiner = np.where(outside & beside, loads / capacities, np.inf).argmin()
        elif (outside & ~has_cells).any():
            joiner = np.where(outside & ~has_cells, capacities, 0).argmax()
        else:  # The group fills an island, which the paper's world did not have.
            joiner = np.where(outside, loads / capacities, np.inf).argmin()
        group.append(int(joiner))
        outside[joiner], beside = False, beside | touching[joiner]
        load, capacity = load + loads[joiner], capacity + capacities[joiner]
    return np.array(group, np.int32)


def cells_of(graph: CellGraph, owners: Owners, group: Int32Array) -> Int32Array:
    """The group's cells and the open ones with no owner, heaviest first."""
    theirs = np.isin(owners, [*group, NOBODY], kind="table") & graph.world.open
    return graph.heaviest_first(theirs)


def shares_of(weight: float, capacities: FloatArray, group: Int32Array) -> FloatArray:
    """By server, its part of the weight that the group divides."""
    return weight * capacities / capacities[group].sum()


@kernel
def _touching(neighbours: Int32Array, owners: Owners, servers: int) -> tuple[Mask, Mask]:
    """Whether each two regions touch, and whether each has any cell."""
    touching, has_cells = np.zeros((servers, servers), np.bool_), np.zeros(servers, np.bool_)
    for cell, owner in enumerate(owners):
        if owner != NOBODY:
            has_cells[owner] = True
            for near in neighbours[cell]:
                if near >= 0 and owners[near] != owner:
                    touching[owner, owners[near]] = True
    return touching, has_cells
