"""The balancer's advice to an autoscaler: how many servers it wants, and which it can spare."""

import numpy as np

from zonemesh.arrays import FloatArray
from zonemesh.balancer.model.fleet_size import FleetSizer, cheapest_to_remove

_SPARE_ADVANTAGE = 0.8
"""Another server is named only once it carries less than this share of the named one's load."""


class ScalingAdvice:
    """Follows the servers that take cells. `boot` is the seconds that a new one needs to start."""

    def __init__(self, boot: float) -> None:
        self.wanted: int | None = None
        """None until the load has been counted."""
        self.spare: str | None = None
        self._sizer = FleetSizer(boot)

    def observe(
        self, time: float, ids: list[str], loads: FloatArray, capacities: FloatArray
    ) -> None:
        self.wanted = self._sizer.observe(time, loads, capacities)
        discounted = np.where([one == self.spare for one in ids], loads * _SPARE_ADVANTAGE, loads)
        self.spare = ids[cheapest_to_remove(discounted)] if len(ids) > 1 else None
