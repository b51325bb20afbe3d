"""Moves along the borders between three neighbouring servers.

- A patch: a few cells pass to the server beside them.
- A path: a server takes a line of cells into its neighbour's region.
- A relay: one or two cells pass to a server, which passes others on to a third, or back.
"""

import numpy as np

from zonemesh.arrays import wide
from zonemesh.balancer.strategies.learned.moves.draft import (
    BOOKMARK,
    MOVES,
    OFFERED,
    TRIO,
    Draft,
    begin_list,
    bookmark,
    inlined_kernel,
    leaf_kernel,
    undo_to,
)
from zonemesh.balancer.strategies.learned.moves.growth import grow_patch
from zonemesh.balancer.strategies.learned.moves.regions import (
    Regions,
    draw_cell,
    draw_edge,
    draw_neighbour,
)
from zonemesh.balancer.strategies.learned.moves.tables import Tables

_PATH_ODDS, _RELAY_ODDS = 0.06, 0.6
_LARGEST_PATCH, _RELAY_ENDINGS = 8, 3
_PATH_STRIDE = 0.03


@leaf_kernel
def offer_border_moves(
    draft: Draft, tables: Tables, regions: Regions, server: int, neighbour: int
) -> None:
    """Fill the list for two servers that touch, and a third that touches either."""
    begin_list(draft, server, neighbour, _draw_third(draft, tables, regions, server, neighbour))
    owners, edges, starts = draft.owners, regions.shared_edges, _list_shared_edges(draft, regions)
    for _ in range(min(MOVES, 2 * starts[TRIO])):
        if draft.counters[OFFERED] == MOVES:
            break
        edge, kind = draw_edge(tables, edges, 0, starts[TRIO]), np.random.random()
        cell, taker = wide(edges[edge, 0]), wide(owners[edges[edge, 1]])
        centre, size, stride = cell, 1 + int(_LARGEST_PATCH * np.random.random() ** 3), 0.0
        if kind < _PATH_ODDS:
            centre, stride = draw_cell(regions, owners[cell]), _PATH_STRIDE
            size += abs(centre // tables.columns - cell // tables.columns)
            size += abs(centre % tables.columns - cell % tables.columns)
        relay, before = kind > 1 - _RELAY_ODDS, draft.counters[OFFERED]
        size = min(size, 2) if relay else size
        grow_patch(draft, tables, regions, cell, taker, centre, size, stride)
        first, stop = starts[draft.slots[taker]], starts[draft.slots[taker] + 1]
        if relay and before < draft.counters[OFFERED] and first < stop:
            bookmark(draft)
            for _ in range(_RELAY_ENDINGS):
                edge = draw_edge(tables, edges, first, stop)
                cell, near = wide(edges[edge, 0]), wide(edges[edge, 1])
                if _is_shared(draft, cell, near):
                    grow_patch(
                        draft, tables, regions, cell, wide(owners[near]), cell, size + 1, 0.0
                    )
                    undo_to(draft, BOOKMARK)
        undo_to(draft, 0)


@inlined_kernel
def _draw_third(draft: Draft, tables: Tables, regions: Regions, one: int, other: int) -> int:
    """A server that touches either of two; the dummy if a few draws find none."""
    for attempt in range(4):
        third = draw_neighbour(regions, tables, draft.owners, one if attempt % 2 else other)
        if third != one and third != other:
            return third
    return len(draft.fleet) - 1


@inlined_kernel
def _is_shared(draft: Draft, cell: int, near: int) -> bool:
    """Whether two cells belong to different servers of the trio."""
    one, other = draft.owners[cell], draft.owners[near]
    return (one != other) & (draft.slots[one] >= 0) & (draft.slots[other] >= 0)


@inlined_kernel
def _list_shared_edges(draft: Draft, regions: Regions) -> tuple[int, int, int, int]:
    """Fill `regions.shared_edges`. Returns where each server's begin, and where the last's end."""
    edges = regions.shared_edges
    count = second_start = third_start = 0
    for server in draft.trio:
        second_start, third_start = third_start, count
        for edge in range(regions.spans[server, 2], regions.spans[server, 3]):
            edges[count, 0], edges[count, 1] = regions.edges[edge, 0], regions.edges[edge, 1]
            count += _is_shared(draft, wide(edges[count, 0]), wide(edges[count, 1]))
    return wide(0), second_start, third_start, count
