"""The grid of cells, and which of them touch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Mask, Positions
from zonemesh.kernels import kernel
from zonemesh.world.groups import group_labels

EAST, NORTH, WEST, SOUTH = range(4)

Box = tuple[float, float, float, float]
"""The least x and y, then the greatest."""


@dataclass(frozen=True, eq=False)
class World:
    """A grid of `columns × rows` square cells. A cell's index is row × columns + column."""

    columns: int = 15
    """Cells along x."""
    rows: int = 15
    """Cells along y."""
    cell_size: float = 50.0
    """The side of a cell, in the units of positions."""
    view_radius: float = 30.0
    """Avatars at most this far apart see each other."""
    origin: tuple[float, float] = (0.0, 0.0)
    """The corner with the least x and y, where cell 0 lies."""
    ground: Mask | None = None
    """A map's walkable tiles as [y, x], stretched over the grid. None is open ground."""

    @property
    def cells(self) -> int:
        """The number of cells, closed ones included."""
        return self.columns * self.rows

    @property
    def size(self) -> tuple[float, float]:
        """The width and the height."""
        return self.columns * self.cell_size, self.rows * self.cell_size

    @cached_property
    def box(self) -> Box:
        """The least x and y, then the greatest."""
        left, bottom = map(float, self.origin)
        return left, bottom, left + self.size[0], bottom + self.size[1]

    @cached_property
    def centres(self) -> FloatArray:
        """The x and y of each cell's centre."""
        row, column = np.divmod(np.arange(self.cells), self.columns)
        return (np.column_stack([column, row]) + 0.5) * self.cell_size + self.origin

    @cached_property
    def open(self) -> Mask:
        """Whether each cell has any walkable ground."""
        if self.ground is None:
            return np.ones(self.cells, bool)
        return _any_in_spans(_any_in_spans(self.ground, self.rows).T, self.columns).T.ravel()

    @cached_property
    def sides(self) -> Int32Array:
        """Each cell's neighbour to the EAST, NORTH, WEST and SOUTH; −1 where one cannot walk."""
        ground = np.ones((1, 1), bool) if self.ground is None else self.ground
        north = _crossings(ground, self.rows, self.columns)
        east = _crossings(ground.T, self.columns, self.rows).T
        index = np.arange(self.cells).reshape(self.rows, self.columns)
        sides = np.full((self.rows, self.columns, 4), -1, np.int32)
        sides[:, :-1, EAST] = np.where(east, index[:, 1:], -1)
        sides[:, 1:, WEST] = np.where(east, index[:, :-1], -1)
        sides[:-1, :, NORTH] = np.where(north, index[1:], -1)
        sides[1:, :, SOUTH] = np.where(north, index[:-1], -1)
        return sides.reshape(-1, 4)

    @cached_property
    def islands(self) -> Int32Array:
        """Each cell's island, numbered from 0; −1 for a closed cell."""
        return group_labels(self.sides, self.open, np.zeros(self.cells, np.int32))

    def cell_of(self, xy: Positions) -> Int32Array:
        """The cell of each position. Off the grid or in a closed cell, the nearest open one."""
        xy = np.ascontiguousarray(xy, np.float64)
        cells = _cells_at(xy, self.box, float(self.cell_size), self.columns, self.rows)
        return cells if self.ground is None else self._nearest_open[cells]

    @cached_property
    def _nearest_open(self) -> Int32Array:
        from scipy.ndimage import distance_transform_edt  # only worlds with a map pay for SciPy

        closed = ~self.open.reshape(self.rows, self.columns)
        row, column = distance_transform_edt(closed, return_distances=False, return_indices=True)
        return (row * self.columns + column).astype(np.int32).ravel()


@dataclass(frozen=True, eq=False)
class Setup:
    """What a world file holds: a world, and the capacities of its servers."""

    world: World
    capacities: tuple[float, ...]


DEFAULT_SETUP = Setup(World(), tuple(400.0 * n for n in range(1, 9)))


@kernel
def _cells_at(xy: Positions, box: Box, size: float, columns: int, rows: int) -> Int32Array:
    cells = np.empty(len(xy), np.int32)
    for i in range(len(xy)):
        column, row = (xy[i, 0] - box[0]) / size, (xy[i, 1] - box[1]) / size
        # Written so that even NaN lands on the grid.
        column = min(column, columns - 1.0) if column > 0 else 0.0
        row = min(row, rows - 1.0) if row > 0 else 0.0
        cells[i] = int(row) * columns + int(column)
    return cells


def _spans(tiles: int, cells: int) -> tuple[Int32Array, Int32Array]:
    """Along one axis, the first tile that each cell overlaps, and one past the last."""
    edges = np.arange(cells + 1) * tiles
    return (edges[:-1] // cells).astype(np.int32), (-(-edges[1:] // cells)).astype(np.int32)


def _any_in_spans(tiles: Mask, cells: int) -> Mask:
    """Rows of tiles folded into `cells` rows: true where any tile that it overlaps is."""
    first, stop = _spans(len(tiles), cells)
    running = np.vstack([np.zeros((1, tiles.shape[1]), int), np.cumsum(tiles, axis=0)])
    return running[stop] > running[first]


def _crossings(ground: Mask, rows: int, columns: int) -> Mask:
    """Whether one can walk from each cell into the one in the next row."""
    first, stop = _spans(len(ground), rows)
    both_sides = ground[stop[:-1] - 1] & ground[first[1:]]
    return _any_in_spans(both_sides.T, columns).T
