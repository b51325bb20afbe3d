"""From a prospect to the prices that the search weighs against each other."""

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray, Owners
from zonemesh.balancer.model.pairs import rows_by_cell
from zonemesh.balancer.model.scores import peak
from zonemesh.balancer.search.cost import Caution, CostModel
from zonemesh.balancer.search.forecast import (
    LASTING,
    LATEST,
    LIKELY_FLOWS,
    SIDE,
    SOON_FLOWS,
    Forecast,
)
from zonemesh.balancer.search.parameters import CostParameters

# An imbalance that has lasted will last. Past a usual excess of peak, each further step of it
# lengthens the payback by as much again, up to a limit.
_USUAL_EXCESS, _EXCESS_STEP, _LONGEST_PAYBACK = 0.12, 0.1, 45.0
# Every server is kept in use unless that is dear, and a new one gets near its share.
_FLOOR, _NEW_FLOOR = 0.45, 0.9


def cost_model_of(
    prospect: Forecast, capacities: FloatArray, owners: Owners, dials: CostParameters
) -> CostModel:
    """The prices of changing the plan `owners`."""
    world, servers = prospect.world, len(capacities)
    border = dials.bare_borders / np.sqrt(world.open.sum() * servers)
    cuts = _cuts(prospect, dials, border)
    weights = _weights(prospect, dials)
    forced = np.maximum(prospect.heads + dials.patience * prospect.leaving, 0)
    moves = forced * prospect.handoff / _payback(prospect, capacities, owners, dials) + border / 10
    moves *= owners != NOBODY
    ends = prospect.first, prospect.second
    cut_prices = sum(np.bincount(end, cuts[:, 0], world.cells) for end in ends)
    heat = cut_prices / 2 + moves + weights[:, 0] * np.sqrt(servers / 32) + border / 10
    has_cells = np.bincount(owners + 1, minlength=servers + 1)[1:] > 0
    scales = capacities.sum() / capacities
    starts, others, rows = rows_by_cell(*ends, world.cells)
    return CostModel(
        sides=world.sides,
        starts=starts,
        others=others,
        cuts=cuts.take(rows, axis=0),
        weights=weights,
        homes=owners.astype(np.int32),
        moves=moves,
        heat=heat * dials.heat * world.open,
        scales=scales * (scales / servers) ** dials.small_headroom,
        floors=np.where(has_cells | ~has_cells.any(), _FLOOR, _NEW_FLOOR),
        caution=Caution(dials.later_share, dials.least_spread),
    )


def _weights(prospect: Forecast, dials: CostParameters) -> FloatArray:
    """By cell: its share of the load soon and later, and the variance of the first."""
    latest, soon, later, lasting, around, trend = prospect.shares.astype(float)
    soon_weights = (
        soon
        + dials.soon_to_latest * (latest - soon)
        + dials.soon_to_later * (later - soon)
        + dials.soon_to_lasting * (lasting - soon)
    )
    later_weights = (
        later
        + dials.later_to_soon * (soon - later)
        + dials.later_to_lasting * (lasting - later)
        + dials.later_to_neighbours * (around - later)
        + dials.trend_seconds * trend
    )
    variance = prospect.unrest * prospect.every * dials.inner_variance
    return np.maximum(np.column_stack([soon_weights, later_weights, variance]), 0)


def _cuts(prospect: Forecast, dials: CostParameters, border: float) -> FloatArray:
    """By pair of cells: the price of cutting it, and the variance that this adds to each side."""
    links = np.array([dials.soon_links, dials.lasting_links, dials.later_links])
    flows = np.array([dials.soon_flows, dials.lasting_flows, dials.likely_flows])
    # A product by BLAS would wake its threads, and its last digits differ between processors.
    linked = (links[:, None] * prospect.pairs[:SOON_FLOWS]).sum(axis=0)
    crossing = (flows[:, None] * prospect.pairs[SOON_FLOWS : LIKELY_FLOWS + 1]).sum(axis=0)
    price = np.maximum(linked + crossing * prospect.handoff, 0) + border * prospect.pairs[SIDE]
    each = prospect.share_each[prospect.first] * prospect.share_each[prospect.second]
    variance = np.maximum(crossing, 0) * each * prospect.every * dials.border_variance
    return np.column_stack([price, variance])


def _payback(
    prospect: Forecast, capacities: FloatArray, owners: Owners, dials: CostParameters
) -> float:
    shares = prospect.shares
    unavoidable = max(1.0, shares[LATEST].max() * capacities.sum() / capacities.max())
    persistent = min(peak(shares[row], owners, capacities) for row in (LATEST, LASTING))
    steps = max(0.0, persistent - unavoidable - _USUAL_EXCESS) / _EXCESS_STEP
    return max(min(dials.payback * (1 + steps), _LONGEST_PAYBACK), prospect.every)
