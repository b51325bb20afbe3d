"""How soft borders let the cells around an overloaded cell carry part of its weight."""

import numpy as np

from zonemesh.arrays import FloatArray
from zonemesh.world.grid import World


def spread_weights(world: World, weights: FloatArray, margin: float, limit: float) -> FloatArray:
    """`weights`, with what a cell has above `limit` moved to the eight cells around it.

    A plan that balances these brings several regions within the margin of a hot cell. Each
    neighbour gets a part in proportion to how much of the cell it reaches.
    """
    reach = min(margin * world.view_radius / world.cell_size, 1.0)
    hot = np.flatnonzero(weights > limit)
    if not (reach and len(hot)):
        return weights
    # Where a cell has no neighbour, that part stays in the cell.
    sides = np.where(world.sides >= 0, world.sides, np.arange(world.cells)[:, None])
    corners = sides[sides[hot], [1, 2, 3, 0]]
    parts = np.repeat([reach, reach**2 / 2], 4)
    moved = np.minimum(weights[hot] - limit, weights[hot] * parts.sum() / (1 + parts.sum()))
    spread = weights.copy()
    spread[hot] -= moved
    np.add.at(spread, np.hstack([sides[hot], corners]), moved[:, None] * parts / parts.sum())
    return spread
