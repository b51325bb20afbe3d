"""Every player's frame, as a finished WebSocket frame, in one compiled pass."""

import numpy as np

from zonemesh.arrays import FloatArray, Int64Array, Positions, StructArray
from zonemesh.errors import InputError
from zonemesh.kernels import kernel
from zonemesh.rows import as_words, positions_of
from zonemesh.services.cell.table import Table
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.mesh_rows import ADDRESS
from zonemesh.services.protocol.player import FRAME
from zonemesh.world.bins import binned

_LONGEST = 0xFFFF
"""A payload that a WebSocket header of four bytes can announce."""
_FINAL_BINARY = 0x82
_HALVINGS = 6
_BATCH_BYTES = 16 << 20
"""Well under gRPC's limit on a message."""


class Frames:
    def __init__(self, layout: Layout, view_radius: float, view_limit: int) -> None:
        most = (_LONGEST - layout.frame_head.itemsize) // layout.seen.itemsize
        if view_limit > most:
            raise InputError(f"a frame of this game holds {most} others; lower --view-limit")
        self._layout, self._radius, self._limit = layout, float(view_radius), view_limit
        self._buffer = np.empty(0, np.uint32)
        self._longest = 4 + layout.frame_head.itemsize + view_limit * layout.seen.itemsize
        self.at_once = _BATCH_BYTES // self._longest
        """The most viewers to build frames for in one call."""

    def build(
        self, table: Table, viewers: Int64Array, seen: StructArray, clock: int
    ) -> tuple[bytes, bytes]:
        """(addresses, frames) for some rows of the table, with which `seen` begins."""
        heads = np.zeros(len(viewers), self._layout.frame_head)
        heads["kind"], heads["tick"] = FRAME, clock & 0xFFFFFFFF
        heads["version"] = table.records["version"][viewers]
        heads["applied"] = table.records["applied"][viewers]
        heads["durable"] = table.saved["applied"][viewers]
        for field in self._layout.own.names or ():
            heads["own"][field] = table.states[field][viewers]

        if len(self._buffer) < len(viewers) * self._longest // 4:
            self._buffer = np.empty(len(viewers) * self._longest // 2, np.uint32)
        view = positions_of(seen), as_words(seen), self._radius, self._limit
        starts, stops = _written(self._buffer, viewers, as_words(heads), *view)

        addresses = np.empty(len(viewers), ADDRESS)
        addresses["session"] = table.records["session"][viewers]
        addresses["slot"], addresses["avatar"] = table.records["slot"][viewers], table.ids[viewers]
        addresses["start"], addresses["stop"] = starts, stops
        return addresses.tobytes(), self._buffer[: stops.max() // 4].tobytes()


@kernel(nogil=True)
def _written(
    out: StructArray,
    viewers: Int64Array,
    heads: StructArray,
    xy: Positions,
    seen: StructArray,
    radius: float,
    limit: int,
) -> tuple[Int64Array, Int64Array]:
    """Writes a frame for each viewer, and gives where each starts and stops, in bytes."""
    frame_of = np.full(len(xy), -1)
    frame_of[viewers] = np.arange(len(viewers))
    starts, stops = np.empty(len(viewers), np.int64), np.empty(len(viewers), np.int64)
    # In a crowd the nearest are all close by, so smaller circles are tried first.
    halvings = 0
    while halvings < _HALVINGS and _fullest_bin(xy, radius / 2**halvings) > limit:
        halvings += 1
    at = np.int64(0)
    for halving in range(halvings, -1, -1):
        view = radius / 2**halving, limit, limit if halving else 0
        at = _write_those_with(out, at, frame_of, heads, xy, seen, *view, starts, stops)
    return starts, stops


@kernel(nogil=True)
def _write_those_with(
    out: StructArray,
    first_word: np.int64,
    frame_of: Int64Array,
    heads: StructArray,
    xy: Positions,
    seen: StructArray,
    radius: float,
    limit: int,
    least: int,
    starts: Int64Array,
    stops: Int64Array,
) -> np.int64:
    """Writes the missing frames of those with `least` others in `radius`. Gives the next word."""
    bins, order, bin_starts, width = binned(xy, radius)
    x, y, others = xy[order, 0], xy[order, 1], seen[order]
    hits, squares = np.empty(len(xy), np.uint32), np.empty(len(xy), np.float64)
    at, one = np.uint64(first_word), np.uint64(1)
    for me in range(len(xy)):
        frame, home, count = frame_of[order[me]], bins[order[me]], 0
        if frame < 0:
            continue
        for row in (home - width, home + 0, home + width):
            for j in range(np.uint32(bin_starts[row - 1]), np.uint32(bin_starts[row + 2])):
                square = (x[j] - x[me]) ** 2 + (y[j] - y[me]) ** 2
                hits[np.uint32(count)], squares[np.uint32(count)] = j, square
                count += (square <= radius * radius) & (j != me)
        if count < least:
            continue
        if count > limit:
            count = _keep_nearest(hits, squares[:count], limit)
        frame_of[order[me]] = -1

        header = np.int64(at)
        for word in heads[frame]:
            at += one
            out[at] = word
        out[header + 1] |= count << 16
        for j in hits[:count]:
            for k in range(np.uint32(others.shape[1])):
                at += one
                out[at] = others[j, k]
        at += one
        size = 4 * (np.int64(at) - header - 1)
        if size < 126:
            out[header], starts[frame] = (_FINAL_BINARY | size << 8) << 16, 4 * header + 2
        else:
            out[header] = _FINAL_BINARY | 126 << 8 | (size >> 8) << 16 | (size & 0xFF) << 24
            starts[frame] = 4 * header
        stops[frame] = 4 * np.int64(at)
    return np.int64(at)


@kernel(nogil=True)
def _keep_nearest(hits: StructArray, squares: FloatArray, limit: int) -> int:
    """Moves the `limit` nearest hits to the front, by halving the range of the farthest one's."""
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
