"""From a forecast to the tables that `ppo` reads. They hold amounts, and no cost parameter.

Stored policies depend on what the tables mean: a change needs new weights and a new file version.
"""

import numpy as np

from zonemesh.arrays import FloatArray
from zonemesh.balancer.model.pairs import rows_by_cell
from zonemesh.balancer.model.spreading import spread_weights
from zonemesh.balancer.search.forecast import (
    LASTING,
    LASTING_FLOWS,
    LASTING_LINKS,
    LATER,
    LATEST,
    LIKELY_FLOWS,
    SIDE,
    SOON,
    SOON_FLOWS,
    SOON_LINKS,
    Forecast,
)
from zonemesh.balancer.strategies.learned.moves.tables import Tables


def tables_of(forecast: Forecast, capacities: FloatArray, margin: float) -> Tables:
    """The tables for a fleet whose servers use this margin."""
    world, first, second = forecast.world, forecast.first, forecast.second
    largest, avatars = capacities.max() / capacities.sum(), max(forecast.heads.sum(), 1e-9)
    shares = forecast.shares[[LATEST, SOON, LATER, LASTING]].astype(float)
    cells = [spread_weights(world, each, margin, largest) for each in shares]
    cells += [forecast.unrest * forecast.every, world.open.astype(float)]
    cells.append(forecast.heads * forecast.handoff / forecast.every)

    flows = forecast.pairs[[SOON_FLOWS, LASTING_FLOWS, LIKELY_FLOWS]]
    traffic = flows.mean(axis=0) * forecast.share_each[first] * forecast.share_each[second]
    pairs = [*forecast.pairs[[SOON_LINKS, LASTING_LINKS]], *flows * forecast.handoff]
    pairs += [forecast.pairs[SIDE], traffic * forecast.every]
    return Tables(
        world.sides,
        world.islands,
        int(world.columns),
        np.stack(cells, axis=1, dtype=np.float32),
        np.stack(pairs, axis=1, dtype=np.float32),
        *rows_by_cell(first, second, world.cells),
        every=float(forecast.every),
        avatars=float(avatars),
        crossings=float(forecast.pairs[LASTING_FLOWS].sum() / avatars),
    )
