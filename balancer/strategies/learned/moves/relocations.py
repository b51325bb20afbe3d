"""Large moves, in which a helper takes load from a server that it need not touch.

- The two swap regions.
- The helper takes a whole island from the server.
- The helper leaves its region to a neighbour, and takes a part of the server's. If that neighbour
  is the server itself, this draws a new border between the two.
"""

import numpy as np

from zonemesh.arrays import wide
from zonemesh.balancer.strategies.learned.moves.draft import (
    BOOKMARK,
    BUILDING,
    Draft,
    begin_list,
    bookmark,
    hand_over,
    inlined_kernel,
    leaf_kernel,
    offer,
    undo_to,
)
from zonemesh.balancer.strategies.learned.moves.growth import grow_patch
from zonemesh.balancer.strategies.learned.moves.regions import (
    Regions,
    draw_cell,
    draw_edge,
    draw_neighbour,
)
from zonemesh.balancer.strategies.learned.moves.tables import AREA, Tables

_SWAP_ODDS = 0.5
_NEW_REGIONS, _FROM_BORDER_ODDS, _STRIDE = 2, 0.6, 0.08
_ANY_ISLAND = -1


@leaf_kernel
def offer_relocations(
    draft: Draft, tables: Tables, regions: Regions, server: int, helper: int
) -> None:
    """Fill the list for two servers, neither of which has changed since it was indexed."""
    heir, dummy = draw_neighbour(regions, tables, draft.owners, helper), len(draft.fleet) - 1
    begin_list(draft, server, helper, dummy if heir in (server, helper) else heir)
    if draft.fleet[server, 0] != draft.fleet[helper, 0] and np.random.random() < _SWAP_ODDS:
        _hand_over_region(draft, tables, regions, server, helper, wide(_ANY_ISLAND))
        _hand_over_region(draft, tables, regions, helper, server, wide(_ANY_ISLAND))
        offer(draft)
        undo_to(draft, 0)

    shared = _shared_island(tables, regions, server)
    island = wide(tables.islands[draw_cell(regions, server)])
    if island != shared:
        _hand_over_region(draft, tables, regions, server, helper, island)
        if draft.moves[BUILDING, 0, AREA]:
            offer(draft)
        undo_to(draft, 0)

    if heir != helper:
        island = _shared_island(tables, regions, helper)
        _hand_over_region(draft, tables, regions, helper, heir, island)
    bookmark(draft)
    for _ in range(_NEW_REGIONS):
        cell = draw_cell(regions, server)
        if shared >= 0 and np.random.random() < _FROM_BORDER_ODDS:
            first, stop = regions.spans[server, 2], regions.spans[server, 3]
            cell = wide(regions.edges[draw_edge(tables, regions.edges, first, stop), 0])
        # A server that shared two islands would have a fragment.
        if shared < 0 or tables.islands[cell] == shared:
            grow_patch(draft, tables, regions, cell, helper, cell, len(draft.owners), _STRIDE)
            undo_to(draft, BOOKMARK)
    undo_to(draft, 0)


@leaf_kernel
def _hand_over_region(
    draft: Draft, tables: Tables, regions: Regions, giver: int, taker: int, island: int
) -> None:
    """Hand over the cells that a server had on an island when it was indexed."""
    for entry in range(regions.spans[giver, 0], regions.spans[giver, 1]):
        cell = wide(regions.cells[entry])
        if island == _ANY_ISLAND or tables.islands[cell] == island:
            hand_over(draft, tables, cell, taker)


@inlined_kernel
def _shared_island(tables: Tables, regions: Regions, server: int) -> int:
    """The one island on which a server touches another, or −1. Any others it owns whole."""
    first, stop = regions.spans[server, 2], regions.spans[server, 3]
    return wide(tables.islands[regions.edges[first, 0]] if first < stop else -1)
