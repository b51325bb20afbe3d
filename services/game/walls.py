"""Movement that keeps to the world's walkable ground."""

from functools import cached_property

import numpy as np
from numba import njit

from balancer.arrays import Bools, Floats, Ints
from balancer.world import World


class Walls:
    """A map's walls and the world's edge, for any game to use."""

    def __init__(self, world: World) -> None:
        ground = np.ones((1, 1), bool) if world.ground is None else world.ground
        self._ground = np.array(ground, bool, order="C")
        self._origin, self._size = np.array(world.origin, float), np.array(world.size, float)
        self._tile = self._size / ground.shape[::-1]

    def moved(self, xy: Floats, steps: Floats) -> Floats:
        """Where each walker ends up. One that meets a wall slides along it."""
        xy, steps = np.array(xy, float, order="C"), np.array(steps, float, order="C")
        return _moved(xy, steps, self._ground, self._origin, self._size)

    def on_ground(self, wishes: Floats, rng: np.random.Generator | None = None) -> Floats:
        """Each wish if one can stand there, else the nearest ground; for NaN, anywhere."""
        rng = rng or np.random.default_rng()
        xy = np.clip(wishes, self._origin, self._origin + self._size).astype(np.float32)
        unset = np.isnan(xy).any(axis=1)
        tiles = self._walkable[rng.integers(len(self._walkable), size=unset.sum())]
        xy[unset] = self._origin + (tiles + rng.uniform(0.01, 0.99, tiles.shape)) * self._tile
        last = np.array(self._ground.shape[::-1]) - 1
        column, row = np.clip((xy - self._origin) / self._tile, 0, last).astype(int).T
        if (walled := ~self._ground[row, column]).any():
            nearest = self._nearest[:, row[walled], column[walled]].T[:, ::-1]
            xy[walled] = self._origin + (nearest + 0.5) * self._tile
        return xy.astype(float)

    @cached_property
    def _walkable(self) -> Ints:
        return np.argwhere(self._ground)[:, ::-1].astype(np.int32)

    @cached_property
    def _nearest(self) -> Ints:
        from scipy.ndimage import distance_transform_edt  # only worlds with a map pay for SciPy

        return distance_transform_edt(~self._ground, return_distances=False, return_indices=True)


@njit(cache=True, nogil=True)
def _moved(xy: Floats, steps: Floats, ground: Bools, origin: Floats, size: Floats) -> Floats:
    rows, columns = ground.shape
    width, height = size[0] / columns, size[1] / rows

    def walkable(x: float, y: float) -> bool:
        row, column = int((y - origin[1]) / height), int((x - origin[0]) / width)
        return ground[min(max(row, 0), rows - 1), min(max(column, 0), columns - 1)]

    def inside(value: float, axis: int) -> float:
        # Rounded as a state may store it, so that rounding cannot push it into a wall later.
        return float(np.float32(min(max(value, origin[axis]), origin[axis] + size[axis])))

    for i in range(len(xy)):
        x, y, across, up = xy[i, 0], xy[i, 1], steps[i, 0], steps[i, 1]
        if not (np.isfinite(across) and np.isfinite(up)):
            continue
        # Strides of at most half a tile cannot jump a wall.
        tiles = max(abs(across) / width, abs(up) / height)
        strides = 1 + int(2 * min(tiles, 1e6))
        for _ in range(min(strides, 2 * (rows + columns))):
            to_x, to_y = inside(x + across / strides, 0), inside(y + up / strides, 1)
            along_x, along_y = walkable(to_x, y), walkable(x, to_y)
            if (along_x or along_y) and walkable(to_x, to_y):
                x, y = to_x, to_y
            elif along_x:
                x = to_x
            elif along_y:
                y = to_y
        xy[i, 0], xy[i, 1] = x, y
    return xy
