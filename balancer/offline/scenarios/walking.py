"""Avatars that walk from waypoint to waypoint, around any walls."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Mask
from zonemesh.balancer.model.load import Frame
from zonemesh.world.grid import World
from zonemesh.world.ground import ground_of
from zonemesh.world.routes import Routes

SPEED = 4.0
"""Units a second."""

Waypoints = Callable[[Int32Array, Int32Array, FloatArray], FloatArray]
"""From avatars, the number of each one's next waypoint, and when it chooses: where it goes."""

# However near its waypoint is, an avatar spends this long on it, which bounds the work a second.
_SHORTEST_WALK = 0.25


def walk(
    world: World,
    starts: FloatArray,
    waypoints: Waypoints,
    times: Iterable[float],
    speed: float = SPEED,
    visit: int = 0,
) -> Iterator[Frame]:
    """Frames of avatars that set off at time 0. Each leg is timed exactly, whatever the frames.

    With `visit`, an avatar leaves at its first waypoint and at every `visit`-th after it, and one
    with a new id goes on from there.
    """
    ids, open_ground = np.arange(len(starts), dtype=np.int32), world.ground is None
    legs = (
        _StraightLegs(waypoints, len(ids))
        if open_ground
        else _RoutedLegs(world, waypoints, len(ids))
    )
    ends = starts.copy() if open_ground else ground_of(world).nearest(starts).copy()
    velocities, arrivals = np.zeros_like(ends), np.zeros(len(ids))
    begun, at_waypoint = np.zeros(len(ids), np.int32), np.ones(len(ids), bool)
    for time in times:
        due = ids[arrivals <= time]
        while len(due):
            ahead, is_waypoint = legs.next_corners(due, ends, arrivals)
            begun[due] += at_waypoint[due]
            at_waypoint[due] = is_waypoint
            way = ahead - ends[due]
            least = np.where(is_waypoint, _SHORTEST_WALK, 1e-6)
            seconds = np.maximum(np.hypot(*way.T) / speed, least)
            ends[due], velocities[due] = ahead, way / seconds[:, None]
            arrivals[due] += seconds
            due = due[arrivals[due] <= time]
        visitors = ids + len(ids) * ((begun + visit - 2) // visit) if visit else ids
        yield Frame(time, visitors, ends - velocities * (arrivals - time)[:, None])


class _StraightLegs:
    """What lies ahead of each avatar on open ground."""

    def __init__(self, waypoints: Waypoints, avatars: int) -> None:
        self._waypoints, self._turns = waypoints, np.zeros(avatars, np.int32)
        self._next, self._unchosen = np.empty((avatars, 2)), np.ones(avatars, bool)

    def next_corners(
        self, due: Int32Array, ends: FloatArray, arrivals: FloatArray
    ) -> tuple[FloatArray, Mask]:
        """Where these avatars head from the ends of their legs, and whether it is a waypoint."""
        if self._unchosen[due].any():
            # Choosing costs about the same for few as for many, so all choose a leg early.
            ids = np.flatnonzero(self._unchosen).astype(np.int32)
            self._turns[ids] += 1
            self._next[ids] = self._waypoints(ids, self._turns[ids], arrivals[ids])
            self._unchosen[ids] = False
        self._unchosen[due] = True
        return self._next[due], np.ones(len(due), bool)


class _RoutedLegs:
    """What lies ahead of each avatar on a map."""

    def __init__(self, world: World, waypoints: Waypoints, avatars: int) -> None:
        self._waypoints, self._routes = waypoints, Routes(world)
        self._turns, self._corners_left = np.zeros((2, avatars), np.int32)
        self._corners: dict[int, FloatArray] = {}

    def next_corners(
        self, due: Int32Array, ends: FloatArray, arrivals: FloatArray
    ) -> tuple[FloatArray, Mask]:
        if len(ids := due[self._corners_left[due] == 0]):
            self._turns[ids] += 1
            goals = self._waypoints(ids, self._turns[ids], arrivals[ids])
            routes = self._routes.routes(ends[ids], goals)
            self._corners.update(zip(ids.tolist(), routes, strict=True))
            self._corners_left[ids] = [len(route) for route in routes]
        left = self._corners_left[due]
        self._corners_left[due] -= 1
        places = zip(due.tolist(), left.tolist(), strict=True)
        return np.array([self._corners[avatar][-back] for avatar, back in places]), left == 1
