"""Whose turn it is, and which kind of list it gets.

Moves are drawn at random, and no cost picks or ranks them. None splits a region, or leaves a
server without cells.
"""

import numpy as np

from zonemesh.arrays import wide
from zonemesh.balancer.strategies.learned.moves.border_moves import offer_border_moves
from zonemesh.balancer.strategies.learned.moves.draft import (
    LISTS_LEFT,
    PATIENCE,
    ROUGH_ROUNDS,
    SERVER,
    Draft,
    leaf_kernel,
)
from zonemesh.balancer.strategies.learned.moves.regions import (
    Regions,
    draw_between,
    draw_neighbour,
    index_regions,
)
from zonemesh.balancer.strategies.learned.moves.relocations import offer_relocations
from zonemesh.balancer.strategies.learned.moves.tables import AREA, Tables

_RELOCATION_ODDS = 0.15
_NEIGHBOUR_ODDS = 0.6
"""How often the server that relocates is a neighbour, and not just any other."""


@leaf_kernel
def offer_next_list(draft: Draft, tables: Tables, regions: Regions) -> bool:
    """Fill the draft's list for the next server. False when the plan is finished."""
    servers, counters, skipped = len(draft.fleet) - 1, draft.counters, 0
    while counters[LISTS_LEFT] > 0 and skipped < servers:
        server = counters[SERVER] + 1
        if server >= servers:
            server = 0
            index_regions(regions, tables, draft.owners)
            draft.changed[:] = False
            counters[ROUGH_ROUNDS] -= 1
        counters[SERVER] = server
        if draft.declined[server] >= counters[PATIENCE] or not draft.totals[server, AREA]:
            skipped += 1
            continue
        counters[LISTS_LEFT] -= 1
        neighbour = draw_neighbour(regions, tables, draft.owners, server)
        alone = neighbour == server
        if alone or counters[ROUGH_ROUNDS] >= 0 or np.random.random() < _RELOCATION_ODDS:
            helper = wide((server + draw_between(1, servers)) % servers)
            if not alone and np.random.random() < _NEIGHBOUR_ODDS:
                helper = neighbour
            if draft.totals[helper, AREA] and not (draft.changed[server] or draft.changed[helper]):
                offer_relocations(draft, tables, regions, server, helper)
                return True
        if not alone:
            offer_border_moves(draft, tables, regions, server, neighbour)
            return True
    return False
