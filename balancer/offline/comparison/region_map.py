"""A plan drawn as SVG, one unit to a cell, with the first row at the top as in a map file."""

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray, Mask, Owners
from zonemesh.balancer.model.scores import fragment_cells
from zonemesh.balancer.offline.comparison.runs import HeaviestFrame
from zonemesh.world.grid import World

_MOST_DOTS_ACROSS = 32
_MOST_TILES_ACROSS = 300
_MOST_LABELS = 32
_GOLDEN_ANGLE = 137.5


def region_map(world: World, heaviest: HeaviestFrame) -> str:
    owners = heaviest.owners.reshape(world.rows, world.columns)
    servers = np.unique(owners[owners != NOBODY]).tolist()
    unit = max(world.columns, world.rows) / 100
    layers = [
        f'<path d="{_area(owners == server)}" fill="hsl({server * _GOLDEN_ANGLE % 360:.0f} 65% '
        f'{(84, 72)[server % 2]}%)"><title>server {server}</title></path>'
        for server in servers
    ]
    stray = fragment_cells(world, heaviest.owners).reshape(owners.shape)
    hatch_id = f"hatch{max(owners.shape)}"  # shared by the maps of one scale
    layers += [
        f'<path class="fragments" d="{_area(stray)}" fill="url(#{hatch_id})"/>',
        _walls(world),
        _dots(heaviest.weights.reshape(owners.shape)),
        f'<path class="borders" d="{_borders(owners)}" stroke-width="{unit / 2:g}"/>',
    ]
    if len(servers) <= _MOST_LABELS:
        layers += [_label(owners, stray, server, unit) for server in servers]
    hatch = (
        f'<pattern id="{hatch_id}" width="{2 * unit:g}" height="{2 * unit:g}" '
        'patternUnits="userSpaceOnUse" patternTransform="rotate(45)">'
        f'<rect width="{0.6 * unit:g}" height="{2 * unit:g}" fill="#b00020"/></pattern>'
    )
    return (
        f'<svg class="map" viewBox="0 0 {world.columns} {world.rows}" role="img" '
        f'aria-label="The regions of {len(servers)} servers">{hatch}{"".join(layers)}</svg>'
    )


def _runs(mask: Mask) -> list[tuple[int, int, int]]:
    """(row, first column, length) of each run of true values."""
    rows, columns = np.nonzero(np.diff(mask, prepend=False, append=False))
    lengths = columns[1::2] - columns[::2]
    return list(zip(rows[::2].tolist(), columns[::2].tolist(), lengths.tolist(), strict=True))


def _area(mask: Mask) -> str:
    return "".join(f"M{x} {y}h{length}v1h-{length}z" for y, x, length in _runs(mask))


def _borders(owners: Owners) -> str:
    def between_rows(grid: Owners) -> list[tuple[int, int, int]]:
        return _runs((grid[1:] != grid[:-1]) & (np.minimum(grid[1:], grid[:-1]) != NOBODY))

    level = (f"M{x} {y + 1}h{length}" for y, x, length in between_rows(owners))
    upright = (f"M{x + 1} {y}v{length}" for x, y, length in between_rows(owners.T))
    return "".join([*level, *upright])


def _walls(world: World) -> str:
    if world.ground is None:
        return ""
    stride = -(-max(world.ground.shape) // _MOST_TILES_ACROSS)
    walls = ~world.ground[::stride, ::stride]
    scale = f"scale({world.columns / walls.shape[1]:g} {world.rows / walls.shape[0]:g})"
    return f'<path class="walls" transform="{scale}" d="{_area(walls)}"/>'


def _dots(weights: FloatArray) -> str:
    """A dot for each block of cells, with an area in proportion to its weight."""
    side = -(-max(weights.shape) // _MOST_DOTS_ACROSS)
    for axis in (0, 1):
        weights = np.add.reduceat(weights, np.arange(0, weights.shape[axis], side), axis)
    radii = 0.45 * side * np.sqrt(weights / (weights.max() or 1))
    dots = (
        f'<circle cx="{(x + 0.5) * side:g}" cy="{(y + 0.5) * side:g}" r="{radii[y, x]:.2f}"/>'
        for y, x in np.argwhere(radii > 0.04 * side)
    )
    return f'<g class="load">{"".join(dots)}</g>'


def _label(owners: Owners, stray: Mask, server: int, unit: float) -> str:
    """A server's index, on the cell nearest the middle of its region."""
    cells = np.argwhere((owners == server) & ~stray)
    y, x = cells[np.square(cells - cells.mean(axis=0)).sum(axis=1).argmin()]
    place = f"translate({x + 0.5} {y + 0.5}) scale({unit / 2.6:g})"
    return f'<text transform="{place}" y="4">{server}</text>'
