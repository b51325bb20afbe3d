"""The few moves of each kind that look best at a glance, which `ppo` then tries in full."""

import numpy as np

from balancer.arrays import Floats, Ints
from balancer.compiling import inner_kernel, wide
from balancer.groups import can_leave
from balancer.strategies.ppo_draft import BAR, Draft, least, rough_changes, server_cost
from balancer.strategies.ppo_moves import (
    JUMP,
    POCKET,
    REACH,
    RELAY,
    SINGLE,
    SWAP,
    best_prize,
    border_offers,
    cells_of,
)
from balancer.strategies.ppo_prospect import BLEND, FORCED, VARIANCE

_WANTED = ((SINGLE, 6), (POCKET, 4), (RELAY, 4))
_FAR_TAKERS = 2


@inner_kernel
def proposed_moves(draft: Draft, border: Ints, use: Floats) -> list[tuple[int, int, int]]:
    """(kind, cell, taker) for each move, given the cells on borders and the utilisations."""
    offers = border_offers(draft, border)
    changes = rough_changes(draft, offers)
    ranks = np.full((3, len(offers)), np.inf)
    for index in range(len(offers)):
        cell = offers[index, 0]
        alone, loaded = can_leave(draft.sides, draft.owners, cell), draft.cells[cell, BLEND] > 0
        if loaded or changes[index, 0] < -1e-12:
            ranks[SINGLE if alone else POCKET, index] = changes[index, 0]
        if alone and loaded:
            ranks[RELAY, index] = changes[index, 1]
    moves = _far_moves(draft, use)
    for kind, wanted in _WANTED:
        for _ in range(wanted if len(offers) else 0):
            best = least(ranks[kind])
            if ranks[kind, best] < np.inf:
                ranks[kind, best] = np.inf
                moves.append((kind, wide(offers[best, 0]), wide(offers[best, 1])))
    return moves


@inner_kernel
def _far_moves(draft: Draft, use: Floats) -> list[tuple[int, int, int]]:
    """Ways to relieve the busiest server that do not start from its border."""
    busiest = least(-use)
    crowd = cells_of(draft, busiest, busiest)
    moves = [(wide(JUMP), wide(0), busiest) for _ in range(0)]
    if not len(crowd):
        return moves
    own = wide(crowd[0])
    moves.append((SWAP, own, _swap_partner(draft, busiest)))
    moves.append((JUMP, own, busiest))
    idleness, lack = use.copy(), draft.shares * (use - use[busiest])
    for turn in range(min(_FAR_TAKERS, len(use) - 1)):
        taker = least(lack if turn else idleness)
        lack[taker] = np.inf
        cell = best_prize(draft, crowd, taker) if taker != busiest else -1
        if cell >= 0:
            moves.append((REACH, cell, taker))
            moves.append((JUMP, cell, taker))
    return moves


@inner_kernel
def _swap_partner(draft: Draft, busiest: int) -> int:
    loads, shares, bar = draft.loads, draft.shares, draft.totals[BAR]
    changes = np.full(len(shares), np.inf)
    for other in range(len(shares)):
        if shares[other] > shares[busiest]:
            changes[other] = loads[other, FORCED] / 3
            for region, server, sign in (
                (other, busiest, 1),
                (busiest, other, 1),
                (other, other, -1),
            ):
                load, variance = loads[region, BLEND], loads[region, VARIANCE]
                changes[other] += sign * server_cost(load, variance, shares[server], bar)
    best = least(changes)
    return best if changes[best] < np.inf else busiest
