"""Which regions are within the margin of an avatar, now and further along its path."""

import math
from typing import NamedTuple

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Mask, Owners, Positions, wide
from zonemesh.kernels import kernel

# A path is sampled this many times, half a margin apart, but at most four rounds of walking apart.
_SAMPLES, _SAMPLE_MARGINS, _SAMPLE_ROUNDS = 5, 0.5, 4.0
_DISCOUNT = 0.93
"""The chance that an avatar keeps its course from one sample to the next."""
_STRAY_CHANCE = 0.25
"""The chance that an avatar at the edge of the margin crosses it, whatever its course."""
_DEEPEST = 0.85
"""An avatar is handed to a server only within this share of the margin, so that it can fidget."""


class Regions(NamedTuple):
    """A plan laid on the ground, and the margin as a distance."""

    plan: Owners
    left: float
    bottom: float
    cell_size: float
    columns: int
    margin: float


@kernel(inline="always")
def _window(regions: Regions, x: float, y: float) -> tuple[int, int, int, int]:
    """The first column and row near a point given in cells, and one past the last of each."""
    reach, columns = regions.margin / regions.cell_size, regions.columns
    rows = len(regions.plan) // columns
    return (
        int(min(max(x - reach, 0.0), columns)),
        int(min(max(y - reach, 0.0), rows)),
        int(min(max(x + reach + 1, 0.0), columns)),
        int(min(max(y + reach + 1, 0.0), rows)),
    )


@kernel(inline="always")
def _squared_distance(x: float, y: float, column: int, row: int) -> float:
    """From a point to a cell, both given in cells."""
    return max(column - x, x - column - 1, 0.0) ** 2 + max(row - y, y - row - 1, 0.0) ** 2


@kernel
def mark_beyond(regions: Regions, xy: Positions, servers: Int32Array, homes: Int32Array) -> Mask:
    """Whether each avatar is beyond the margin of its server. `homes` are their cells' owners."""
    size, beyond = regions.cell_size, servers != homes
    limit = (regions.margin / size) ** 2
    for i in range(len(xy)):
        if not beyond[i] or servers[i] < 0 or limit == 0:
            continue
        x, y = (xy[i, 0] - regions.left) / size, (xy[i, 1] - regions.bottom) / size
        first_column, first_row, stop_column, stop_row = _window(regions, x, y)
        for row in range(first_row, stop_row):
            for column in range(first_column, stop_column):
                if regions.plan[row * regions.columns + column] == servers[i]:
                    beyond[i] &= _squared_distance(x, y, column, row) > limit
            if not beyond[i]:
                break
    return beyond


@kernel
def _find_near(
    regions: Regions, x: float, y: float, stride: int, depths: FloatArray, found: Int32Array
) -> int:
    """List in `found` the servers within the margin of a point, and return their number.

    Sets their `depths`, which must be infinite before, to (distance ÷ margin)². Only every
    `stride`-th column and row is read.
    """
    size = regions.cell_size
    x, y = (x - regions.left) / size, (y - regions.bottom) / size
    first_column, first_row, stop_column, stop_row = _window(regions, x, y)
    count, scale = 0, (size / regions.margin) ** 2
    for row in range(first_row, stop_row, stride):
        for column in range(first_column, stop_column, stride):
            server = regions.plan[row * regions.columns + column]
            depth = _squared_distance(x, y, column, row) * scale
            if server >= 0 and depth <= 1:
                if depths[server] > 1:
                    found[count] = server
                    count += 1
                depths[server] = min(depths[server], depth)
    return count


@kernel
def expected_handoffs(
    regions: Regions, me: int, servers: int, xy: Positions, velocity: FloatArray, ahead: float
) -> FloatArray:
    """[avatar, server]: the handoffs to expect, now and later, if the avatar is put on that server.

    It is infinite unless the server is within the margin both now and in `ahead` seconds. Later
    handoffs are the fewest that the avatar's straight path needs, discounted as less certain.
    """
    table = np.full((len(xy), servers), np.inf)
    depths, later = np.full(servers, np.inf), np.empty(servers)
    near, found = np.empty(servers, np.int32), np.empty(servers, np.int32)
    found_at, clock = np.full(servers, -1), 0
    far_stride = max(1, int(regions.margin / regions.cell_size / 1.5))
    for i in range(len(xy)):
        x, y, vx, vy = xy[i, 0], xy[i, 1], velocity[i, 0], velocity[i, 1]
        options = _find_near(regions, x, y, wide(1), depths, near)
        for server in near[:options]:
            depths[server] = np.inf
        if options == 1:
            table[i, near[0]] = near[0] != me
            continue
        speed = math.sqrt(vx * vx + vy * vy) + 1e-12
        seconds = min(_SAMPLE_MARGINS * regions.margin / speed, _SAMPLE_ROUNDS * max(ahead, 1.0))
        # Backwards along the path: later[s] is the handoffs still to come for one on server s.
        clock, on_leaving = clock + 1, 0.0
        for sample in range(_SAMPLES, -1, -1):
            time, stride = ahead + sample * seconds, far_stride if sample else 1
            count = _find_near(regions, x + vx * time, y + vy * time, stride, depths, found)
            clock, fewest = clock + 1, np.inf
            for server in found[:count]:
                later[server] = _DISCOUNT * (
                    later[server] if found_at[server] == clock - 1 else on_leaving
                )
                if sample == 0:
                    too_deep = server != me and depths[server] > _DEEPEST**2
                    later[server] += np.inf if too_deep else _STRAY_CHANCE * depths[server]
                found_at[server], depths[server] = clock, np.inf
                fewest = min(fewest, later[server])
            on_leaving = 1 + fewest if count else 0.0
        for server in near[:options]:
            if found_at[server] == clock:
                table[i, server] = (server != me) + later[server]
    return table
