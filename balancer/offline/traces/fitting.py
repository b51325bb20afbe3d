"""Fits a world to a trace, and checks that a given world, step and gap suit it."""

import math

import numpy as np

from zonemesh.arrays import FloatArray, Positions
from zonemesh.balancer.offline.traces.trace import Trace
from zonemesh.errors import InputError
from zonemesh.world.grid import DEFAULT_SETUP, World

_STRAYS = 0.005
"""The share of positions on each side that may be strays, far from all the rest."""
_AVATARS_PER_CELL = 3.0
_AVATARS_PER_SERVER = 20
_CELLS_PER_SERVER = 128


def fitted_world(positions: Positions, avatars: float) -> World:
    """A grid of round numbers over the positions, with finer cells for more avatars."""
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
    return World(columns, rows, cell_size, view_radius, origin)


def server_count(world: World, avatars: float) -> int:
    """How many servers suit a world with this many avatars."""
    servers = min(max(8, world.cells // _CELLS_PER_SERVER), avatars // _AVATARS_PER_SERVER, 256)
    return int(max(2, servers))


def share_on_ground(world: World, positions: FloatArray) -> float:
    """The share of positions that are on a map's walkable tiles."""
    assert world.ground is not None
    shape = world.ground.shape[::-1]
    tiles = np.floor((positions - world.origin) / world.size * shape)
    x, y = tiles[((tiles >= 0) & (tiles < shape)).all(axis=1)].astype(int).T
    return float(world.ground[y, x].sum() / len(positions))


def check_pace(trace: Trace, step: float, gap: float, interpolate: bool, advice: str) -> list[str]:
    """Refuse rows far too sparse for the step. Returns notes on an odd pace.

    `advice` says how to give the times another unit, if they can have one.
    """
    pace = f"An avatar has a row about every {trace.interval:g} s"
    if trace.interval >= 100 * max(step, 1) and not interpolate:
        raise InputError(
            f"{pace.lower()}, so most frames would be alike; "
            f"raise --step, add --interpolate{advice}"
        )
    if not trace.interval:
        return ["No id has rows at two times, so nobody moves."]
    if gap < trace.interval * 0.99:
        return [f"{pace}, so with --gap {gap:g} it is absent from some frames."]
    if advice and not step / 500 < trace.interval < 10 * step:
        return [f"{pace}. If times are not seconds, say so, as in --columns unit=ms or unit=1/30."]
    if (share := trace.share_of_intervals_above(gap)) > 0.05:
        return [
            f"{share:.0%} of the waits for an avatar's next row are longer than the gap of "
            f"{gap:g} s, and count as absences. If they are not, raise --gap."
        ]
    return []


def check_fit(world: World, positions: Positions) -> list[str]:
    """Refuse a world that most positions are outside. Returns notes on a poor fit."""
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
