"""Who sees whom: for each viewer, the nearest others within the view radius."""

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Int64Array, Positions
from zonemesh.kernels import kernel
from zonemesh.world.bins import binned

HIDDEN = -1
"""In place of a member of a view."""
_HALVINGS = 6


@kernel(nogil=True)
def find_views(
    xy: Positions, viewers: Int64Array, radius: float, limit: int
) -> tuple[Int64Array, Int64Array, Int32Array]:
    """(starts, stops, members): entity i sees members[starts[i]:stops[i]], if it is a viewer."""
    starts, stops = np.zeros(len(xy), np.int64), np.zeros(len(xy), np.int64)
    stops[viewers] = -1
    members = np.empty(len(viewers) * min(limit, len(xy)), np.int32)
    # In a crowd the nearest are all close by, so smaller circles are tried first.
    halvings = 0
    while halvings < _HALVINGS and _fullest_bin(xy, radius / 2**halvings) > limit:
        halvings += 1
    used = np.int64(0)
    for halving in range(halvings, -1, -1):
        least = limit if halving else 0
        used = _fill_views(xy, radius / 2**halving, limit, least, starts, stops, members, used)
    return starts, stops, members[:used]


@kernel(nogil=True)
def _fill_views(
    xy: Positions,
    radius: float,
    limit: int,
    least: int,
    starts: Int64Array,
    stops: Int64Array,
    members: Int32Array,
    used: np.int64,
) -> np.int64:
    """Fills the missing views that have `least` others in `radius`. Returns the new `used`."""
    bins, order, bin_starts, width = binned(xy, radius)
    x, y = xy[order, 0], xy[order, 1]
    hits, squares = np.empty(len(xy), np.uint32), np.empty(len(xy), np.float64)
    for me, viewer in enumerate(order):
        if stops[viewer] >= 0:
            continue
        home, count = bins[viewer], 0
        for row in (home - width, home + 0, home + width):
            for j in range(np.uint32(bin_starts[row - 1]), np.uint32(bin_starts[row + 2])):
                square = (x[j] - x[me]) ** 2 + (y[j] - y[me]) ** 2
                hits[np.uint32(count)], squares[np.uint32(count)] = j, square
                count += (square <= radius * radius) & (j != me)
        if count < least:
            continue
        if count > limit:
            count = _keep_nearest(hits, squares[:count], limit)
        for k in range(count):
            members[used + k] = order[hits[k]]
        starts[viewer], stops[viewer], used = used, used + count, used + count
    return used


@kernel(nogil=True)
def _keep_nearest(hits: Int32Array, squares: FloatArray, limit: int) -> int:
    """Moves the `limit` nearest hits to the front, by bisecting on the farthest one's distance."""
    nearer, bound, below = -1.0, squares.max(), 0
    for attempt in range(60):
        middle, within = 0.0 if attempt == 0 else (nearer + bound) / 2, 0
        for i in range(len(squares)):
            within += squares[i] <= middle
        if within > limit:
            bound = middle
        else:
            nearer, below = middle, within
        if within == limit or bound == 0:
            break
    kept, ties = 0, limit - below
    for i in range(len(squares)):
        if squares[i] <= bound and (squares[i] <= nearer or ties > 0):
            ties -= squares[i] > nearer
            hits[kept] = hits[i]
            kept += 1
    return kept


@kernel(nogil=True)
def _fullest_bin(xy: Positions, radius: float) -> int:
    starts, most = binned(xy, radius)[2], 0
    for b in range(len(starts) - 1):
        most = max(most, starts[b + 1] - starts[b])
    return most


@kernel(nogil=True)
def renumber_views(
    viewers: Int64Array, starts: Int64Array, stops: Int64Array, members: Int32Array
) -> tuple[Int32Array, Int32Array, Int32Array]:
    """(counts, indexes, shown): the entities that these viewers see, and their views into those."""
    index_of, shown = np.full(len(starts), -1, np.int32), np.empty(len(starts), np.int32)
    counts, indexes = np.zeros(len(viewers), np.int32), np.empty(len(members), np.int32)
    entities = used = 0
    for i, viewer in enumerate(viewers):
        first = used
        for k in range(starts[viewer], stops[viewer]):
            member = members[k]
            if member == HIDDEN:
                continue
            if index_of[member] < 0:
                index_of[member], shown[entities], entities = entities, member, entities + 1
            indexes[used], used = index_of[member], used + 1
        counts[i] = used - first
    return counts, indexes[:used], shown[:entities]
