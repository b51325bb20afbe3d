"""The moves that `ppo` chooses from, and how each is carried out.

A move is a row (kind, cell, taker). None leaves a region in pieces or a server with no cell:
a move that would is refused, and so never reaches the policy.
"""

import heapq

import numpy as np

from balancer.arrays import Ints
from balancer.compiling import inner_kernel, wide
from balancer.groups import can_leave
from balancer.strategies.ppo_draft import Draft, hand_over, least, rough_changes
from balancer.strategies.ppo_prospect import BLEND, FORCED

SINGLE, POCKET, RELAY, REACH, JUMP, SWAP = range(6)
"""SINGLE hands a border cell to a neighbouring server. POCKET adds what the cell would cut off.
RELAY has the taker pass one of its own cells on. REACH takes a path to a cell further off. JUMP
leaves the taker's region to a neighbour, and starts it again in that one's or the cell's. SWAP has
the taker and the cell's owner trade regions."""
KINDS = 6

_MOST_SEARCHED = 250
_MOST_GROWN = 12


@inner_kernel
def border_offers(draft: Draft, cells: Ints) -> Ints:
    """(cell, taker) for each of these cells not yet picked, and each other server beside it."""
    offers, count = np.empty((4 * len(cells), 2), np.int32), 0
    for cell in cells:
        if draft.picked[cell]:
            continue
        first = count
        for side in range(4):
            near = draft.sides[cell, side]
            if near >= 0 and draft.owners[near] != draft.owners[cell]:
                known = False
                for index in range(first, count):
                    known |= offers[index, 1] == draft.owners[near]
                offers[count, 0], offers[count, 1] = cell, draft.owners[near]
                count += not known
    return offers[:count]


@inner_kernel
def carried_out(draft: Draft, kind: int, cell: int, taker: int, border: Ints) -> bool:
    """Make a move, given the cells on borders. If refused, it leaves a journal to take back."""
    donor = wide(draft.owners[cell])
    if kind == REACH:
        return _reached(draft, cell, taker) and _grown(draft, cell, taker, donor)
    if kind == JUMP:
        return _jumped(draft, donor, taker, border)
    if kind == SWAP:
        if donor == taker:
            return False
        for found in cells_of(draft, donor, taker):
            hand_over(draft, wide(found), wide(donor + taker - draft.owners[found]))
        return True
    if not _taken(draft, cell, taker):
        return False
    if kind == RELAY:
        return _best_handed(draft, _owned(draft, border, taker), wide(-1), np.inf) >= 0
    return True


@inner_kernel
def cells_of(draft: Draft, server: int, other: int) -> Ints:
    """The cells of two servers, or of one named twice."""
    found, count = np.empty(len(draft.owners) + 1, np.int32), 0
    for cell in range(len(draft.owners)):
        found[count] = cell
        count += (draft.owners[cell] == server) | (draft.owners[cell] == other)
    return found[:count]


@inner_kernel
def best_prize(draft: Draft, cells: Ints, taker: int) -> int:
    """Of these cells' heavier ones, the best for a server to take wherever it lies, or −1."""
    offers, count, total = np.empty((len(cells), 2), np.int32), 0, 0.0
    for cell in cells:
        total += draft.cells[cell, BLEND]
    for cell in cells:
        offers[count, 0], offers[count, 1] = cell, taker
        count += not draft.picked[cell] and draft.cells[cell, BLEND] * len(cells) > total / 4
    changes = rough_changes(draft, offers[:count])
    return offers[least(changes[:, 0]), 0] if count else -1


@inner_kernel
def _owned(draft: Draft, cells: Ints, server: int) -> Ints:
    found, count = np.empty(len(cells) + 1, np.int32), 0
    for cell in cells:
        found[count] = cell
        count += draft.owners[cell] == server
    return found[:count]


@inner_kernel
def _best_handed(draft: Draft, cells: Ints, taker: int, limit: float) -> int:
    """Hand on the best of these cells (to anyone, if `taker` is −1) that costs under `limit`."""
    offers = border_offers(draft, cells)
    changes, best = rough_changes(draft, offers), -1
    for index in range(len(offers)):
        cell = offers[index, 0]
        wanted = (taker < 0 or offers[index, 1] == taker) and cell != draft.journal[1, 0]
        worth = changes[index, 0] < limit and draft.cells[cell, BLEND] > 0
        if wanted and worth and can_leave(draft.sides, draft.owners, cell):
            best, limit = index, changes[index, 0]
    if best < 0:
        return -1
    hand_over(draft, wide(offers[best, 0]), wide(offers[best, 1]))
    return offers[best, 0]


@inner_kernel
def _grown(draft: Draft, cell: int, taker: int, donor: int) -> bool:
    """Let the taker spread from a cell that it has just won, while that lowers the rough cost."""
    around = np.empty(4 * _MOST_GROWN, np.int32)
    count = 0
    for _ in range(_MOST_GROWN):
        for side in range(4):
            around[count] = draft.sides[cell, side]
            count += draft.sides[cell, side] >= 0
        cell = _best_handed(draft, _owned(draft, around[:count], donor), taker, 0.0)
        if cell < 0:
            break
    return True


@inner_kernel
def _flooded(draft: Draft, start: int, mark: int, count: int) -> tuple[int, float]:
    """Mark a cell's group and list it from `count` on. Gives the new count, and its weight."""
    marks, found, owners = draft.scratch[0], draft.scratch[1], draft.owners
    marks[start], found[count] = mark, start
    head, count, weight = count, count + 1, 0.0
    while head < count:
        cell = found[head]
        head += 1
        weight += draft.cells[cell, BLEND] + 1e-9
        for side in range(4):
            near = draft.sides[cell, side]
            if near >= 0 and not marks[near] and owners[near] == owners[start]:
                marks[near], found[count] = mark, near
                count += 1
    return count, weight


@inner_kernel
def _taken(draft: Draft, cell: int, taker: int) -> bool:
    """Hand a cell over, and with it all but the heaviest of the pieces that it held together."""
    donor, whole = draft.owners[cell], can_leave(draft.sides, draft.owners, cell)
    hand_over(draft, cell, taker)
    if whole:
        return True
    marks, count, kept, heaviest = draft.scratch[0], wide(0), 0, -1.0
    for side in range(4):
        near = draft.sides[cell, side]
        if near >= 0 and draft.owners[near] == donor and not marks[near]:
            count, weight = _flooded(draft, wide(near), side + 1, count)
            if weight > heaviest:
                kept, heaviest = side + 1, weight
    for found in draft.scratch[1, :count]:
        if marks[found] != kept:
            hand_over(draft, wide(found), taker)
        marks[found] = 0
    return count > 0


@inner_kernel
def _reached(draft: Draft, goal: int, taker: int) -> bool:
    """Take the lightest path from the taker's region to a cell."""
    marks, seen, towards = draft.scratch[0], draft.scratch[1], draft.scratch[2]
    marks[goal], seen[0], towards[goal] = 1, goal, -1
    front, count, start = [(0.0, goal)], 1, -1
    while front and start < 0 and count < _MOST_SEARCHED:
        cost, cell = heapq.heappop(front)
        for side in range(4):
            near = wide(draft.sides[cell, side])
            if near >= 0 and draft.owners[near] == taker:
                start = cell
            elif near >= 0 and not marks[near]:
                marks[near], seen[count], towards[near] = 1, near, cell
                count += 1
                toll = draft.cells[near, BLEND] + draft.cells[near, FORCED] + 0.05 / len(marks)
                heapq.heappush(front, (cost + toll, near))
    for cell in seen[:count]:
        marks[cell] = 0
    while start >= 0:
        if draft.owners[start] != taker and not _taken(draft, wide(start), taker):
            return False
        start = wide(towards[start])
    return draft.owners[goal] == taker


@inner_kernel
def _jumped(draft: Draft, donor: int, taker: int, border: Ints) -> bool:
    """Leave the taker's region to the neighbour with most room, and start again elsewhere."""
    anchor, heir, most_room = -1, donor, -np.inf
    for own in _owned(draft, border, taker):
        for side in range(4):
            near = draft.sides[own, side]
            other = draft.owners[near] if near >= 0 else taker
            room = draft.shares[other] - draft.loads[other, BLEND]
            if other != taker and room > most_room:
                anchor, heir, most_room = wide(own), wide(other), room
    if anchor >= 0:
        count, _ = _flooded(draft, anchor, wide(1), wide(0))
        for found in draft.scratch[1, :count]:
            draft.scratch[0, found] = 0
            hand_over(draft, wide(found), heir)
    cell = best_prize(draft, cells_of(draft, heir if donor == taker else donor, heir), taker)
    if cell < 0 or draft.owners[cell] == taker:
        return False
    donor = wide(draft.owners[cell])
    for own in _owned(draft, border, donor):
        # A server may share one island at most, or it would hold a fragment.
        if draft.islands[own] != draft.islands[cell]:
            return False
    return _taken(draft, wide(cell), taker) and _grown(draft, cell, taker, donor)
