"""A simulated fleet that grows and shrinks, and the hours that its servers are paid for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray
from zonemesh.balancer.model.fleet_size import BOOT, FleetSizer, cheapest_to_remove
from zonemesh.balancer.model.load import Load
from zonemesh.balancer.offline.simulator import Moment, Simulation
from zonemesh.errors import InputError


class SizingRule(Protocol):
    """What decides the number of servers, as `FleetSizer` does."""

    def observe(
        self, time: float, loads: FloatArray, capacities: FloatArray, new_capacity: float
    ) -> int: ...


@dataclass(frozen=True)
class Autoscale:
    """The least and the most servers, and the seconds that a new one is paid before it serves."""

    least: int
    most: int
    boot: float = BOOT
    rule: Callable[[float], SizingRule] = FleetSizer
    """Is called with `boot`."""

    def __post_init__(self) -> None:
        if not 0 <= self.boot <= 3600:
            raise InputError(f"--boot must be from 0 to 3600 s, not {self.boot:g}")


class SimulatedFleet:
    """Advances a simulation, and starts and stops its servers as `autoscale` says, if it is set.

    In the moments that it returns, a server keeps its number: its index in `capacities`, or for a
    new server the next after those.
    """

    def __init__(
        self,
        simulation: Simulation,
        capacities: Sequence[float],
        step: float,
        autoscale: Autoscale | None,
    ) -> None:
        self._simulation, self._step, self._autoscale = simulation, step, autoscale
        self._rule = autoscale.rule(autoscale.boot) if autoscale else None
        self.capacities, self._new_capacity = list(capacities), max(capacities)
        self._numbers = self._ruling_numbers = list(range(len(capacities)))
        self._next_number = len(capacities)
        self._starting: list[float] = []
        """When each server that is starting will serve."""
        self._frames = 0
        self.paid = len(capacities)
        """The servers that were serving or starting during the latest frame."""
        self.server_hours = 0.0

    def advance(self, load: Load) -> Moment:
        # A change of the fleet takes effect once the frame that follows it is scored.
        ruling, numbers = self._ruling_numbers, self._numbers
        moment = self._simulation.advance(load)
        self.paid = len({*ruling, *numbers}) + len(self._starting)
        self.server_hours += self.paid * self._step / 3600 if self._frames else 0.0
        self._frames, self._ruling_numbers = self._frames + 1, numbers
        if not (self._autoscale and self._rule):
            return moment
        if ruling == numbers:
            capacities = np.array(self.capacities)
            wanted = self._rule.observe(
                moment.time, moment.server_loads, capacities, self._new_capacity
            )
            wanted = min(max(wanted, self._autoscale.least), self._autoscale.most)
            self._resize(wanted, moment, self._autoscale.boot)
        return replace(
            moment,
            owners=np.array([*numbers, NOBODY], np.int32)[moment.owners],
            find_servers=lambda: np.array(ruling, np.int32)[moment.avatar_servers],
        )

    def _resize(self, wanted: int, moment: Moment, boot: float) -> None:
        kept = list(range(len(self.capacities)))
        starting = max(wanted - len(kept), 0)
        self._starting = (self._starting + [moment.time + boot] * starting)[:starting]
        while len(kept) > wanted:
            kept.pop(cheapest_to_remove(moment.server_loads[kept]))
        ready = sum(time <= moment.time + self._step + 1e-6 for time in self._starting)
        if ready or len(kept) < len(self.capacities):
            self._starting = self._starting[ready:]
            self.capacities = [self.capacities[i] for i in kept] + [self._new_capacity] * ready
            new = range(self._next_number, self._next_number + ready)
            self._numbers, self._next_number = [*(self._numbers[i] for i in kept), *new], new.stop
            self._simulation.set_fleet(self.capacities, kept)
