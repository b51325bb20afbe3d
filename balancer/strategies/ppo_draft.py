"""A plan that `ppo` is working on: cells handed over, the running totals, and a rough cost.

Every change goes into a journal, so that a move can be tried and taken back. The rough cost only
draws up the shortlist of moves. The policy chooses among them.
"""

import math
from typing import NamedTuple

import numpy as np

from balancer.arrays import NOBODY, Bools, Floats, Ints, Owners
from balancer.compiling import inner_kernel, kernel
from balancer.strategies.ppo_prospect import BLEND, FLOWS, FORCED, HABITS, LINKS, VARIANCE, Prospect
from balancer.world import World

SIDES, MOVED, BAR = range(3, 6)
"""After the columns by pair in `Draft.totals`: sides cut, the waste of the avatars forced, and the
utilisation that one server is expected to pass."""

# The rough cost's prices, against 1 for the expected peak.
_BORDER_PRICES = (1.1, 0.8, 0.9)
_FORCED_PRICE = 0.36
_SPREAD_PRICE = 0.3
SIDE_PRICE = 0.05
"""The cost of a border along every side of every cell. It keeps regions round on empty ground."""
_LEAST_VARIANCE = 0.02**2


class Draft(NamedTuple):
    sides: Ints
    islands: Ints
    shares: Floats
    """Each server's share of the fleet's capacity."""
    cells: Floats
    starts: Ints
    others: Ints
    pairs: Floats
    before: Owners
    """The plan in force."""
    owners: Owners
    picked: Bools
    """Cells that a move has started from. None is picked twice, so planning ends."""
    loads: Floats
    """`cells` added up by owner."""
    totals: Floats
    journal: Ints
    """Row 0 holds the number of rows after it, each a cell and its owner before a hand-over."""
    scratch: Ints
    """Three rows by cell for searches. The first is all zeros between them."""


def draft_of(
    world: World, capacities: Floats, prospect: Prospect, before: Owners, owners: Owners
) -> Draft:
    """A draft that starts from `owners`, a whole plan with no fragments."""
    draft = Draft(
        world.sides,
        world.islands,
        capacities / capacities.sum(),
        *prospect[:4],
        before.astype(np.int32),
        owners.astype(np.int32),
        np.zeros(world.cells, bool),
        np.zeros((len(capacities), prospect.cells.shape[1])),
        np.zeros(BAR + 1),
        np.zeros((4 * world.cells + 64, 2), np.int32),
        np.zeros((3, world.cells), np.int32),
    )
    open_cells = owners != NOBODY
    np.add.at(draft.loads, owners[open_cells], prospect.cells[open_cells])
    return draft


@kernel
def hand_over(draft: Draft, cell: int, taker: int) -> None:
    """Give one cell to a server, whatever that does to the regions."""
    owners, totals, journal = draft.owners, draft.totals, draft.journal
    donor = owners[cell]
    for row in range(draft.starts[cell], draft.starts[cell + 1]):
        other = owners[draft.others[row]]
        sign = int(other == donor) - int(other == taker)
        for column in (LINKS, FLOWS, HABITS):
            totals[column] += sign * draft.pairs[row, column]
    for side in range(4):
        near = draft.sides[cell, side]
        if near >= 0:
            sign = int(owners[near] == donor) - int(owners[near] == taker)
            totals[SIDES] += sign / (2 * len(owners))
    home = draft.before[cell]
    totals[MOVED] += (int(home == donor) - int(home == taker)) * draft.cells[cell, FORCED]
    for column in range(draft.cells.shape[1]):
        draft.loads[donor, column] -= draft.cells[cell, column]
        draft.loads[taker, column] += draft.cells[cell, column]
    owners[cell] = taker
    journal[0, 0] += 1
    journal[journal[0, 0], 0], journal[journal[0, 0], 1] = cell, donor


@kernel
def take_back(draft: Draft, loads: Floats, totals: Floats) -> None:
    """Undo the journal. `loads` and `totals` are copies from when it was empty."""
    for row in range(draft.journal[0, 0], 0, -1):
        draft.owners[draft.journal[row, 0]] = draft.journal[row, 1]
    draft.journal[0, 0] = 0
    for server in range(len(loads)):
        for column in range(loads.shape[1]):
            draft.loads[server, column] = loads[server, column]
    for column in range(len(totals)):
        draft.totals[column] = totals[column]


@inner_kernel
def least(values: Floats) -> int:
    """The index of the least value. NumPy's argmin takes Numba seconds to compile."""
    best = 0
    for index in range(len(values)):
        if values[index] < values[best]:
            best = index
    return best


@inner_kernel
def _width(variance: float, share: float) -> float:
    """The scale of the logistic curve that is closest to a server's normal scatter."""
    return 0.6 * math.sqrt(max(variance, 0.0) / (share * share) + _LEAST_VARIANCE)


@inner_kernel
def excess(load: float, variance: float, share: float, bar: float) -> float:
    """How far a server is expected to pass the bar. Bar + all excesses bounds the expected peak."""
    width = _width(variance, share)
    over = (load / share - bar) / width
    return width * (max(over, 0.0) + math.log1p(math.exp(-abs(over))))


@inner_kernel
def server_cost(load: float, variance: float, share: float, bar: float) -> float:
    # The square draws load towards idle servers that are too far off to relieve the peak at once.
    return excess(load, variance, share, bar) + _SPREAD_PRICE * (load - share) ** 2 / share


@inner_kernel
def set_bar(draft: Draft) -> None:
    """Put the bar where its bound on the expected peak is tightest."""
    loads, shares = draft.loads, draft.shares
    low, high = 0.0, 0.0
    for server in range(len(shares)):
        high = max(high, loads[server, BLEND] / shares[server] + 1)
    for _ in range(14):
        bar, above = (low + high) / 2, 0.0
        for server in range(len(shares)):
            width = _width(loads[server, VARIANCE], shares[server])
            above += 1 / (1 + math.exp((bar - loads[server, BLEND] / shares[server]) / width))
        low, high = (bar, high) if above > 1 else (low, bar)
    draft.totals[BAR] = low


@inner_kernel
def rough_cost(draft: Draft) -> float:
    loads, totals = draft.loads, draft.totals
    cost = SIDE_PRICE * totals[SIDES] + _FORCED_PRICE * totals[MOVED]
    for column in (LINKS, FLOWS, HABITS):
        cost += _BORDER_PRICES[column] * totals[column]
    for server, share in enumerate(draft.shares):
        cost += server_cost(loads[server, BLEND], loads[server, VARIANCE], share, totals[BAR])
    return cost


@inner_kernel
def rough_changes(draft: Draft, offers: Ints) -> Floats:
    """For each (cell, taker), the change of rough cost if that cell alone were handed over.

    Column 0 is the whole change, and column 1 leaves out the taker's added load.
    """
    owners, loads, shares, bar = draft.owners, draft.loads, draft.shares, draft.totals[BAR]
    now, changes = np.full(len(shares), -1.0), np.empty((len(offers), 2))
    for index in range(len(offers)):
        cell, taker = offers[index, 0], offers[index, 1]
        donor, home = owners[cell], draft.before[cell]
        change = _FORCED_PRICE * (int(home == donor) - int(home == taker))
        change *= draft.cells[cell, FORCED]
        for row in range(draft.starts[cell], draft.starts[cell + 1]):
            other = owners[draft.others[row]]
            sign = int(other == donor) - int(other == taker)
            for column in (LINKS, FLOWS, HABITS):
                change += sign * _BORDER_PRICES[column] * draft.pairs[row, column]
        for side in range(4):
            near = draft.sides[cell, side]
            if near >= 0:
                sign = int(owners[near] == donor) - int(owners[near] == taker)
                change += sign * SIDE_PRICE / (2 * len(owners))
        for column in (1, 0):
            server, sign = (donor, -1) if column else (taker, 1)
            load, variance = loads[server, BLEND], loads[server, VARIANCE]
            if now[server] < 0:
                now[server] = server_cost(load, variance, shares[server], bar)
            load += sign * draft.cells[cell, BLEND]
            variance += sign * draft.cells[cell, VARIANCE]
            change += server_cost(load, variance, shares[server], bar) - now[server]
            changes[index, column] = change
    return changes
