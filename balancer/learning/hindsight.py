"""The waste of a plan, measured on the frames that really follow it."""

import math
from collections.abc import Sequence

import numpy as np

from zonemesh.arrays import FloatArray, Owners
from zonemesh.balancer.learning.episode_data import MILLION, Interval
from zonemesh.balancer.model.pairs import CellPairs
from zonemesh.balancer.model.spreading import spread_weights
from zonemesh.balancer.search.cost import CostModel

_HORIZON = 20.0
# Later plans undo this one's work, so each frame counts less than the one before. These are the
# seconds in which its weight falls by a factor of e.
_BALANCE_SECONDS, _BORDER_SECONDS = 4.0, 14.0
# Borders outlast balance, so they count for more in all.
_BORDER_WEIGHT = 1.1
# The peak is a soft maximum, which is less noisy. With a margin it is softer, because the servers
# then even out small differences themselves.
_SOFTNESS, _MARGIN_SOFTNESS = 0.005, 0.025


class Hindsight:
    """Scores the plans that could be made at the start of `intervals[0]`.

    Peak, links and flows are those that came about. A forced handoff is paid once for a move that
    helps for some time, so it is spread over that time as `costs` spreads it.
    """

    def __init__(self, intervals: Sequence[Interval], costs: CostModel, margin: float) -> None:
        now, self._costs = intervals[0], costs
        ahead = intervals[: math.ceil(_HORIZON / now.seconds)]
        world, fleet = now.forecast.world, now.capacities / now.capacities.sum()
        weights = np.concatenate([interval.weights for interval in ahead]).astype(float)
        shares = weights / weights.sum(axis=1, keepdims=True)
        self._shares = np.array([spread_weights(world, row, margin, fleet.max()) for row in shares])
        self._scales = np.diag(1 / fleet)
        self._softness = _SOFTNESS + _MARGIN_SOFTNESS * min(margin, 1.0)
        seconds = len(ahead) * now.seconds
        self._frame_weights = _discounts(len(shares), seconds / _BALANCE_SECONDS)
        self._borders, discounts = (
            CellPairs.empty(),
            _discounts(len(ahead), seconds / _BORDER_SECONDS),
        )
        for interval, discount in zip(ahead, discounts, strict=True):
            self._borders = self._borders.mix(1, interval.borders, discount * _BORDER_WEIGHT)

    def waste(self, owners: Owners) -> float:
        """The plan's discounted waste, if it were kept."""
        # Closed cells have no load, so the row that they pick does not matter.
        used = self._shares @ self._scales[owners]
        peaks = np.logaddexp.reduce(used / self._softness, axis=1) * self._softness
        handoffs = self._costs.moves[owners != self._costs.homes].sum()
        borders = self._borders.cut(owners) / MILLION
        return float(peaks @ self._frame_weights - 1 + borders + handoffs)


def _discounts(count: int, decay: float) -> FloatArray:
    """Weights that add up to 1, and fall by a factor of exp(decay) over their whole length."""
    weights = np.exp(-np.linspace(0, decay, count, endpoint=False))
    return weights / weights.sum()
