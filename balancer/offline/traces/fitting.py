"""A world that fits a trace, and whether a given one does."""

import math

import numpy as np

from zonemesh.arrays import FloatArray, Positions
from zonemesh.errors import InputError
from zonemesh.world.grid import DEFAULT_SETUP, World

_STRAYS = 0.005
"""The share of positions on each side that may be strays, far from all the rest."""
_AVATARS_PER_CELL = 3.0
_AVATARS_PER_SERVER = 20
_CELLS_PER_SERVER = 128


def fitted_world(positions: Positions, avatars: float) -> tuple[World, int]:
    """A grid of round numbers over the positions, and how many servers suit this many avatars."""
    low, high = np.quantile(positions, [_STRAYS, 1 - _STRAYS], axis=0)
    margin = (high - low).max() / 4
    near = positions[((positions >= low - margin) & (positions <= high + margin)).all(axis=1)]
    low, high = (near.min(axis=0), near.max(axis=0)) if len(near) else (low, high)
    side = min(max(math.sqrt(avatars / _AVATARS_PER_CELL), 16), 256)
    cell_size = _round_number(max((high - low).max() / side, 1e-9) if (high > low).any() else 1)
    first = np.floor(low / cell_size)
    columns, rows = np.maximum(np.ceil(high / cell_size) - first, 1).astype(int).tolist()
    usual = DEFAULT_SETUP.world
    view_radius = _tidy(cell_size * usual.view_radius / usual.cell_size)
    origin = _tidy(first[0] * cell_size), _tidy(first[1] * cell_size)
    servers = min(max(8, columns * rows // _CELLS_PER_SERVER), avatars // _AVATARS_PER_SERVER, 256)
    return World(columns, rows, cell_size, view_radius, origin), int(max(2, servers))


def check_fit(world: World, positions: Positions) -> list[str]:
    """Refuse a world that most positions are outside. Gives notes on a poor fit."""
    far = np.add(world.origin, world.size)
    inside = ((positions >= world.origin) & (positions <= far)).all(axis=1)
    spans = (
        f"the trace spans {_box(*np.quantile(positions, [_STRAYS, 1 - _STRAYS], axis=0))} and "
        f"the world {_box(np.array(world.origin), far)}"
    )
    if inside.mean() < 0.5:
        raise InputError(
            f"{1 - inside.mean():.0%} of the positions are outside the world: {spans}; "
            "change the world's origin or size, or give no world to have one fitted"
        )
    grid = World(world.columns, world.rows, world.cell_size, origin=world.origin)
    cells = grid.cell_of(positions[inside])
    if (closed := 1 - world.open[cells].mean()) > 0.5:
        raise InputError(
            f"{closed:.0%} of the positions are in cells that the map closes; "
            "is it the right map, with its first row at the lowest y?"
        )
    if inside.mean() < 0.95:
        return [f"{1 - inside.mean():.0%} of the positions are outside the world: {spans}."]
    if world.cells > 1 and np.bincount(cells).max() > 0.9 * len(cells):
        return [f"Nearly all positions are in one cell: {spans}."]
    return []


def _box(low: FloatArray, high: FloatArray) -> str:
    return f"x {low[0]:g} to {high[0]:g}, y {low[1]:g} to {high[1]:g}"


def _round_number(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    steps = (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)
    return _tidy(power * next((step for step in steps if step * power >= least), 10))


def _tidy(number: float) -> float:
    """The number as a saved world file gives it back."""
    return float(f"{number:.14g}") + 0.0
