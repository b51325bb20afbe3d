"""How many servers the load calls for. The live balancer and the simulator use the same rule."""

import math
from collections import deque

import numpy as np

from zonemesh.arrays import FloatArray

BOOT = 30.0
"""Seconds from asking for a server until it serves, unless set."""

_LEVEL_SECONDS = 5.0
_TREND_SECONDS = 20.0
_REACTION_SECONDS = 10.0
"""For the request to be noticed, and for a plan to make use of the new server."""
_IMBALANCE_SECONDS = 120.0
_IMBALANCE_QUANTILE = 0.9
_MOST_IMBALANCE = 1.5
"""A higher peak comes from a crowd that cannot be divided, which more servers would not help."""
_TARGET_UTILISATION = 0.95
"""Of the busiest server."""
_HOLD_SECONDS = 90.0
"""The count falls only to the highest that was needed in this time, so that it does not flap."""


class FleetSizer:
    """Follows a fleet's load, and says how many servers it should have.

    That many carry the load foreseen for when a new server could be ready, both as unevenly as
    it has lately been spread and, evenly, after the death of the largest server.
    """

    def __init__(self, boot: float = BOOT) -> None:
        self._horizon = boot + _REACTION_SECONDS
        self._time: float | None = None
        self._level = self._trend = 0.0
        self._peaks: deque[tuple[float, float]] = deque()
        self._needs: deque[tuple[float, float]] = deque()

    def observe(
        self, time: float, loads: FloatArray, capacities: FloatArray, new_capacity: float = 0.0
    ) -> int:
        """Returns the number of servers wanted, counting any that are still starting.

        Call it about once a second. `loads` and `capacities` are those of the servers that take
        cells. A new server has `new_capacity`, or by default the largest of `capacities`.
        """
        total = float(loads.sum())
        if self._time is None:
            self._level = total
            self._needs.append((time, len(loads)))
        else:
            self._follow_trend(total, time - self._time)
        self._time = time
        peak = (loads / capacities).max() * capacities.sum() / total if total else 1.0
        peaks = _add_to_window(self._peaks, time, peak, _IMBALANCE_SECONDS)
        imbalance = min(float(np.quantile(peaks, _IMBALANCE_QUANTILE)), _MOST_IMBALANCE)
        foreseen = max(self._level + max(self._trend, 0) * self._horizon, total)
        # Servers are given up in the order of `cheapest_to_remove`.
        kept_first = capacities[np.argsort(loads, kind="stable")[::-1]]
        needed = _servers_needed(foreseen, imbalance, kept_first, new_capacity or capacities.max())
        return int(max(_add_to_window(self._needs, time, needed, _HOLD_SECONDS)))

    def _follow_trend(self, total: float, seconds: float) -> None:
        """Holt's linear smoothing, at any interval."""
        expected = self._level + self._trend * seconds
        correction = -math.expm1(-seconds / _LEVEL_SECONDS) * (total - expected)
        self._level = expected + correction
        self._trend += correction / max(_TREND_SECONDS, seconds)


def cheapest_to_remove(loads: FloatArray) -> int:
    """The index of the server whose leaving hands the least load to others; the last in a tie."""
    return len(loads) - 1 - int(np.argmin(loads[::-1]))


def _servers_needed(load: float, imbalance: float, capacities: FloatArray, new: float) -> int:
    """How many of `capacities`, followed by new servers, carry the load."""
    uneven = load * imbalance / _TARGET_UTILISATION
    totals, largest = capacities.cumsum(), np.maximum.accumulate(capacities)
    enough = (totals >= uneven) & (totals - largest >= load)
    if enough.any():
        return int(enough.argmax()) + 1
    missing = max(uneven, load + max(largest[-1], new)) - totals[-1]
    return len(capacities) + math.ceil(missing / new)


def _add_to_window(
    window: deque[tuple[float, float]], time: float, value: float, seconds: float
) -> list[float]:
    """Adds a value, and returns those of the last `seconds`."""
    window.append((time, value))
    while window[0][0] < time - seconds:
        window.popleft()
    return [value for _, value in window]
