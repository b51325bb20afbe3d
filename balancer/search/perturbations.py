"""Changes too large for annealing to reach a cell at a time. Each leaves no fragment, or fails."""

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray, Int32Array, Mask, Owners, wide
from zonemesh.balancer.search.bisection import bisect
from zonemesh.balancer.search.cost import SOON, CostModel, fast_kernel

STAY, SWAP, JUMP, REACH, RECUT = range(5)
"""No change; two servers exchange regions; one gives up its own for a part of another's; one takes
a cell of another's, and a corridor to it; the whole group is divided afresh."""


@fast_kernel
def draw_index(odds: FloatArray) -> int:
    """A random index, in proportion to the odds."""
    left = np.random.random() * odds.sum()
    for index in range(len(odds)):
        left -= odds[index]
        if left < 0:
            return index
    return len(odds) - 1


@fast_kernel
def perturb(
    model: CostModel,
    owners: Owners,
    cells: Int32Array,
    group: Mask,
    kind: int,
    helped: int,
    helper: int,
) -> bool:
    """Let one server of a group relieve another. On failure, `owners` is invalid at `cells`."""
    if kind == RECUT:
        return bisect(model, owners, cells, group) and reconnect(model, owners, cells, group)
    if kind == SWAP:
        for cell in cells:
            if owners[cell] == helped or owners[cell] == helper:
                owners[cell] = helped + helper - owners[cell]
        return True
    odds = np.empty(len(cells))
    for at in range(len(cells)):
        odds[at] = (owners[cells[at]] == helped) * (model.weights[cells[at], SOON] + 1e-9)
    if odds.sum() == 0:
        return False
    goal = cells[draw_index(odds)]
    unseen, around = np.zeros(len(owners), np.bool_), np.empty(len(cells), np.int32)
    for cell in cells:
        unseen[cell] = cell != goal
    around[0], towards_goal = goal, np.empty(len(owners), np.int32)
    count = _flood(model.sides, unseen, around, wide(1), towards_goal)
    share = 0.0
    if kind == JUMP:
        share = np.random.random() / model.scales[helper]
        for cell in cells:
            if owners[cell] == helper:
                owners[cell] = NOBODY
    for cell in around[:count]:
        if owners[cell] == helper:
            while cell != goal:
                cell = towards_goal[cell]
                owners[cell] = helper
            break
    for cell in around[:count]:
        owners[cell] = helper
        share -= model.weights[cell, SOON]
        if share <= 0:
            break
    return reconnect(model, owners, cells, group)


@fast_kernel
def reconnect(model: CostModel, owners: Owners, cells: Int32Array, group: Mask) -> bool:
    """Keep each server's heaviest piece and whole islands, and let those grow over the rest.

    False if that leaves a cell out of reach, or a server of the group with nothing.
    """
    sides, pieces = model.sides, np.empty(len(owners), np.int32)
    for cell in cells:
        pieces[cell] = -1
    queue, whole = np.empty(len(cells), np.int32), np.zeros(len(cells), np.bool_)
    main_piece, main_weight = np.empty(len(group), np.int32), np.zeros(len(group))
    empty = group.copy()
    for piece in range(len(cells)):
        owner = owners[cells[piece]]
        if pieces[cells[piece]] >= 0 or owner == NOBODY:
            continue
        queue[0], pieces[cells[piece]], whole[piece] = cells[piece], piece, True
        count, at, weight, empty[owner] = 1, 0, 0.0, False
        while at < count:
            weight += model.weights[queue[at], SOON] + 1e-9
            for side in range(4):
                near = sides[queue[at], side]
                if near >= 0 and owners[near] != owner:
                    whole[piece] = False
                elif near >= 0 and pieces[near] < 0:
                    queue[count], pieces[near] = near, piece
                    count += 1
            at += 1
        if not whole[piece] and weight > main_weight[owner]:
            main_piece[owner], main_weight[owner] = piece, weight
    free, kept = np.zeros(len(owners), np.bool_), wide(0)
    for cell in cells:
        piece = pieces[cell]
        free[cell] = piece < 0 or not (whole[piece] or piece == main_piece[owners[cell]])
        if not free[cell]:
            queue[kept] = cell
            kept += 1
    grown_from = pieces
    count = _flood(sides, free, queue, kept, grown_from)
    for cell in queue[kept:count]:
        owners[cell] = owners[grown_from[cell]]
    for server in range(len(group)):
        if empty[server]:
            return False
    return count == len(cells)


@fast_kernel
def _flood(
    sides: Int32Array, allowed: Mask, queue: Int32Array, count: int, came_from: Int32Array
) -> int:
    """Extend queue[:count] breadth first through allowed cells, using them up; its new length."""
    at = 0
    while at < count:
        for side in range(4):
            near = sides[queue[at], side]
            if near >= 0 and allowed[near]:
                allowed[near] = False
                queue[count], came_from[near] = near, queue[at]
                count += 1
        at += 1
    return count
