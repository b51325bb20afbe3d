"""Simulated annealing over border cells. A region never splits or empties here."""

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Mask, Owners, wide
from zonemesh.balancer.search.cost import (
    LATER,
    SOON,
    VARIANCE,
    CostModel,
    best_levels,
    expected_peak,
    fast_kernel,
    strain,
)
from zonemesh.world.groups import can_leave

# Reading this many pairs takes about as long as the rest of trying a move.
PAIRS_PER_WORK = 24


@fast_kernel
def anneal(
    prices: CostModel,
    owners: Owners,
    loads: FloatArray,
    levels: tuple[float, float],
    cells: Int32Array,
    group: Mask,
    temperature: float,
    sweeps: int,
) -> int:
    """Trade a group of servers' `cells` among them, cooling to zero. Returns the work done.

    Indexes are unsigned throughout, which spares each one a test for wrapping round.
    """
    sides, starts, others, cuts = prices.sides, prices.starts, prices.others, prices.cuts
    weights, homes, moves, heat = prices.weights, prices.homes, prices.moves, prices.heat
    scales, floors, caution = prices.scales, prices.floors, prices.caution
    index, strains, everyone = np.uint32, np.empty(len(loads)), group.all()
    # Every cell on a border is listed; one found not to be is dropped until a neighbour moves.
    border, count = cells.copy(), len(cells)
    listed = np.zeros(len(owners), np.bool_)
    for cell in cells:
        listed[cell] = True
    dice = np.uint64(np.random.random() * 2.0**62)
    work = 0
    for sweep in range(sweeps):
        if everyone and sweep % 4 == 0:
            levels = best_levels(prices, loads)
        if everyone or sweep == 0:
            expected_peak(prices, loads, levels, strains)
        warmth = temperature * max(1 - (sweep + 1) / (0.9 * sweeps), 0.0) ** 2
        for at in range(count - 1, -1, -1):
            cell = index(border[at])
            dice = dice * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            giver = taker = index(owners[cell])
            for turn in range(4):
                near = sides[cell, (index(dice >> np.uint64(62)) + turn) & 3]
                other = index(owners[index(near) if near >= 0 else cell])
                taker = other if (other != giver) & group[other] else taker
            if taker == giver:
                count -= 1
                listed[cell], border[at] = False, border[count]
                continue

            change = moves[cell] * (int(homes[cell] == giver) - int(homes[cell] == taker))
            lost = gained = weights[cell, VARIANCE]
            for pair in range(index(starts[cell]), index(starts[cell + 1])):
                other = index(owners[index(others[pair])])
                change += cuts[pair, 0] * (int(other == giver) - int(other == taker))
                lost += cuts[pair, 1] * (1 - 2 * (other == giver))
                gained += cuts[pair, 1] * (1 - 2 * (other == taker))
            work += PAIRS_PER_WORK + starts[cell + 1] - starts[cell]
            soon, later = weights[cell, SOON], weights[cell, LATER]
            less = loads[giver, 0] - soon, loads[giver, 1] - later, loads[giver, 2] - lost
            more = loads[taker, 0] + soon, loads[taker, 1] + later, loads[taker, 2] + gained
            relieved = strain(less, scales[giver], floors[giver], levels, caution)
            burdened = strain(more, scales[taker], floors[taker], levels, caution)
            change += relieved + burdened - strains[giver] - strains[taker]
            luck = (index(dice >> np.uint64(30)) / 2.0**32) ** 3
            if change >= warmth * heat[cell] * luck or not can_leave(sides, owners, wide(cell)):
                continue

            owners[cell], strains[giver], strains[taker] = taker, relieved, burdened
            loads[giver, 0], loads[giver, 1], loads[giver, 2] = less
            loads[taker, 0], loads[taker, 1], loads[taker, 2] = more
            for side in range(4):
                near = sides[cell, side]
                if near >= 0 and not listed[near] and group[owners[near]]:
                    listed[near], border[count] = True, near
                    count += 1
    return work // PAIRS_PER_WORK
