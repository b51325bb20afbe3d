"""What `anneal`'s tuner sees: the fleet, how the crowd moves, and how the plan in force will fare.

Each input is a share or a ratio, so one policy serves every size of grid, crowd and fleet.
"""

import numpy as np

from zonemesh.arrays import Float32Array, FloatArray, Owners
from zonemesh.balancer.model.scores import by_server
from zonemesh.balancer.model.snapshot import EVERY
from zonemesh.balancer.search.forecast import (
    LASTING_FLOWS,
    LASTING_LINKS,
    SOON,
    SOON_FLOWS,
    SOON_LINKS,
    Forecast,
)

INPUTS = 20
LIMIT = 3.0
"""No input is further from 0 than this, however strange the world."""


def features_of(
    forecast: Forecast, capacities: FloatArray, plan: Owners, first: bool
) -> Float32Array:
    """For a whole plan: the one in force, mended, or the rough one that a first plan starts at."""
    servers, heads, pairs = len(capacities), forecast.heads.sum(), forecast.pairs
    fleet = capacities / capacities.sum()
    latest, soon, later, lasting, _, trend = (
        by_server(row, plan, servers) / fleet for row in forecast.shares
    )
    cut = border_sums(forecast, plan)
    ahead, behind = later - latest, latest - lasting

    def size(values: FloatArray) -> float:
        return float(np.sqrt((fleet * values**2).sum()))

    # Each is a ratio to its usual value, and how many steps of e make one unit of input.
    ratios = (
        # The fleet.
        (servers / 8, 0.6),
        (heads / servers / 60, 1.0),
        (forecast.every / EVERY, 0.4),
        (capacities.max() / capacities.min() / 3, 0.7),
        # The crowd: how lumpy, dense and restless; how much of it sees or walks into other cells.
        ((forecast.shares[SOON] ** 2).sum() * servers / 0.17, 0.7),
        (1 / (forecast.share_each * forecast.heads**2).sum() / 0.14, 0.8),
        ((forecast.unrest.sum() * servers * forecast.every + 1e-4) / 0.03, 1.0),
        ((pairs[SOON_LINKS].sum() + 0.02) / 0.5, 0.3),
        ((pairs[LASTING_FLOWS].sum() / heads + 0.003) / 0.1, 0.5),
        ((pairs[SOON_FLOWS].sum() + 1e-3) / (pairs[LASTING_FLOWS].sum() + 1e-3) / 0.9, 0.15),
        # The plan: what its borders cut, how far its loads will drift and have, and its peak.
        ((cut[SOON_LINKS] + 0.01) / 0.15, 0.6),
        ((cut[LASTING_FLOWS] / heads + 0.002) / 0.02, 0.5),
        ((cut[SOON_LINKS] + 0.01) / (cut[LASTING_LINKS] + 0.01) / 1.2, 0.3),
        ((size(ahead) + 0.01) / 0.15, 0.7),
        ((size(behind) + 0.01) / 0.2, 0.7),
        ((max(soon.max() - 1, 0) + 0.02) / 0.2, 0.8),
        ((max(lasting.max() - 1, 0) + 0.02) / 0.25, 0.8),
    )
    values, units = np.array(ratios).T
    # Whether loads go on as they went, or turn back; and whether the trend widens the imbalance.
    goes_on = (fleet * ahead * behind).sum() / (size(ahead) * size(behind) + 1e-5)
    widens = (fleet * trend * (soon - 1)).sum() / (size(trend) * size(soon - 1) + 1e-6)
    inputs = np.append(np.log(values) / units, (2 * goes_on, 2 * widens, 2.0 * first))
    return inputs.clip(-LIMIT, LIMIT).astype(np.float32)


def border_sums(forecast: Forecast, plan: Owners) -> FloatArray:
    """Each row of `forecast.pairs`, added up over the plan's borders."""
    apart = plan[forecast.first] != plan[forecast.second]
    return forecast.pairs.compress(apart, axis=1).sum(axis=1, dtype=float)
