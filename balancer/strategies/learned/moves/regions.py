"""An index of each server's cells and borders, from which moves are drawn at random.

It is rebuilt once for each round of the servers, so its users check that an entry still holds.
"""

from typing import NamedTuple

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray, Int32Array, Owners, wide
from zonemesh.balancer.strategies.learned.moves.draft import inlined_kernel, leaf_kernel
from zonemesh.balancer.strategies.learned.moves.tables import SOON, Tables


class Regions(NamedTuple):
    """The index, and scratch space for the kernels that draw moves."""

    spans: Int32Array
    """By server: where its entries begin and end in `cells`, and then in `edges`."""
    cells: Int32Array
    running_loads: FloatArray
    """For each entry of `cells`, the load of its server's cells up to and including it."""
    edges: Int32Array
    """Each row is a cell, and a cell of another server that touches it."""
    shared_edges: Int32Array
    """The edges between the servers of the trio."""
    queue: Int32Array
    distances: FloatArray


def new_regions(cells: int, servers: int) -> Regions:
    """An empty index."""
    return Regions(
        spans=np.zeros((servers + 1, 4), np.int32),
        cells=np.empty(cells, np.int32),
        running_loads=np.empty(cells),
        edges=np.empty((4 * cells, 2), np.int32),
        shared_edges=np.empty((4 * cells, 2), np.int32),
        queue=np.empty(4 * cells + 1, np.int32),
        distances=np.empty(4 * cells + 1),
    )


@leaf_kernel
def index_regions(regions: Regions, tables: Tables, owners: Owners) -> None:
    """Rebuild the index for a plan."""
    spans, sides = regions.spans, tables.sides
    for server in range(len(spans)):
        spans[server, 1] = 0
    for owner in owners:
        if owner != NOBODY:
            spans[owner, 1] += 1
    start = 0
    for server in range(len(spans)):
        size = spans[server, 1]
        spans[server, 0] = spans[server, 1] = start
        start += size
    for cell in range(len(owners)):
        owner = owners[cell]
        if owner != NOBODY:
            regions.cells[spans[owner, 1]] = cell
            spans[owner, 1] += 1
    edge = 0
    for server in range(len(spans)):
        spans[server, 2], load = edge, 0.0
        for entry in range(np.uint32(spans[server, 0]), np.uint32(spans[server, 1])):
            member = np.uint32(regions.cells[entry])
            load += tables.cells[member, SOON] + 1e-9
            regions.running_loads[entry] = load
            for side in range(4):
                near = sides[member, side]
                if near >= 0 and owners[np.uint32(near)] != server:
                    regions.edges[edge, 0], regions.edges[edge, 1] = member, near
                    edge += 1
        spans[server, 3] = edge


@inlined_kernel
def draw_between(start: int, stop: int) -> int:
    """A whole number from `start` up to, but not including, `stop`."""
    return start + int(np.random.random() * (stop - start))


@inlined_kernel
def draw_cell(regions: Regions, server: int) -> int:
    """One of the cells of a server that has some, with odds in proportion to load."""
    low, high = wide(regions.spans[server, 0]), wide(regions.spans[server, 1]) - 1
    load = np.random.random() * regions.running_loads[high]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if regions.running_loads[middle] < load else (low, middle)
    return wide(regions.cells[low])


@inlined_kernel
def draw_edge(tables: Tables, edges: Int32Array, start: int, stop: int) -> int:
    """A row of edges[start:stop]: any one, or half of the time the most crowded of four."""
    edge = draw_between(start, stop)
    for _ in range(3 * (np.random.random() < 0.5)):
        other = draw_between(start, stop)
        if tables.cells[edges[other, 0], SOON] > tables.cells[edges[edge, 0], SOON]:
            edge = other
    return edge


@inlined_kernel
def draw_neighbour(regions: Regions, tables: Tables, owners: Owners, server: int) -> int:
    """A server that touches this one; itself if there is none."""
    start, stop = regions.spans[server, 2], regions.spans[server, 3]
    if start == stop:
        return server
    return wide(owners[regions.edges[draw_edge(tables, regions.edges, start, stop), 1]])
