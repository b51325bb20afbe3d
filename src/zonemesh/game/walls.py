"""Movement that keeps to the world's walkable ground."""

import numpy as np

from zonemesh.arrays import FloatArray, Mask, Positions, StructArray
from zonemesh.kernels import kernel
from zonemesh.rows import positions_of
from zonemesh.world.grid import World
from zonemesh.world.ground import ground_of


def needs_double_positions(world: World) -> bool:
    """Whether the world reaches so far from (0, 0) that float32 is too coarse for positions."""
    spacing = np.spacing(np.float32(max(map(abs, world.box))))
    return bool(spacing > 1e-5 * min(world.view_radius, 30))


class Walls:
    """A map's walls and the world's edge, for any game to use."""

    def __init__(self, world: World) -> None:
        self._ground, self._size = ground_of(world), np.array(world.size, float)
        self._tiles = np.array(self._ground.tiles, order="C")
        self._in_float32 = not needs_double_positions(world)
        self._rounding = 1e-3 * world.view_radius

    def move(self, states: StructArray, steps: FloatArray) -> Mask:
        """Moves each state's `x` and `y` by its row of `steps`, as `moved` does.

        Returns:
            Whether each was cut short by a wall or the world's edge.
        """
        xy = positions_of(states)
        ends = self.moved(xy, steps)
        states["x"], states["y"] = ends.T
        missed = np.abs(xy + steps - ends)
        return missed[:, 0] + missed[:, 1] > self._rounding

    def moved(self, xy: Positions, steps: FloatArray) -> FloatArray:
        """Returns where each of `xy` ends after its row of `steps`. It slides along walls."""
        xy, steps = np.array(xy, float, order="C"), np.array(steps, float, order="C")
        return _moved(xy, steps, self._tiles, self._ground.origin, self._size, self._in_float32)

    def on_ground(self, wishes: Positions) -> FloatArray:
        """Returns each place if it is walkable, else the nearest ground; for NaN, any ground."""
        ground = self._ground
        xy = np.clip(np.asarray(wishes, float), ground.origin - 1, ground.origin + self._size + 1)
        unset = np.isnan(xy).any(axis=1)
        xy[unset] = ground.spread(np.random.default_rng().random((unset.sum(), 2)))
        return ground.nearest(xy.astype(np.float32).astype(float) if self._in_float32 else xy)


@kernel(nogil=True)
def _moved(
    xy: Positions,
    steps: FloatArray,
    ground: Mask,
    origin: FloatArray,
    size: FloatArray,
    in_float32: bool,
) -> FloatArray:
    rows, columns = ground.shape
    width, height = size[0] / columns, size[1] / rows

    def walkable(x: float, y: float) -> bool:
        row, column = int((y - origin[1]) / height), int((x - origin[0]) / width)
        return ground[min(max(row, 0), rows - 1), min(max(column, 0), columns - 1)]

    def inside(value: float, axis: int) -> float:
        value = min(max(value, origin[axis]), origin[axis] + size[axis])
        # Rounded as a state may store it, so that rounding cannot push it into a wall later.
        return np.float64(np.float32(value)) if in_float32 else value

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
