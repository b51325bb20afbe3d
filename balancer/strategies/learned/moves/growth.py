"""The one way in which a move takes shape: a patch of cells that grows towards a point."""

import math

import numpy as np

from zonemesh.arrays import wide
from zonemesh.balancer.strategies.learned.moves.draft import (
    BUILDING,
    MOVES,
    OFFERED,
    STEPS,
    Draft,
    hand_over,
    leaf_kernel,
    offer,
)
from zonemesh.balancer.strategies.learned.moves.regions import Regions
from zonemesh.balancer.strategies.learned.moves.tables import SOON, Tables
from zonemesh.world.groups import can_leave

# A patch stops at these multiples of the taker's share of the fleet, and of the giver's load.
_MOST_TAKEN, _MOST_GIVEN = 1.2, 0.9


@leaf_kernel
def grow_patch(
    draft: Draft,
    tables: Tables,
    regions: Regions,
    start: int,
    taker: int,
    centre: int,
    most_cells: int,
    stride: float,
) -> None:
    """Hand over `start`, then its owner's cells that touch those taken, nearest `centre` first.

    The move is offered whenever its load has grown by `stride` of the taker's share, and at the
    end. Distances are stretched along a random axis, so that shapes range from discs to strips.
    """
    owners, queue, distances = draft.owners, regions.queue, regions.distances
    giver, share = owners[start], draft.fleet[taker, 0]
    giver_load = draft.moves[BUILDING, draft.slots[giver], SOON]
    most_load = max(min(_MOST_TAKEN * share, _MOST_GIVEN * giver_load), 0.0)
    centre_y, centre_x = divmod(np.uint32(centre), np.uint32(tables.columns))
    x, y = centre_x + np.random.random() - 0.5, centre_y + np.random.random() - 0.5
    stretch = math.exp(12 * (np.random.random() - 0.5))
    queue[0], queued, taken, unoffered = start, 1, 0, False
    load, offered_load = 0.0, 0.0 if stride else -1.0
    while queued and taken < most_cells and load <= most_load:
        if draft.counters[STEPS] == len(draft.steps) or draft.counters[OFFERED] == MOVES:
            break
        nearest, least = 0, distances[0]
        for entry in range(1, queued):
            if distances[entry] < least:
                nearest, least = entry, distances[entry]
        cell, queued = wide(queue[nearest]), queued - 1
        queue[nearest], distances[nearest] = queue[queued], distances[queued]
        if owners[cell] != giver or not can_leave(tables.sides, owners, cell):
            continue
        hand_over(draft, tables, cell, taker)
        taken, load = taken + 1, load + tables.cells[cell, SOON]
        unoffered = load - offered_load <= stride * share
        if not unoffered:
            offer(draft)
            offered_load = load
        for side in range(4 * (taken < most_cells)):
            near = tables.sides[cell, side]
            if near >= 0 and owners[near] == giver:
                row, column = divmod(np.uint32(near), np.uint32(tables.columns))
                queue[queued] = near
                distances[queued] = (column - x) ** 2 * stretch + (row - y) ** 2
                queued += 1
    if unoffered:
        offer(draft)
