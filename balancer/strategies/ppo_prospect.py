"""A snapshot as `ppo` reads it: forecasts by cell and by pair of cells, in units of waste.

Nothing here depends on the plan, so training works it out once for each moment.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from balancer.arrays import Floats, Ints
from balancer.scores import as_shares
from balancer.snapshot import EVERY, SMOOTHING, Snapshot

BLEND, SOON, LATER, TREND, LASTING, VARIANCE, FORCED = range(7)
"""Columns by cell: its share of the load in five forecasts, the variance of the first, and the
waste over one interval of forcing its avatars across."""
LINKS, FLOWS, HABITS = range(3)
"""Columns by pair: the waste of cutting it, by links and flows foreseen, and both of late."""

_TREND_SECONDS = 4.0
# How many seconds of a cell's unrest stand for the error of a forecast over one interval.
_UNREST_SECONDS = 1.0


class Prospect(NamedTuple):
    cells: Floats
    starts: Ints
    """Cell c is paired with others[starts[c]:starts[c + 1]], at the same rows of `pairs`."""
    others: Ints
    pairs: Floats
    unit: float
    """The share of the load in a typical avatar's cell, and so the size of a typical move."""


def handoff_price(handoff_cost: float, avatars: float) -> float:
    """The waste of one handoff a second."""
    return handoff_cost * 60 / max(avatars, 1.0)


def prospect_of(snapshot: Snapshot) -> Prospect:
    latest, smoothed, lasting = snapshot.latest, snapshot.smoothed, snapshot.lasting
    soon = snapshot.soon
    trend = np.maximum(smoothed.weights + snapshot.trend.weights * (SMOOTHING + _TREND_SECONDS), 0)
    forecasts = [as_shares(each) for each in (soon.weights, snapshot.later, trend, lasting.weights)]
    blend = 0.7 * forecasts[0] + 0.3 * forecasts[1]
    total = max(latest.weights.sum(), smoothed.weights.sum(), 1.0)
    price = handoff_price(snapshot.handoff_cost, max(latest.heads.sum(), smoothed.heads.sum()))
    variance = snapshot.unrest * _UNREST_SECONDS / total**2
    forced = latest.heads * price / max(snapshot.every, EVERY)
    tables = [
        (soon.links, LINKS, 1 / max(soon.pairs, 1.0)),
        (soon.flows, FLOWS, price),
        (lasting.links, HABITS, 1 / max(lasting.pairs, 1.0)),
        (lasting.flows, HABITS, price),
    ]
    pairs = _joined(
        np.concatenate([table.first for table, _, _ in tables]),
        np.concatenate([table.second for table, _, _ in tables]),
        np.concatenate([table.values * scale for table, _, scale in tables]),
        np.repeat([column for _, column, _ in tables], [len(t.values) for t, _, _ in tables]),
        snapshot.world.cells,
    )
    unit = max(float(blend @ blend), 1 / snapshot.world.cells)
    return Prospect(np.column_stack([blend, *forecasts, variance, forced]), *pairs, unit)


@njit(cache=True)
def _joined(
    first: Ints, second: Ints, values: Floats, columns: Ints, cells: int
) -> tuple[Ints, Ints, Floats]:
    """(starts, others, pairs), with each pair once under either of its cells."""
    latest_entry = np.full(cells, -1, np.int64)
    entry_before = np.empty(2 * len(values), np.int64)
    for entry in range(2 * len(values)):
        cell = second[entry >> 1] if entry & 1 else first[entry >> 1]
        entry_before[entry], latest_entry[cell] = latest_entry[cell], entry
    starts, others = np.zeros(cells + 1, np.int32), np.empty(2 * len(values), np.int32)
    pairs, row_of = np.zeros((2 * len(values), 3)), np.full(cells, -1, np.int64)
    rows = 0
    for cell in range(cells):
        entry = latest_entry[cell]
        while entry >= 0:
            other = first[entry >> 1] if entry & 1 else second[entry >> 1]
            if row_of[other] < starts[cell]:
                row_of[other], others[rows] = rows, other
                rows += 1
            pairs[row_of[other], columns[entry >> 1]] += values[entry >> 1]
            entry = entry_before[entry]
        starts[cell + 1] = rows
    return starts, others[:rows].copy(), pairs[:rows].copy()
