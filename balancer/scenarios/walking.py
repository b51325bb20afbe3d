"""Avatars that walk from waypoint to waypoint, around any walls."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from balancer.arrays import Bools, Floats, Ints
from balancer.ground import ground_of
from balancer.load import Frame
from balancer.routes import Routes
from balancer.world import World

SPEED = 4.0
"""Units a second."""

Waypoints = Callable[[Ints, Ints, Floats], Floats]
"""From avatars, the number of each one's next waypoint, and when it chooses: where it goes."""

# However near its waypoint is, an avatar spends this long on it, which bounds the work a second.
_SHORTEST_WALK = 0.25


def walked(
    world: World, starts: Floats, waypoints: Waypoints, times: Iterable[float], speed: float = SPEED
) -> Iterator[Frame]:
    """Frames of avatars that set off at time 0. Each leg is timed exactly, whatever the frames."""
    ids = np.arange(len(starts), dtype=np.int32)
    course = _Course(world, waypoints, len(ids))
    ends = starts.copy() if world.ground is None else ground_of(world).nearest(starts).copy()
    velocities, arrivals = np.zeros_like(ends), np.zeros(len(ids))
    for time in times:
        due = ids[arrivals <= time]
        while len(due):
            ahead, is_waypoint = course.next_corners(due, ends[due], arrivals[due])
            way = ahead - ends[due]
            least = np.where(is_waypoint, _SHORTEST_WALK, 1e-6)
            seconds = np.maximum(np.hypot(*way.T) / speed, least)
            ends[due], velocities[due] = ahead, way / seconds[:, None]
            arrivals[due] += seconds
            due = due[arrivals[due] <= time]
        yield Frame(time, ids, ends - velocities * (arrivals - time)[:, None])


class _Course:
    """What lies ahead of each avatar."""

    def __init__(self, world: World, waypoints: Waypoints, avatars: int) -> None:
        self._waypoints = waypoints
        self._routes = None if world.ground is None else Routes(world)
        self._turns, self._corners_left = np.zeros((2, avatars), np.int32)
        self._corners: dict[int, Floats] = {}

    def next_corners(self, ids: Ints, xy: Floats, times: Floats) -> tuple[Floats, Bools]:
        """Where these avatars head from `xy`, and whether that is their waypoint."""
        if self._routes is None:
            return self._chosen(ids, times), np.ones(len(ids), bool)
        if (arrived := self._corners_left[ids] == 0).any():
            routes = self._routes.routes(xy[arrived], self._chosen(ids[arrived], times[arrived]))
            self._corners.update(zip(ids[arrived].tolist(), routes, strict=True))
            self._corners_left[ids[arrived]] = [len(route) for route in routes]
        left = self._corners_left[ids]
        self._corners_left[ids] -= 1
        places = zip(ids.tolist(), left.tolist(), strict=True)
        return np.array([self._corners[avatar][-back] for avatar, back in places]), left == 1

    def _chosen(self, ids: Ints, times: Floats) -> Floats:
        self._turns[ids] += 1
        return self._waypoints(ids, self._turns[ids], times)
