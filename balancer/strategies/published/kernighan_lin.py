"""Bezerra and Geyer's third phase: swapping border cells between pairs of regions.

When it ends, no swap of two border cells within the group lowers the links cut without raising
the utilisation of the busier of the two servers.
"""

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Mask, Owners
from zonemesh.balancer.model.scores import by_server
from zonemesh.balancer.strategies.published.cell_graph import CellGraph, Links, link_between
from zonemesh.kernels import kernel

# Below this, a gain is rounding error, and taking it could swap two cells back and forth for ever.
_LEAST_GAIN = 1e-9


def swap_border_cells(
    graph: CellGraph, capacities: FloatArray, owners: Owners, group: Int32Array
) -> None:
    """Improve `owners` in place, among the servers of `group`."""
    servers = len(capacities)
    in_group = np.zeros(servers + 1, bool)  # the extra place answers for NOBODY
    in_group[group] = True
    cells = np.flatnonzero(in_group[owners]).astype(np.int32)
    loads = by_server(graph.weights, owners, servers)
    changed = in_group
    while changed.any():
        offers = _offers(graph.neighbours, graph.links, owners, cells, in_group, changed)
        cell, border, gain = offers
        order = np.argsort(-gain, kind="stable")
        order = order[np.argsort(border[order], kind="stable")]
        offers = cell[order], border[order], gain[order]
        changed = _swap(
            graph.neighbours, graph.links, graph.weights, capacities, loads, owners, *offers
        )


@kernel(inline="always")
def _gain(links: Links, owners: Owners, cell: int, target: int) -> float:
    """How far the links cut would fall if this cell alone went to `target`."""
    starts, others, values = links
    gain = 0.0
    for entry in range(starts[cell], starts[cell + 1]):
        owner = owners[others[entry]]
        gain += values[entry] * (int(owner == target) - int(owner == owners[cell]))
    return gain


@kernel(inline="always")
def _on_border(neighbours: Int32Array, owners: Owners, cell: int, owner: int, target: int) -> bool:
    touching = False
    for near in neighbours[cell]:
        touching |= near >= 0 and owners[near] == target
    return touching and owners[cell] == owner


@kernel
def _offers(
    neighbours: Int32Array,
    links: Links,
    owners: Owners,
    cells: Int32Array,
    in_group: Mask,
    changed: Mask,
) -> tuple[Int32Array, Int32Array, FloatArray]:
    """Each cell on a border of a changed region, that border as owner × servers + target, and
    the cell's gain."""
    servers = len(in_group) - 1
    room = len(cells) * neighbours.shape[1]
    offered, borders, gains = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)
    last_cell = np.full(servers, -1)
    count = 0
    for cell in cells:
        owner = owners[cell]
        for near in neighbours[cell]:
            target = owners[near]
            if near < 0 or target == owner or not in_group[target] or last_cell[target] == cell:
                continue
            last_cell[target] = cell
            if changed[owner] or changed[target]:
                offered[count], borders[count] = cell, owner * servers + target
                gains[count] = _gain(links, owners, cell, target)
                count += 1
    return offered[:count], borders[:count], gains[:count]


@kernel
def _swap(
    neighbours: Int32Array,
    links: Links,
    weights: FloatArray,
    capacities: FloatArray,
    loads: FloatArray,
    owners: Owners,
    offered: Int32Array,
    borders: Int32Array,
    gains: FloatArray,
) -> Mask:
    """Make swaps among offers sorted by border, then best first. Returns who took part."""
    servers = len(capacities)
    changed = np.zeros(servers + 1, np.bool_)
    for i, cell in enumerate(offered):
        here, there = borders[i] // servers, borders[i] % servers
        # One cell of any useful swap gains by itself, so only those look for a partner.
        if gains[i] <= 0 or not _on_border(neighbours, owners, cell, here, there):
            continue
        gain = _gain(links, owners, cell, there)
        busier = max(loads[here] / capacities[here], loads[there] / capacities[there])
        facing = there * servers + here
        for j in range(np.searchsorted(borders, facing), len(borders)):
            if borders[j] != facing or gain + gains[j] <= 0:
                break
            partner = offered[j]
            shift = weights[cell] - weights[partner]
            load_here, load_there = loads[here] - shift, loads[there] + shift
            if max(load_here / capacities[here], load_there / capacities[there]) > busier:
                continue
            both = gain + _gain(links, owners, partner, here)
            if both - 2 * link_between(links, cell, partner) > _LEAST_GAIN and _on_border(
                neighbours, owners, partner, there, here
            ):
                owners[cell], owners[partner] = there, here
                loads[here], loads[there] = load_here, load_there
                changed[here] = changed[there] = True
                break
    return changed
