"""Avatars that walk from waypoint to waypoint."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from balancer.arrays import Floats, Ints
from balancer.load import Frame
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
    ids = np.arange(len(starts), dtype=np.int32)
    turns, arrivals = np.zeros_like(ids), np.zeros(len(ids))
    goals, velocities = starts.copy(), np.zeros_like(starts)
    for time in times:
        due = ids[arrivals <= time]
        while len(due):
            turns[due] += 1
            ahead = waypoints(due, turns[due], arrivals[due])
            way = ahead - goals[due]
            seconds = np.maximum(np.hypot(*way.T) / speed, _SHORTEST_WALK)
            goals[due], velocities[due] = ahead, way / seconds[:, None]
            arrivals[due] += seconds
            due = due[arrivals[due] <= time]
        yield Frame(time, ids, goals - velocities * (arrivals - time)[:, None])
