"""Each strategy's plan drawn on the world, with the first row at the top as in a map file."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from zonemesh.arrays import NOBODY, FloatArray, Mask, Owners
from zonemesh.balancer.model.scores import fragment_cells
from zonemesh.balancer.offline.comparison.charts import WIDTH, as_svg, label
from zonemesh.balancer.offline.comparison.runs import HeaviestFrame
from zonemesh.world.grid import World

_MAPS_ACROSS = 4
_MOST_DOTS_ACROSS = 24
_MOST_TILES_ACROSS = 300
_MOST_LABELS = 32
_GOLDEN_TURN = 0.382
_WALL, _INK = "#555c64", "#1b1f24"


@as_svg
def region_maps(world: World, frames: Mapping[str, HeaviestFrame]) -> Figure:
    """A map for each strategy, by name."""
    rows = -(-len(frames) // _MAPS_ACROSS)
    side = WIDTH / _MAPS_ACROSS
    height = rows * (side * min(max(world.rows / world.columns, 0.2), 1.6) + 0.4)
    figure = Figure((WIDTH, height))
    figure.subplots_adjust(0, 0, 1, 1 - 0.4 / height, 0.06, 0.5 * rows / height)
    for place, (name, frame) in enumerate(frames.items(), 1):
        axes = figure.add_subplot(rows, _MAPS_ACROSS, place)
        _draw(axes, world, frame)
        axes.set_title(label(name))
    return figure


def _draw(axes: Axes, world: World, frame: HeaviestFrame) -> None:
    owners = frame.owners.reshape(world.rows, world.columns)
    fragments = fragment_cells(world, frame.owners).reshape(owners.shape)
    servers = np.unique(owners[owners != NOBODY]).tolist()
    axes.set(xlim=(0, world.columns), ylim=(world.rows, 0), aspect="equal", xticks=[], yticks=[])
    axes.spines[:].set_visible(True)
    for server in servers:
        colour = hsv_to_rgb(((0.12 + server * _GOLDEN_TURN) % 1, (0.24, 0.38)[server % 2], 0.93))
        _fill(axes, owners == server, facecolor=colour)
    _fill(axes, fragments, facecolor="none", edgecolor="#b00020", hatch="/////")
    if world.ground is not None:
        stride = -(-max(world.ground.shape) // _MOST_TILES_ACROSS)
        _fill(axes, ~world.ground[::stride, ::stride], facecolor=_WALL)
    _draw_load(axes, frame.weights.reshape(owners.shape))
    axes.plot(*_borders(owners).T, color=_INK, linewidth=0.9)
    for server in servers if len(servers) <= _MOST_LABELS else []:
        cells = np.argwhere((owners == server) & ~fragments)
        y, x = cells[np.square(cells - cells.mean(axis=0)).sum(axis=1).argmin()] + 0.5
        box = {"facecolor": "white", "linewidth": 0, "alpha": 0.8, "pad": 0.8}
        axes.text(x, y, str(server), ha="center", va="center", size=7, weight="bold", bbox=box)


def _runs(mask: Mask) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, the first column and the column past the last, of each run of true values."""
    rows, columns = np.nonzero(np.diff(mask, prepend=False, append=False))
    return rows[::2], columns[::2], columns[1::2]


def _fill(axes: Axes, mask: Mask, **style: object) -> None:
    """Paint the true part of a mask that covers the whole map, as one shape."""
    y, left, right = _runs(mask)
    corners = np.array([[left, y], [right, y], [right, y + 1], [left, y + 1]]).transpose(2, 0, 1)
    scale = np.divide((axes.get_xlim()[1], axes.get_ylim()[0]), mask.shape[::-1])
    if len(corners):
        path = Path.make_compound_path_from_polys(corners * scale)
        axes.add_artist(PathPatch(path, linewidth=0, **style))


def _borders(owners: Owners) -> FloatArray:
    """The points of the lines between servers, with NaN between one line and the next."""

    def between_rows(grid: Owners) -> FloatArray:
        y, left, right = _runs(
            (grid[1:] != grid[:-1]) & (np.minimum(grid[1:], grid[:-1]) != NOBODY)
        )
        points = np.array([[left, y + 1], [right, y + 1], np.full((2, len(y)), np.nan)])
        return points.transpose(2, 0, 1).reshape(-1, 2)

    return np.vstack([between_rows(owners), between_rows(owners.T)[:, ::-1]])


def _draw_load(axes: Axes, weights: FloatArray) -> None:
    """A dot for each block of cells, with an area in proportion to its weight."""
    side = -(-max(weights.shape) // _MOST_DOTS_ACROSS)
    widest = 0.8 * 72 * WIDTH / _MAPS_ACROSS * side / max(weights.shape)
    for axis in (0, 1):
        weights = np.add.reduceat(weights, np.arange(0, weights.shape[axis], side), axis)
    shares = weights / (weights.max() or 1)
    y, x = np.nonzero(shares > 0.01)
    areas = min(widest, 16) ** 2 * shares[y, x]
    axes.scatter((x + 0.5) * side, (y + 0.5) * side, areas, _INK, alpha=0.45, linewidths=0)
