"""A fresh layout for a group of servers, by recursive bisection along the cheapest direction.

It ignores the present borders, so it can reach layouts that moving border cells never would.
"""

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Mask, Owners
from zonemesh.balancer.search.cost import SOON, CostModel, fast_kernel
from zonemesh.world.bins import sorted_by

_DIRECTIONS = ((1, 0), (0, 1), (1, 1), (1, -1))
# Each cut's price is multiplied by up to this much at random, so that attempts differ.
_JITTER = 1.3


@fast_kernel
def bisect(model: CostModel, owners: Owners, cells: Int32Array, group: Mask) -> bool:
    """Divide the group's `cells` afresh, in place. This may leave fragments; False if it fails.

    Along each cut, servers keep the order of their present regions, so that fewer avatars move.
    """
    centres, count = _centre_cells(model, owners, cells, group)
    side = np.zeros(len(owners), np.int8)
    pending = [(cells.copy(), centres[:count])]
    while pending:
        part, servers = pending.pop()
        if len(part) < len(servers):
            return False
        if len(servers) == 1:
            for cell in part:
                owners[cell] = servers[0, 0]
            continue
        least, goal = np.inf, 0.35 + 0.3 * np.random.random()
        best = part, 0, servers, 0
        for dx, dy in _DIRECTIONS:
            ranked = servers[_order_along(model, servers[:, 1].copy(), dx, dy)]
            ordered = part[_order_along(model, part, dx, dy)]
            split, share = _split_servers(model.scales, ranked, goal)
            cut, price = _cut_cells(model, ordered, share, side)
            price *= 1 + (_JITTER - 1) * np.random.random()
            if price < least:
                least, best = price, (ordered, cut, ranked, split)
        ordered, cut, ranked, split = best
        pending.append((ordered[:cut], ranked[:split]))
        pending.append((ordered[cut:], ranked[split:]))
    return True


@fast_kernel
def _centre_cells(
    model: CostModel, owners: Owners, cells: Int32Array, group: Mask
) -> tuple[Int32Array, int]:
    """A row for each server of the group: the server, and the cell at its centre of weight."""
    sums = np.zeros((len(group), 3))
    for cell in cells:
        weight, owner = model.weights[cell, SOON] + 1e-9, owners[cell]
        sums[owner, 0] += weight * (cell % model.columns)
        sums[owner, 1] += weight * (cell // model.columns)
        sums[owner, 2] += weight
    centres, count = np.empty((len(group), 2), np.int32), 0
    for server in range(len(group)):
        weight = max(sums[server, 2], 1e-12)
        column, row = int(sums[server, 0] / weight + 0.5), int(sums[server, 1] / weight + 0.5)
        centres[count, 0], centres[count, 1] = server, row * model.columns + column
        count += group[server]
    return centres, count


@fast_kernel
def _order_along(model: CostModel, cells: Int32Array, dx: int, dy: int) -> Int32Array:
    """The indexes that sort cells along a direction, and across it where they are level."""
    columns, rows = model.columns, len(model.homes) // model.columns
    keys, order = np.empty(len(cells), np.int32), np.arange(len(cells)).astype(np.int32)
    for x, y in ((1 - dx, dx), (dx, dy)):
        for at in range(len(cells)):
            row, column = divmod(cells[order[at]], columns)
            keys[at] = x * column + y * row + rows
        order = order[sorted_by(keys, columns + 2 * rows)[0]]
    return order


@fast_kernel
def _split_servers(scales: FloatArray, servers: Int32Array, goal: float) -> tuple[int, float]:
    """How many of the first servers come nearest to `goal` of the capacity, and their share."""
    total = 0.0
    for at in range(len(servers)):
        total += 1 / scales[servers[at, 0]]
    split, share = 1, 1 / scales[servers[0, 0]] / total
    while split < len(servers) - 1:
        more = 1 / scales[servers[split, 0]] / total
        if share + more / 2 > goal:
            break
        split, share = split + 1, share + more
    return split, share


@fast_kernel
def _cut_cells(
    model: CostModel, cells: Int32Array, share: float, side: np.ndarray
) -> tuple[int, float]:
    """How many of the first cells hold `share` of the weight, and the price of cutting there."""
    left = 0.0
    for cell in cells:
        left += share * (model.weights[cell, SOON] + 1e-9)
        side[cell] = 1
    cut = 0
    while cut < len(cells) - 1 and (cut == 0 or left > model.weights[cells[cut], SOON] / 2):
        left -= model.weights[cells[cut], SOON] + 1e-9
        side[cells[cut]] = 0
        cut += 1
    price = 0.0
    for cell in cells[:cut]:
        for pair in range(model.starts[cell], model.starts[cell + 1]):
            price += model.cuts[pair, 0] * side[model.others[pair]]
    for cell in cells[cut:]:
        side[cell] = 0
    return cut, price
