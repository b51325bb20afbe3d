"""How many servers the load calls for. The live balancer and the simulator use the same rule."""

import math
import re
from collections import deque

import numpy as np

from zonemesh.arrays import FloatArray
from zonemesh.errors import InputError
from zonemesh.world.files import MAX_SERVERS

BOOT = 30.0
"""Seconds from asking for a server until it serves, unless set."""

_RUSH_RATE = 0.006
"""A recent rise is a rush from this share of the load a second. A slower one may be noise."""
_REACTION_SECONDS = 10.0
"""For the request to be noticed, and for a plan to make use of the new server."""
_IMBALANCE_SECONDS = 120.0
_IMBALANCE_QUANTILE = 0.9
_MOST_IMBALANCE = 1.5
"""A higher peak comes from a crowd that cannot be divided, which more servers would not help."""
_TARGET_UTILISATION = 0.93
"""Of the busiest server."""
_HOLD_SECONDS, _SPARE_TO_SHRINK = 60.0, 1.06
"""So that the count does not flap, it falls only to what would have carried this much more load
throughout this time, or throughout twice the boot time if that is longer."""


class FleetSizer:
    """Follows a fleet's load, and says how many servers it should have.

    That many carry the load foreseen for when a new server could be ready, both as unevenly as
    it has lately been spread and, evenly, after the death of the largest server.
    """

    def __init__(self, boot: float = BOOT) -> None:
        self._horizon = boot + _REACTION_SECONDS
        self._hold = max(_HOLD_SECONDS, 2 * boot)
        self._recent, self._lasting = _Trend(10.0, 20.0), _Trend(30.0, 120.0)
        self._wanted, self._settled_at = 0, 0.0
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
        if not self._wanted:
            self._wanted, self._settled_at = len(loads), time + _REACTION_SECONDS
            self._needs.append((time, len(loads)))
        # The imbalance before the first plans says nothing about the strategy.
        is_settled = total > 0 and time >= self._settled_at
        peak = (loads / capacities).max() * capacities.sum() / total if is_settled else 1.0
        peaks = _add_to_window(self._peaks, time, peak, _IMBALANCE_SECONDS)
        imbalance = min(float(np.quantile(peaks, _IMBALANCE_QUANTILE)), _MOST_IMBALANCE)
        foreseen = self._foresee(time, total)
        # Servers are given up in the order of `cheapest_to_remove`.
        kept_first = capacities[np.argsort(loads, kind="stable")[::-1]]
        needed, ample = (
            _servers_needed(load, imbalance, kept_first, new_capacity or capacities.max())
            for load in (foreseen, foreseen * _SPARE_TO_SHRINK)
        )
        held = max(_add_to_window(self._needs, time, ample, self._hold))
        self._wanted = max(needed, min(self._wanted, int(held)))
        return self._wanted

    def _foresee(self, time: float, total: float) -> float:
        """The load to expect by the time that a new server could take some of it."""
        recent, lasting = self._recent, self._lasting
        recent.follow(time, total)
        lasting.follow(time, total)
        rush = recent.slope if recent.slope > _RUSH_RATE * recent.level else 0.0
        return max(recent.level + max(lasting.slope, rush, 0) * self._horizon, total)


class _Trend:
    """A level and its slope a second, by Holt's linear smoothing at any interval."""

    def __init__(self, level_seconds: float, slope_seconds: float) -> None:
        self._level_seconds, self._slope_seconds = level_seconds, slope_seconds
        self._time: float | None = None
        self.level = self.slope = 0.0

    def follow(self, time: float, value: float) -> None:
        if self._time is None:
            self._time, self.level = time, value
        seconds, self._time = time - self._time, time
        expected = self.level + self.slope * seconds
        correction = -math.expm1(-seconds / self._level_seconds) * (value - expected)
        self.level = expected + correction
        self.slope += correction / max(self._slope_seconds, seconds)


def parse_limits(text: str) -> tuple[int, int]:
    """The least and the most servers that `MIN:MAX` allows."""
    found = re.fullmatch(r"\s*(\d{1,9})\s*:\s*(\d{1,9})\s*", text)
    if not (found and 1 <= int(found[1]) <= int(found[2]) <= MAX_SERVERS):
        raise InputError(
            f"write --autoscale as MIN:MAX, from 1 to {MAX_SERVERS}, such as 2:8; not {text!r}"
        )
    return int(found[1]), int(found[2])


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
