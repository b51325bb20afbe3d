"""Builds the cost model that the search minimises, from a forecast and the cost parameters."""

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray, Owners
from zonemesh.balancer.model.pairs import rows_by_cell
from zonemesh.balancer.model.scores import peak
from zonemesh.balancer.model.spreading import spread_weights
from zonemesh.balancer.search.cost import VARIANCE, CostModel, PeakParameters
from zonemesh.balancer.search.forecast import (
    LASTING,
    LATEST,
    LIKELY_FLOWS,
    SIDE,
    SOON_FLOWS,
    Forecast,
)
from zonemesh.balancer.search.parameters import LASTING_PARAMETERS, CostParameters, for_margin

# An imbalance that has lasted is likely to go on, so it is worth more moves. Above a usual excess
# of peak, each further step adds one more payback time, up to a limit.
_USUAL_EXCESS, _EXCESS_STEP, _LONGEST_PAYBACK = 0.12, 0.1, 45.0
# Every server is kept in use unless that is dear, and a new one gets near its share.
_FLOOR, _NEW_FLOOR = 0.45, 0.9
_FEW_AVATARS = 3
"""A world is nearly empty with fewer than this for each server."""
# With a margin, any imbalance makes servers keep avatars outside their regions, which cuts pairs.
_EVENNESS, _MARGIN_EVENNESS = 0.03, 0.07
# The price of moving an empty cell, in sides of bare border. A move can save at most two.
_EMPTY_MOVE, _EMPTY_MOVE_IF_FEW = 0.1, 2.5
_HOT = 1.0
"""A cell is shared through the margin above this much of the largest server's share."""
_LAYOUT_PAYBACK = 45.0
"""Seconds in which a new layout must repay its handoffs."""


def cost_model_of(
    forecast: Forecast,
    capacities: FloatArray,
    owners: Owners,
    parameters: CostParameters,
    margin: float = 0.0,
) -> CostModel:
    """The cost model for changing the plan `owners`, when servers use this margin."""
    world, servers = forecast.world, len(capacities)
    parameters, few = for_margin(parameters, margin), is_nearly_empty(forecast, servers)
    border = parameters.bare_borders / np.sqrt(world.open.sum() * servers)
    cuts = _cuts(forecast, parameters, border)
    weights, hot = _weights(forecast, parameters), _HOT * capacities.max() / capacities.sum()
    if not few:
        for column in range(VARIANCE):
            weights[:, column] = spread_weights(world, weights[:, column], margin, hot)
    forced = np.maximum(forecast.heads + parameters.leaving_premium * forecast.leaving, 0)
    moves = forced * forecast.handoff / _payback(forecast, capacities, owners, parameters)
    moves += border * (_EMPTY_MOVE_IF_FEW if few else _EMPTY_MOVE)
    moves *= owners != NOBODY
    ends = forecast.first, forecast.second
    cut_prices = sum(np.bincount(end, cuts[:, 0], world.cells) for end in ends)
    heat = cut_prices / 2 + moves + weights[:, 0] * np.sqrt(servers / 32) + border / 10
    has_cells = np.bincount(owners + 1, minlength=servers + 1)[1:] > 0
    scales = capacities.sum() / capacities
    evenness = _EVENNESS + _MARGIN_EVENNESS * min(margin, 1.0)
    starts, others, rows = rows_by_cell(*ends, world.cells)
    return CostModel(
        sides=world.sides,
        columns=world.columns,
        starts=starts,
        others=others,
        cuts=cuts.take(rows, axis=0),
        weights=weights,
        homes=owners.astype(np.int32),
        moves=moves,
        heat=heat * parameters.heat * world.open,
        scales=scales * (scales / servers) ** parameters.small_headroom,
        floors=np.where(has_cells | ~has_cells.any(), _FLOOR, _NEW_FLOOR) * (not few),
        peak_parameters=PeakParameters(
            parameters.later_share, parameters.least_spread, 0.0 if few else evenness
        ),
    )


def is_nearly_empty(forecast: Forecast, servers: int) -> bool:
    """Whether there are so few avatars that only waste counts, and not how tidy a plan is."""
    return bool(forecast.heads.sum() < _FEW_AVATARS * servers)


def lasting_model_of(
    forecast: Forecast, capacities: FloatArray, owners: Owners, margin: float
) -> CostModel:
    """A cost model of the long run, for comparing layouts: lasting borders, and cheap moves."""
    return cost_model_of(forecast, capacities, owners, LASTING_PARAMETERS, margin)._replace(
        moves=forecast.heads * forecast.handoff / _LAYOUT_PAYBACK * (owners != NOBODY)
    )


def _weights(forecast: Forecast, parameters: CostParameters) -> FloatArray:
    """By cell: its share of the load soon and later, and the variance of the first."""
    latest, soon, later, lasting, around, trend = forecast.shares.astype(float)
    soon_weights = (
        soon
        + parameters.soon_to_latest * (latest - soon)
        + parameters.soon_to_later * (later - soon)
        + parameters.soon_to_lasting * (lasting - soon)
    )
    later_weights = (
        later
        + parameters.later_to_soon * (soon - later)
        + parameters.later_to_lasting * (lasting - later)
        + parameters.later_to_neighbours * (around - later)
        + parameters.trend_seconds * trend
    )
    variance = forecast.unrest * forecast.every * parameters.inner_variance
    return np.maximum(np.column_stack([soon_weights, later_weights, variance]), 0)


def _cuts(forecast: Forecast, parameters: CostParameters, border: float) -> FloatArray:
    """By pair of cells: the price of cutting it, and the variance that this adds to each side."""
    links = np.array([parameters.soon_links, parameters.lasting_links, parameters.later_links])
    flows = np.array([parameters.soon_flows, parameters.lasting_flows, parameters.likely_flows])
    # A product by BLAS would wake its threads, and its last digits differ between processors.
    linked = (links[:, None] * forecast.pairs[:SOON_FLOWS]).sum(axis=0)
    crossing = (flows[:, None] * forecast.pairs[SOON_FLOWS : LIKELY_FLOWS + 1]).sum(axis=0)
    price = np.maximum(linked + crossing * forecast.handoff, 0) + border * forecast.pairs[SIDE]
    each = forecast.share_each[forecast.first] * forecast.share_each[forecast.second]
    variance = np.maximum(crossing, 0) * each * forecast.every * parameters.border_variance
    return np.column_stack([price, variance])


def _payback(
    forecast: Forecast, capacities: FloatArray, owners: Owners, parameters: CostParameters
) -> float:
    shares = forecast.shares
    unavoidable = max(1.0, shares[LATEST].max() * capacities.sum() / capacities.max())
    persistent = min(peak(shares[row], owners, capacities) for row in (LATEST, LASTING))
    steps = max(0.0, persistent - unavoidable - _USUAL_EXCESS) / _EXCESS_STEP
    return max(min(parameters.payback * (1 + steps), _LONGEST_PAYBACK), forecast.every)
