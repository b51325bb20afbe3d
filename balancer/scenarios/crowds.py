"""The four benchmark crowds: who is drawn to which spot, and where each goes next."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from balancer.arrays import Bools, Floats, Ints
from balancer.load import Frame
from balancer.scenarios.contract import Scenario, Stage
from balancer.scenarios.dice import Dice, headings
from balancer.scenarios.walking import walked
from balancer.world import World

SCATTER = 1.6
"""The deviation of a drawn avatar's waypoints around its spot, in cells."""
_SPOT_MARGIN = 0.15
_TURNING_MARGIN = 0.1


@dataclass(frozen=True)
class Gathering(Scenario):
    """A share of the avatars are drawn to spots; the others' waypoints are anywhere."""

    drawn: float
    start_at_waypoints: bool
    march: float = 0.0
    """The spots' speed."""

    def crowd(self, world: World, servers: int, seed: int = 0) -> "Crowd":
        return Crowd(self, world, servers, seed)

    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        crowd = self.crowd(stage.world, stage.servers, stage.seed)
        starts = crowd.starts(np.arange(stage.avatars, dtype=np.int32))
        return walked(stage.world, starts, crowd.waypoints, times)


class Crowd:
    """A gathering in one world. It keeps no state, so each bot can ask about itself alone."""

    def __init__(self, kind: Gathering, world: World, servers: int, seed: int) -> None:
        self._kind, self._world = kind, world
        self._dice, self._homes = Dice(seed, "waypoints"), Dice(seed, "homes")
        spots = np.arange(max(3, servers // 3), dtype=np.int32)
        places = _SPOT_MARGIN + (1 - 2 * _SPOT_MARGIN) * Dice(seed, "spots").uniform(spots)
        self._spots = places * world.size + world.origin
        self._velocities = kind.march * headings(Dice(seed, "march").uniform(spots)[:, 0])

    def drawn(self, ids: Ints) -> Bools:
        """Evenly spread over the ids, so that the share is exact for any number of avatars."""
        return np.floor((ids + 1) * self._kind.drawn) > np.floor(ids * self._kind.drawn)

    def spots(self, ids: Ints, times: Floats) -> Floats:
        """Where each avatar's own spot is at its time."""
        own = self._homes.below(len(self._spots), ids)
        size = np.array(self._world.size)
        low, span = size * _TURNING_MARGIN + self._world.origin, size * (1 - 2 * _TURNING_MARGIN)
        marched = self._spots[own] + self._velocities[own] * times[:, None] - low
        return low + span - np.abs(marched % (2 * span) - span)

    def starts(self, ids: Ints) -> Floats:
        if self._kind.start_at_waypoints:
            return self.waypoints(ids, np.zeros_like(ids), np.zeros(len(ids)))
        return self._anywhere(ids, np.zeros_like(ids))

    def waypoints(self, ids: Ints, turns: Ints, times: Floats) -> Floats:
        """Each avatar's waypoint number `turns` (from 1), chosen at `times`."""
        world, xy = self._world, self._anywhere(ids, turns)
        if (drawn := self.drawn(ids)).any():
            scatter = self._dice.normal(ids[drawn], turns[drawn]) * SCATTER * world.cell_size
            xy[drawn] = self.spots(ids[drawn], times[drawn]) + scatter
        return np.clip(xy, world.origin, np.add(world.origin, world.size))

    def waypoint(self, avatar: int, turn: int, time: float) -> tuple[float, float]:
        """One avatar's waypoint."""
        x, y = self.waypoints(np.array([avatar]), np.array([turn]), np.array([time]))[0]
        return float(x), float(y)

    def _anywhere(self, ids: Ints, turns: Ints) -> Floats:
        return self._dice.uniform(ids, turns) * self._world.size + self._world.origin


ROAM = Gathering(drawn=0.0, start_at_waypoints=False)
TOWNS = Gathering(drawn=0.7, start_at_waypoints=True)
ARMIES = Gathering(drawn=0.6, start_at_waypoints=True, march=2.0)
EVENT = Gathering(drawn=0.5, start_at_waypoints=False)
