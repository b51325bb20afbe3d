"""What a plan is expected to cost, in units of waste, in a form that one move updates at once.

The cost is the expected peak, plus a price for each pair of cells with different owners, plus a
price for each cell that changes owner. The expected maximum of uncertain utilisations u is close
to the least value, over a level t, of t + Σ E[max(u − t, 0)]. With the level held, that is a sum
over servers, in which one whose load is less certain is left more headroom.
"""

from typing import NamedTuple

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Mask, Owners, wide
from zonemesh.kernels import kernel

SOON, LATER, VARIANCE = range(3)
"""Columns of `CostModel.weights`, and of the servers' loads."""

_LATER_SPREAD = 1.7
# The price of weight that a server lacks below its floor: more than that of moving it there.
_IDLENESS = 1.5

fast_kernel = kernel(fastmath=True, error_model="numpy")


class PeakParameters(NamedTuple):
    """The cost parameters that the expected peak needs."""

    later_share: float
    least_spread: float
    evenness: float
    """A slight pull to the mean draws load across regions that are all far below the level."""


class CostModel(NamedTuple):
    """A snapshot as the search sees it. Weights are shares of the world's."""

    sides: Int32Array
    columns: int
    starts: Int32Array
    """The pairs of cell c are rows starts[c]:starts[c + 1] of `others` and `cuts`."""
    others: Int32Array
    cuts: FloatArray
    """For a pair with different owners: its price, and the variance that it adds to each."""
    weights: FloatArray
    homes: Owners
    """The plan in force."""
    moves: FloatArray
    """The price of giving a cell to another server than its present one."""
    heat: FloatArray
    """By cell, about how much moving it changes the cost. This scales its temperature."""
    scales: FloatArray
    """By server, its utilisation ÷ the fleet's if it had all the weight."""
    floors: FloatArray
    """By server, the utilisation ÷ the fleet's below which it counts as idle."""
    peak_parameters: PeakParameters


@fast_kernel
def _expected_excess(above: float, spread: float) -> float:
    """E[max(x, 0)] for a bell-shaped x with this mean and spread, without an exponential."""
    z = abs(above) / spread
    tail = 1 / (1 + z * (0.3133 + z * 0.05))
    return max(above, 0.0) + spread * 0.4 * (tail * tail) ** 2


@fast_kernel
def _spread(variance: float, scale: float, peak_parameters: PeakParameters) -> float:
    return np.sqrt(max(variance, 0.0) * scale * scale + peak_parameters.least_spread**2)


@fast_kernel
def peak_part(
    load: tuple[float, float, float],
    scale: float,
    floor: float,
    levels: tuple[float, float],
    peak_parameters: PeakParameters,
) -> float:
    """One server's part of the expected peak."""
    soon, later = load[SOON] * scale, load[LATER] * scale
    spread = _spread(load[VARIANCE], scale, peak_parameters)
    return (
        (1 - peak_parameters.later_share) * _expected_excess(soon - levels[SOON], spread)
        + peak_parameters.later_share
        * _expected_excess(later - levels[LATER], spread * _LATER_SPREAD)
        + peak_parameters.evenness * (later - 1) ** 2 / scale
        + _IDLENESS * max(floor - soon, 0.0) / scale
    )


@fast_kernel
def expected_peak(
    model: CostModel, loads: FloatArray, levels: tuple[float, float], peak_parts: FloatArray
) -> float:
    """The expected peak, estimated at these levels. Sets each server's part of it."""
    peak_parameters = model.peak_parameters
    total = (1 - peak_parameters.later_share) * levels[SOON] + peak_parameters.later_share * levels[
        LATER
    ]
    for server in range(len(loads)):
        load = loads[server, SOON], loads[server, LATER], loads[server, VARIANCE]
        scale, floor = model.scales[server], model.floors[server]
        peak_parts[server] = peak_part(load, scale, floor, levels, peak_parameters)
        total += peak_parts[server]
    return total


@fast_kernel
def _level(model: CostModel, loads: FloatArray, when: int, widening: float) -> float:
    scales, peak_parameters = model.scales, model.peak_parameters
    means, spreads = np.empty(len(loads)), np.empty(len(loads))
    low = high = 0.0
    for server in range(len(loads)):
        means[server] = loads[server, when] * scales[server]
        spreads[server] = (
            _spread(loads[server, VARIANCE], scales[server], peak_parameters) * widening
        )
        high = max(high, means[server] + 4 * spreads[server])
    step = 1e-4
    while high - low > 1e-3 * high:
        level, rise = (low + high) / 2, 0.0
        for server in range(len(loads)):
            above = means[server] - level
            rise += _expected_excess(above + step, spreads[server])
            rise -= _expected_excess(above, spreads[server])
        low, high = (level, high) if rise > step else (low, level)
    return high


@fast_kernel
def best_levels(model: CostModel, loads: FloatArray) -> tuple[float, float]:
    """The levels that one server is expected to exceed, where `expected_peak` is least."""
    return (
        _level(model, loads, wide(SOON), 1.0),
        _level(model, loads, wide(LATER), _LATER_SPREAD),
    )


@fast_kernel
def cells_of(owners: Owners, servers: Mask) -> Int32Array:
    """The cells that these servers own."""
    cells, count = np.empty(len(owners), np.int32), 0
    for cell in range(len(owners)):
        cells[count] = cell
        count += (owners[cell] >= 0) & servers[owners[cell]]
    return cells[:count]


@fast_kernel
def tally(
    model: CostModel, owners: Owners, cells: Int32Array, group: Mask, loads: FloatArray
) -> float:
    """The price of the cuts and moves of a group of servers' `cells`. Sets their loads."""
    starts, others, cuts, weights = model.starts, model.others, model.cuts, model.weights
    for server in range(len(group)):
        if group[server]:
            loads[server, SOON] = loads[server, LATER] = loads[server, VARIANCE] = 0.0
    total = 0.0
    for cell in cells:
        owner, variance = owners[cell], weights[cell, VARIANCE]
        for pair in range(starts[cell], starts[cell + 1]):
            apart = owners[others[pair]] != owner
            total += apart * cuts[pair, 0] / 2
            variance += apart * cuts[pair, 1]
        total += model.moves[cell] * (owner != model.homes[cell])
        loads[owner, SOON] += weights[cell, SOON]
        loads[owner, LATER] += weights[cell, LATER]
        loads[owner, VARIANCE] += variance
    return total


def cost_of(model: CostModel, owners: Owners) -> float:
    """The whole cost of a plan."""
    servers = len(model.scales)
    loads, everyone = np.zeros((servers, 3)), np.ones(servers, bool)
    price = tally(model, owners, cells_of(owners, everyone), everyone, loads)
    levels = best_levels(model, loads)
    return price + expected_peak(model, loads, levels, np.empty(servers))
