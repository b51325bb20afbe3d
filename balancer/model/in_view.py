"""Who is in an avatar's view, and for how long each will stay there."""

from typing import NamedTuple

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Positions
from zonemesh.kernels import kernel
from zonemesh.world.bins import binned
from zonemesh.world.grid import Box


class ViewIndex(NamedTuple):
    """Avatars sorted into bins, as `binned` gives them, with their motion."""

    bins: Int32Array
    order: Int32Array
    starts: Int32Array
    width: int
    ranks: Int32Array
    """Each avatar's place in `order`."""
    motion: FloatArray
    """Rows of x, y and velocity, in that order."""
    radius: float
    horizon: float
    """Seconds. No pair is expected to last longer."""


@kernel
def bin_around_box(
    xy: Positions, radius: float, box: Box
) -> tuple[Int32Array, Int32Array, Int32Array, int]:
    """As `binned`, but one position far off the box does not stretch the bins to hold everybody."""
    inside = np.empty_like(xy)
    for i in range(len(xy)):
        for axis, low, high in (
            (0, box[0] - radius, box[2] + radius),
            (1, box[1] - radius, box[3] + radius),
        ):
            inside[i, axis] = min(xy[i, axis], high) if xy[i, axis] > low else low  # NaN too
    return binned(inside, radius)


@kernel
def index_views(
    xy: Positions, velocity: FloatArray, radius: float, box: Box, horizon: float
) -> ViewIndex:
    """An index of at least one avatar, for `count_in_view` and `find_in_view`."""
    bins, order, starts, width = bin_around_box(xy, radius, box)
    ranks, motion = np.empty(len(xy), np.int32), np.empty((len(xy), 4))
    for rank, i in enumerate(order):
        ranks[i] = rank
        motion[rank, 0], motion[rank, 1] = xy[i, 0], xy[i, 1]
        motion[rank, 2], motion[rank, 3] = velocity[i, 0], velocity[i, 1]
    return ViewIndex(bins, order, starts, width, ranks, motion, radius, horizon)


@kernel
def count_in_view(views: ViewIndex, avatar: int, ranks: Int32Array) -> int:
    """The number of others in an avatar's view. Their `ranks` are listed, with one to spare."""
    motion, starts, own = views.motion, views.starts, views.ranks[avatar]
    x, y, limit, count = motion[own, 0], motion[own, 1], views.radius**2, 0
    for row in range(-1, 2):
        middle = views.bins[avatar] + row * views.width
        for at in range(np.uint32(starts[middle - 1]), np.uint32(starts[middle + 2])):
            ranks[np.uint32(count)] = at
            count += ((motion[at, 0] - x) ** 2 + (motion[at, 1] - y) ** 2 <= limit) & (at != own)
    return count


@kernel(fastmath=True, error_model="numpy")
def find_in_view(views: ViewIndex, avatar: int, others: Int32Array, seconds: FloatArray) -> int:
    """List the `others` in an avatar's view and the `seconds` that each will stay; their number."""
    motion, own, limit = views.motion, views.ranks[avatar], views.radius**2
    count = count_in_view(views, avatar, others)
    for k in range(count):
        at = np.uint32(others[k])
        dx, dy = motion[at, 0] - motion[own, 0], motion[at, 1] - motion[own, 1]
        vx, vy = motion[at, 2] - motion[own, 2], motion[at, 3] - motion[own, 3]
        parting, room = dx * vx + dy * vy, max(limit - dx * dx - dy * dy, 0.0) + limit * 1e-3
        # 1 ÷ the time at which their distance reaches the radius.
        rate = (parting + np.sqrt(parting**2 + (vx * vx + vy * vy) * room)) / room
        others[k], seconds[k] = views.order[at], 1 / (rate + 1 / views.horizon)
    return count
