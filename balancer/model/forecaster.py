"""From an outlook to a forecast: trust it as far as earlier outlooks came true.

Avatars that walk straight earn full trust, and ones that mill about earn little, with no setting.
"""

import math
from collections import deque

import numpy as np

from zonemesh.arrays import FloatArray
from zonemesh.balancer.model.calibration import Calibration
from zonemesh.balancer.model.load import LATER, SOON, Load, Outlook
from zonemesh.world.grid import World

_MEMORY = 60.0
"""Seconds over which the record of hits and misses fades."""
_FIRST_TRUST = 0.7
# A forecast stands for the mean over a span, which changes less than the load at its middle.
_SPAN_SHARE = 0.9


class _Accuracy:
    """How much of the change in head counts foreseen for one lead has come about."""

    def __init__(self, lead: float) -> None:
        self._lead = lead
        self._pending: deque[tuple[float, FloatArray, FloatArray]] = deque()
        self._time = self._came_true = self._foreseen = 0.0

    def observe(self, time: float, heads: FloatArray, foreseen: FloatArray | None) -> None:
        while self._pending and time - self._pending[0][0] > self._lead - 0.5:
            _, before, change = self._pending.popleft()
            fade = math.exp(-abs(time - self._time) / _MEMORY)
            self._came_true = self._came_true * fade + float((change * (heads - before)).sum())
            self._foreseen = self._foreseen * fade + float((change * change).sum())
            self._time = time
        if foreseen is not None:
            self._pending.append((time, heads, foreseen - heads))

    @property
    def trust(self) -> float:
        share = (self._came_true + _FIRST_TRUST) / (self._foreseen + 1)
        return _SPAN_SHARE * min(max(share, 0.0), 1.0)


class Forecaster:
    """Blends the latest load with its outlook, by how well earlier outlooks came true."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._soon, self._later = _Accuracy(SOON), _Accuracy(LATER)
        self._calibrations = Calibration(world, SOON), Calibration(world, LATER)

    def expected(self, latest: Load) -> FloatArray:
        """Two rows: the calibrated weights in SOON and in LATER seconds."""
        if latest.outlook is None:
            return np.array([latest.weights, latest.weights])
        return np.array([each.predict(latest.weights) for each in self._calibrations])

    def observe(self, time: float, load: Load, lasting: Load) -> None:
        """Take in the world's load, and its mean over the last while."""
        outlook = load.outlook
        foreseen = (
            (outlook.soon.weights, self._weights_later(load, outlook, 1.0))
            if outlook and load.heads.any()
            else (None, None)
        )
        for calibration, weights in zip(self._calibrations, foreseen, strict=True):
            calibration.observe(time, load.weights, lasting.weights, weights)
        self._soon.observe(time, load.heads, outlook.soon.heads if outlook else None)
        self._later.observe(time, load.heads, outlook.later_heads if outlook else None)

    def soon(self, latest: Load) -> Load:
        if latest.outlook is None:
            return latest
        return latest.mix(1 - self._soon.trust, latest.outlook.soon, self._soon.trust)

    def later(self, latest: Load) -> FloatArray:
        if latest.outlook is None or not latest.heads.any():
            return latest.weights
        return self._weights_later(latest, latest.outlook, self._later.trust)

    def _weights_later(self, latest: Load, outlook: Outlook, trust: float) -> FloatArray:
        now = self._weights_if_spread(latest.heads)
        change = self._weights_if_spread(outlook.later_heads) - now
        scale = trust * latest.weights.sum() / now.sum()
        return np.maximum(latest.weights + scale * change, 0)

    def _weights_if_spread(self, heads: FloatArray) -> FloatArray:
        """Roughly what cells would weigh with their avatars spread evenly inside them."""
        from scipy.ndimage import gaussian_filter  # slow to import, and only planning needs it

        world = self._world
        reach = min(world.view_radius / world.cell_size, max(world.columns, world.rows))
        blur = math.sqrt(reach**2 / 4 + 1 / 6)
        grid = heads.reshape(world.rows, world.columns)
        density = gaussian_filter(grid, blur, mode="constant", truncate=2.5).ravel()
        return heads * (1 + math.pi * reach**2 * density)
