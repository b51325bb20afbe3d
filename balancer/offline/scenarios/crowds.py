"""The four benchmark crowds: who is drawn to which spot, and where each goes next."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Mask
from zonemesh.balancer.model.load import Frame
from zonemesh.balancer.offline.scenarios.contract import Scenario, Stage
from zonemesh.balancer.offline.scenarios.keyed_random import KeyedRandom, headings
from zonemesh.balancer.offline.scenarios.places import Places
from zonemesh.balancer.offline.scenarios.walking import walk
from zonemesh.world.grid import World

SCATTER = 1.6
"""The deviation of a drawn avatar's waypoints around its spot, in cells."""
_TURNING_MARGIN = 0.1
_ISLAND_TURN = 1 << 30
"""A turn that no walk reaches, so that an avatar's island says nothing of its waypoints."""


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
        starts = crowd.starts(stage.ids)
        return walk(stage.world, starts, crowd.waypoints, times)


class Crowd:
    """A gathering in one world. It keeps no state, so each bot can ask about itself alone."""

    def __init__(self, kind: Gathering, world: World, servers: int, seed: int) -> None:
        self._kind, self._world = kind, world
        self._places, self._homes = Places(world, seed), KeyedRandom(seed, "homes")
        self._spots = self._places.spots(max(3, servers // 3))
        self._spot_islands = self._places.islands(self._spots)
        turns = KeyedRandom(seed, "march").uniform(np.arange(len(self._spots)))[:, 0]
        self._velocities = kind.march * headings(turns)

    def drawn(self, ids: Int32Array) -> Mask:
        """Evenly spread over the ids, so that the share is exact for any number of avatars."""
        return np.floor((ids + 1) * self._kind.drawn) > np.floor(ids * self._kind.drawn)

    def own_spots(self, ids: Int32Array) -> Int32Array:
        return self._homes.below(len(self._spots), ids)

    def spots(self, ids: Int32Array, times: FloatArray) -> FloatArray:
        """Where each avatar's own spot is at its time."""
        own, size = self.own_spots(ids), np.array(self._world.size)
        if not self._kind.march:
            return self._spots[own]
        low, span = size * _TURNING_MARGIN + self._world.origin, size * (1 - 2 * _TURNING_MARGIN)
        marched = self._spots[own] + self._velocities[own] * times[:, None] - low
        return low + span - np.abs(marched % (2 * span) - span)

    def starts(self, ids: Int32Array) -> FloatArray:
        if self._kind.start_at_waypoints:
            return self.waypoints(ids, np.zeros_like(ids), np.zeros(len(ids)))
        return self._places.anywhere(ids, 0, self._islands(ids))

    def waypoints(self, ids: Int32Array, turns: Int32Array, times: FloatArray) -> FloatArray:
        """Each avatar's waypoint number `turns` (from 1), chosen at `times`."""
        islands = self._islands(ids)
        xy = self._places.anywhere(ids, turns, islands)
        if (drawn := self.drawn(ids)).any():
            spots = self.spots(ids[drawn], times[drawn])
            xy[drawn] = self._places.around(
                spots, SCATTER, ids[drawn], turns[drawn], islands[drawn]
            )
        return xy

    def waypoint(self, avatar: int, turn: int, time: float) -> tuple[float, float]:
        """One avatar's waypoint."""
        x, y = self.waypoints(np.array([avatar]), np.array([turn]), np.array([time]))[0]
        return float(x), float(y)

    def _islands(self, ids: Int32Array) -> Int32Array:
        """The island that each avatar lives on: its spot's, if it is drawn."""
        if self._world.ground is None:
            return np.zeros(len(ids), np.int32)
        by_chance = self._places.islands(self._places.anywhere(ids, _ISLAND_TURN))
        return np.where(self.drawn(ids), self._spot_islands[self.own_spots(ids)], by_chance)


ROAM = Gathering(drawn=0.0, start_at_waypoints=False)
TOWNS = Gathering(drawn=0.7, start_at_waypoints=True)
ARMIES = Gathering(drawn=0.6, start_at_waypoints=True, march=2.0)
EVENT = Gathering(drawn=0.5, start_at_waypoints=False)
