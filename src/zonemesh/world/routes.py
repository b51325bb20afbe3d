"""Ways around a map's walls: A* from room to room, then pulled straight.

Every leg of a route lies within one room, crosses one door, or was checked against the tiles.
"""

import heapq

import numpy as np
from numpy.typing import ArrayLike

from zonemesh.arrays import FloatArray, Int32Array, Mask
from zonemesh.kernels import kernel
from zonemesh.world.grid import World
from zonemesh.world.ground import ground_of

_CLEARANCE = 0.3
"""Tiles between a short cut and the nearest wall."""


class Routes:
    """Finds walkable routes in one world. On open ground a route is a straight line."""

    def __init__(self, world: World) -> None:
        self._ground = None if world.ground is None else ground_of(world)

    def route(self, start: ArrayLike, goal: ArrayLike) -> FloatArray:
        """The corners to walk to in turn. The last is the goal, or the nearest place in reach."""
        return self.routes(np.array([start], np.float64), np.array([goal], np.float64))[0]

    def routes(self, starts: FloatArray, goals: FloatArray) -> list[FloatArray]:
        """`route` for many at once."""
        if (ground := self._ground) is None:
            return list(goals[:, None])
        starts = ground.nearest(starts)
        goals = ground.nearest(goals, ground.island_at(starts))
        found = []
        for start, goal in zip(ground.in_tiles(starts), ground.in_tiles(goals), strict=True):
            points = _route_through_doors(
                ground.room_of_tile, ground.rooms, ground.neighbours, start, goal
            )
            found.append(ground.in_units(_straighten(ground.tiles, points)))
        return found


@kernel(inline="always")
def _point_inside(rooms: Int32Array, room: np.integer, x: float, y: float) -> tuple[float, float]:
    """The nearest point to (x, y) that is half a tile or more inside a room."""
    return (
        min(max(x, rooms[room, 0] + 0.5), rooms[room, 2] - 0.5),
        min(max(y, rooms[room, 1] + 0.5), rooms[room, 3] - 0.5),
    )


@kernel
def _route_through_doors(
    room_of_tile: Int32Array,
    rooms: Int32Array,
    neighbours: Int32Array,
    start: FloatArray,
    goal: FloatArray,
) -> FloatArray:
    """The start, a point on either side of each door on the way, and the goal, on one island."""
    first = np.int64(room_of_tile[int(start[1]), int(start[0])])
    last = np.int64(room_of_tile[int(goal[1]), int(goal[0])])
    walked, came_from = np.full(len(rooms), np.inf), np.empty(len(rooms), np.int64)
    entry, done = np.empty((len(rooms), 2)), np.zeros(len(rooms), np.bool_)
    walked[first], entry[first, 0], entry[first, 1] = 0.0, start[0], start[1]
    front = [(0.0, first)]
    while not done[last]:
        _, room = heapq.heappop(front)
        if done[room]:
            continue
        done[room] = True
        x, y = entry[room, 0], entry[room, 1]
        inner_x, inner_y = _point_inside(rooms, room, x, y)
        for near in neighbours[room]:
            if near < 0:
                break
            door_x, door_y = _point_inside(rooms, near, inner_x, inner_y)
            length = walked[room] + np.sqrt((door_x - x) ** 2 + (door_y - y) ** 2)
            if length < walked[near] and not done[near]:
                walked[near], came_from[near] = length, room
                entry[near, 0], entry[near, 1] = door_x, door_y
                left = np.sqrt((goal[0] - door_x) ** 2 + (goal[1] - door_y) ** 2)
                heapq.heappush(front, (length + left, np.int64(near)))
    backwards = [(goal[0], goal[1])]
    while last != first:
        x, y = entry[last, 0], entry[last, 1]
        last = came_from[last]
        backwards.append((x, y))
        backwards.append(_point_inside(rooms, last, x, y))
    backwards.append((start[0], start[1]))
    return np.array(backwards[::-1])


@kernel
def _straighten(tiles: Mask, points: FloatArray) -> FloatArray:
    """The points after the first, without those that a clear line can skip."""
    kept, here = np.zeros(len(points), np.bool_), 0
    while here < len(points) - 1:
        # Doubling finds far short cuts in few looks; halving then finds where they end.
        reach, stride = here + 1, 1
        while stride:
            ahead = min(reach + stride, len(points) - 1)
            if ahead > reach and _is_clear(tiles, points[here], points[ahead]):
                reach, stride = ahead, stride * 2
            else:
                stride //= 4
        kept[reach], here = True, reach
    return points[kept]


@kernel
def _is_clear(tiles: Mask, one: FloatArray, other: FloatArray) -> bool:
    """Whether a line keeps its clearance from every wall."""
    left, right = (one, other) if one[0] <= other[0] else (other, one)
    run, rise = right[0] - left[0], right[1] - left[1]
    height, width = tiles.shape
    for column in range(int(left[0] - _CLEARANCE), min(int(right[0] + _CLEARANCE) + 1, width)):
        begin = max(column - _CLEARANCE - left[0], 0.0) / run if run > 0 else 0.0
        end = min(column + 1 + _CLEARANCE - left[0], run) / run if run > 0 else 1.0
        low = left[1] + min(begin * rise, end * rise) - _CLEARANCE
        high = left[1] + max(begin * rise, end * rise) + _CLEARANCE
        for row in range(int(low), min(int(high) + 1, height)):
            if not tiles[row, column]:
                return False
    return True
