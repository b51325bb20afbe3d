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
    peak_part,
)
from zonemesh.world.groups import can_leave

# Reading this many pairs takes about as long as the rest of trying a move.
PAIRS_PER_WORK = 24


@fast_kernel
def anneal(
    model: CostModel,
    owners: Owners,
    loads: FloatArray,
    levels: tuple[float, float],
    cells: Int32Array,
    group: Mask,
    temperature: float,
    sweeps: int,
) -> int:
    """Trade a group of servers' `cells` among them, cooling to zero. Returns the work done.

    Indexes are unsigned throughout, so Numba need not check them for negative values.
    """
    sides, starts, others, cuts = model.sides, model.starts, model.others, model.cuts
    weights, homes, moves, heat = model.weights, model.homes, model.moves, model.heat
    scales, floors, peak_parameters = model.scales, model.floors, model.peak_parameters
    index, peak_parts, everyone = np.uint32, np.empty(len(loads)), group.all()
    # Every cell on a border is listed; one found not to be is dropped until a neighbour moves.
    border, count = cells.copy(), len(cells)
    listed = np.zeros(len(owners), np.bool_)
    for cell in cells:
        listed[cell] = True
    random_bits = np.uint64(np.random.random() * 2.0**62)
    work = 0
    for sweep in range(sweeps):
        if everyone and sweep % 4 == 0:
            levels = best_levels(model, loads)
        if everyone or sweep == 0:
            expected_peak(model, loads, levels, peak_parts)
        sweep_temperature = temperature * max(1 - (sweep + 1) / (0.9 * sweeps), 0.0) ** 2
        for at in range(count - 1, -1, -1):
            cell = index(border[at])
            random_bits = random_bits * np.uint64(6364136223846793005) + np.uint64(
                1442695040888963407
            )
            giver = taker = index(owners[cell])
            for turn in range(4):
                near = sides[cell, (index(random_bits >> np.uint64(62)) + turn) & 3]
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
            relieved = peak_part(less, scales[giver], floors[giver], levels, peak_parameters)
            burdened = peak_part(more, scales[taker], floors[taker], levels, peak_parameters)
            change += relieved + burdened - peak_parts[giver] - peak_parts[taker]
            chance = (index(random_bits >> np.uint64(30)) / 2.0**32) ** 3
            if change >= sweep_temperature * heat[cell] * chance or not can_leave(
                sides, owners, wide(cell)
            ):
                continue

            owners[cell], peak_parts[giver], peak_parts[taker] = taker, relieved, burdened
            loads[giver, 0], loads[giver, 1], loads[giver, 2] = less
            loads[taker, 0], loads[taker, 1], loads[taker, 2] = more
            for side in range(4):
                near = sides[cell, side]
                if near >= 0 and not listed[near] and group[owners[near]]:
                    listed[near], border[count] = True, near
                    count += 1
    return work // PAIRS_PER_WORK
