"""Corrects a forecast of weights by how such forecasts have fared, with online least squares.

An outlook knows nothing of doors: it carries avatars past their exit, and foresees no arrivals.
Its mean error at each cell shows that. Nor does it know that many crowds return to a usual shape.
"""

import math
from collections import deque

import numpy as np

from zonemesh.arrays import FloatArray
from zonemesh.balancer.model.scores import as_shares
from zonemesh.world.grid import World

_MEMORY = 60.0
"""Seconds over which old errors fade."""
_PRIOR = np.array([0.75, 0.6, 0.05])
"""The first coefficients of: an unusual foreseen change, the usual one, and the way to the mean."""
_PRIOR_WEIGHT = 0.1


class Calibration:
    """Learns to predict each cell's share of the weight `lead` seconds on."""

    def __init__(self, world: World, lead: float) -> None:
        # Regions span many cells, so errors are judged on blocks, in which local noise cancels.
        side = max(
            2, round(min(2 * world.view_radius / world.cell_size, world.rows, world.columns))
        )
        row, column = np.divmod(np.arange(world.cells), world.columns)
        self._blocks = row // side * -(-world.columns // side) + column // side
        self._lead, self._time, self._count = lead, 0.0, 0.0
        self._pending: deque[tuple[float, FloatArray]] = deque()
        self._products = np.zeros((3, 4))
        self._usual_change = np.zeros(world.cells)
        self._terms = np.zeros((3, world.cells))

    def observe(
        self, time: float, weights: FloatArray, lasting: FloatArray, foreseen: FloatArray | None
    ) -> None:
        """Take in the weights now, their lasting mean, and those that an outlook foresees."""
        due = self._pending and time - self._pending[0][0] > self._lead - 0.5
        if not (due or foreseen is not None) or not weights.any():
            return
        shares, fade = as_shares(weights), math.exp(-abs(time - self._time) / _MEMORY)
        self._time, self._products, self._count = time, self._products * fade, self._count * fade
        while self._pending and time - self._pending[0][0] > self._lead - 0.5:
            _, rows = self._pending.popleft()
            rows[3] = np.bincount(self._blocks, shares) - rows[3]
            self._products += (rows[:3, None] * rows).sum(axis=2)
        if foreseen is None:
            return
        change = as_shares(foreseen) - shares
        self._count += bool(change.any())
        self._usual_change = self._usual_change + (change - self._usual_change) / max(
            self._count, 1
        )
        self._terms = np.array(
            [change - self._usual_change, self._usual_change, as_shares(lasting) - shares]
        )
        self._pending.append(
            (time, np.array([np.bincount(self._blocks, row) for row in (*self._terms, shares)]))
        )

    def predict(self, weights: FloatArray) -> FloatArray:
        """The weights to expect, from those that were last observed with an outlook."""
        squares, targets = self._products[:, :3], self._products[:, 3]
        ridge = _PRIOR_WEIGHT * np.diag(squares).min() + 1e-4 * np.trace(squares) + 1e-12
        coefficients = np.linalg.solve(squares + ridge * np.eye(3), targets + ridge * _PRIOR).clip(
            0, 1
        )
        change = (coefficients[:, None] * self._terms).sum(axis=0)
        return np.maximum(weights + weights.sum() * change, 0)
