"""A map's walkable ground as rooms: rectangles of tiles with no wall in them."""

from functools import lru_cache

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Mask, Positions
from zonemesh.kernels import kernel
from zonemesh.world.bins import sorted_by
from zonemesh.world.grid import World
from zonemesh.world.groups import group_labels

# Long thin rooms would make routes zigzag, and huge ones hide short cuts.
_LONGEST_SIDE = 32
# A position is kept this far inside its tile, so that rounding never puts it in a wall.
_INSET = 1e-3


class Ground:
    """Where one can stand in a world. Without a map it is one room of one tile.

    Islands here are made of tiles, so a cell that a wall divides can hold two.
    """

    def __init__(self, world: World) -> None:
        self.tiles = np.ones((1, 1), bool) if world.ground is None else world.ground.astype(bool)
        self.origin = np.array(world.origin, np.float64)
        self.tile_size = np.array(world.size, np.float64) / self.tiles.shape[::-1]
        self.room_of_tile, self.rooms = _rooms(self.tiles)
        """Each room is a row: its first column and row, then one past its last of each."""
        self.neighbours = _neighbours(self.room_of_tile, len(self.rooms))
        """The rooms that share a side with each, padded with −1."""
        everywhere = np.ones(len(self.rooms), bool)
        self._islands = group_labels(self.neighbours, everywhere, everywhere.astype(np.int32))
        self._by_island, self._island_starts = sorted_by(self._islands, self._islands.max() + 1)
        areas = np.prod(self.rooms[:, 2:] - self.rooms[:, :2], axis=1)
        self._area_before = np.concatenate([[0], np.cumsum(areas[self._by_island])])

    def in_tiles(self, xy: Positions) -> FloatArray:
        return (xy - self.origin) / self.tile_size

    def in_units(self, tiles: FloatArray) -> FloatArray:
        return tiles * self.tile_size + self.origin

    def island_at(self, xy: Positions) -> Int32Array:
        """The island under each position; −1 in a wall or off the map."""
        at = self.in_tiles(xy)
        inside = np.all((at >= 0) & (at < self.tiles.shape[::-1]), axis=1)
        column, row = np.where(inside, at.T, 0).astype(np.int32)
        rooms = self.room_of_tile[row, column]
        return np.where(inside & (rooms >= 0), self._islands[rooms], -1)

    def nearest(self, xy: Positions, islands: Int32Array | None = None) -> FloatArray:
        """Each position, or else the nearest ground to it: on its island, if one is given."""
        here = self.island_at(xy)
        lost = here < 0 if islands is None else here != islands
        if not lost.any():
            return xy
        first, stop = self._spans(None if islands is None else islands[lost], lost.sum())
        found = xy.astype(np.float64)
        rooms = self.rooms[self._by_island]
        found[lost] = self.in_units(_nearest(rooms, first, stop, self.in_tiles(found[lost])))
        return found

    def spread(self, uniform: FloatArray, islands: Int32Array | None = None) -> FloatArray:
        """Pairs of numbers in [0, 1) spread evenly over the ground, or over the given islands."""
        first, stop = self._spans(islands, len(uniform))
        before = self._area_before
        area = before[first] + uniform[:, 0] * (before[stop] - before[first])
        rank = np.minimum(np.searchsorted(before, area, "right"), stop) - 1
        across = (area - before[rank]) / (before[rank + 1] - before[rank])
        rooms = self.rooms[self._by_island[rank]]
        within = np.column_stack([across, uniform[:, 1]]) * (rooms[:, 2:] - rooms[:, :2])
        return self.in_units(rooms[:, :2] + within)

    def _spans(self, islands: Int32Array | None, count: int) -> tuple[Int32Array, Int32Array]:
        """Where each island's rooms begin and end in `_by_island`; all rooms for None."""
        if islands is None:
            return np.zeros(count, np.int32), np.full(count, len(self.rooms), np.int32)
        return self._island_starts[islands], self._island_starts[islands + 1]


@lru_cache(maxsize=16)
def ground_of(world: World) -> Ground:
    return Ground(world)


def _neighbours(room_of_tile: Int32Array, rooms: int) -> Int32Array:
    keys = []
    for grid in (room_of_tile, room_of_tile.T):
        meet = (grid[:-1] != grid[1:]) & (grid[:-1] >= 0) & (grid[1:] >= 0)
        one, other = grid[:-1][meet].astype(np.int64), grid[1:][meet].astype(np.int64)
        keys += [one * rooms + other, other * rooms + one]
    first, second = np.divmod(np.unique(np.concatenate(keys)), rooms)
    place = np.arange(len(first)) - np.searchsorted(first, first)
    table = np.full((rooms, place.max(initial=0) + 1), -1, np.int32)
    table[first, place] = second
    return table


@kernel
def _rooms(tiles: Mask) -> tuple[Int32Array, Int32Array]:
    """Each tile's room (−1 for a wall), and the rooms, each grown from its first free tile."""
    height, width = tiles.shape
    free, room_of_tile = tiles.copy(), np.full(tiles.shape, -1, np.int32)
    rooms, count = np.empty((tiles.sum(), 4), np.int32), 0
    for y in range(height):
        for x in range(width):
            if not free[y, x]:
                continue
            right, top = x + 1, y + 1
            for _ in range(_LONGEST_SIDE - 1):
                if right < width and free[y:top, right].all():
                    right += 1
                if top < height and free[top, x:right].all():
                    top += 1
            free[y:top, x:right], room_of_tile[y:top, x:right] = False, count
            rooms[count] = x, y, right, top
            count += 1
    return room_of_tile, rooms[:count].copy()


@kernel
def _nearest(rooms: Int32Array, first: Int32Array, stop: Int32Array, at: FloatArray) -> FloatArray:
    """For each position, the nearest point in rooms[first:stop]."""
    found = np.empty_like(at)
    for i in range(len(at)):
        least = np.inf
        for room in range(first[i], stop[i]):
            x = min(max(at[i, 0], rooms[room, 0] + _INSET), rooms[room, 2] - _INSET)
            y = min(max(at[i, 1], rooms[room, 1] + _INSET), rooms[room, 3] - _INSET)
            distance = (x - at[i, 0]) ** 2 + (y - at[i, 1]) ** 2
            if distance < least:
                least, found[i, 0], found[i, 1] = distance, x, y
    return found
