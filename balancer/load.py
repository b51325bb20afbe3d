"""The load model: from positions to weights, head counts, links and flows by cell."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numba import njit

from balancer.arrays import Floats, Ints
from balancer.bins import binned, sorted_by
from balancer.pairs import CellPairs
from balancer.world import World


@dataclass(frozen=True, eq=False)
class Frame:
    """Who is where at one moment."""

    time: float
    ids: Ints
    """Small whole numbers from 0, each at most once, that follow an avatar between frames."""
    xy: Floats


@dataclass(frozen=True, eq=False)
class Load:
    """What a crowd weighs, by cell. It does not depend on the plan."""

    weights: Floats
    heads: Floats
    pairs: float
    """All pairs of avatars in view of each other, those within one cell too."""
    links: CellPairs
    """Pairs in view with one avatar in each cell; first < second."""
    flows: CellPairs = field(default_factory=CellPairs.empty)
    """Avatars a second that go from the first cell to the second."""

    @staticmethod
    def empty(cells: int) -> "Load":
        return Load(np.zeros(cells), np.zeros(cells), 0.0, CellPairs.empty())

    @staticmethod
    def total(parts: Sequence["Load"]) -> "Load":
        """The sum of one or more loads, such as each server's own."""
        return Load(
            np.sum([part.weights for part in parts], axis=0),
            np.sum([part.heads for part in parts], axis=0),
            sum(part.pairs for part in parts),
            _total([part.links for part in parts]),
            _total([part.flows for part in parts]),
        )

    def mix(self, share: float, other: "Load", other_share: float) -> "Load":
        """share × this + other_share × other."""
        return Load(
            self.weights * share + other.weights * other_share,
            self.heads * share + other.heads * other_share,
            self.pairs * share + other.pairs * other_share,
            self.links.mix(share, other.links, other_share),
            self.flows.mix(share, other.flows, other_share),
        )


def measure(
    world: World,
    xy: Floats,
    *,
    own: int | None = None,
    view_limit: int | None = None,
    flows: CellPairs | None = None,
) -> Load:
    """The load of the avatars at `xy`.

    A cell server gives its `own` avatars first and its ghosts after them. Ghosts weigh nothing
    here, and a pair with one counts half, so that the servers' loads add up to the world's.
    A weight counts at most `view_limit` others, as no more are sent.
    """
    own = len(xy) if own is None else own
    flows = flows or CellPairs.empty()
    if own == 0:
        return Load(np.zeros(world.cells), np.zeros(world.cells), 0.0, CellPairs.empty(), flows)
    xy = np.ascontiguousarray(xy, np.float64)
    cells = world.cell_of(xy)
    seen, *links = _sightings(xy, cells, own, float(world.view_radius), world.cells)
    sent = seen if view_limit is None else np.minimum(seen, view_limit)
    heads = np.bincount(cells[:own], minlength=world.cells).astype(np.float64)
    weights = heads + np.bincount(cells[:own], sent, world.cells)
    return Load(weights, heads, float(seen.sum()) / 2, CellPairs.summed(*links), flows)


def flows_between(before: Ints, after: Ints, seconds: float) -> CellPairs:
    """The flows of avatars that went from cells `before` (−1: absent) to cells `after`."""
    moved = (before != after) & (before >= 0)
    return CellPairs.summed(before[moved], after[moved], np.full(moved.sum(), 1 / seconds))


def loads_of(world: World, frames: Iterable[Frame], step: float) -> Iterator[Load]:
    """The load of each of a run of frames that are `step` seconds apart."""
    stood_in = np.empty(0, np.int32)
    present = np.empty(0, np.int32)
    for frame in frames:
        if (needed := frame.ids.max(initial=-1) + 1) > len(stood_in):
            stood_in = np.pad(stood_in, (0, needed), constant_values=-1)
        cells = world.cell_of(frame.xy)
        flows = flows_between(stood_in[frame.ids], cells, step)
        stood_in[present] = -1
        stood_in[frame.ids], present = cells, frame.ids
        yield measure(world, frame.xy, flows=flows)


def _total(tables: Sequence[CellPairs]) -> CellPairs:
    return CellPairs.summed(
        np.concatenate([table.first for table in tables]),
        np.concatenate([table.second for table in tables]),
        np.concatenate([table.values for table in tables]),
    )


@njit(cache=True)
def _sightings(
    xy: Floats, cells: Ints, own: int, radius: float, cell_count: int
) -> tuple[Floats, Ints, Ints, Floats]:
    """How many others each own avatar sees, and half a link for each one seen in another cell."""
    bins, order, starts, width = binned(xy, radius)
    x, y, cell_at = xy[order, 0], xy[order, 1], cells[order]
    by_cell, cell_starts = sorted_by(cells[:own], cell_count)
    seen = np.zeros(own)
    hits = np.empty(len(xy), np.int32)
    tally, touched = np.zeros(cell_count, np.int64), np.empty(cell_count, np.int32)
    found = []
    for cell in range(cell_count):
        others = 0
        for i in by_cell[cell_starts[cell] : cell_starts[cell + 1]]:
            in_view = abroad = 0
            for row in (bins[i] - width, bins[i] + 0, bins[i] + width):
                for j in range(np.uint32(starts[row - 1]), np.uint32(starts[row + 2])):
                    near = (x[j] - xy[i, 0]) ** 2 + (y[j] - xy[i, 1]) ** 2 <= radius * radius
                    hits[np.uint32(abroad)] = cell_at[j]
                    abroad += near & (cell_at[j] != cell)
                    in_view += near
            seen[i] = in_view - 1
            for other in hits[:abroad]:
                if tally[other] == 0:
                    touched[others] = other
                    others += 1
                tally[other] += 1
        for other in touched[:others]:
            found.append((min(cell, other), max(cell, other), tally[other]))
            tally[other] = 0
    first, second = np.empty(len(found), np.int32), np.empty(len(found), np.int32)
    halves = np.empty(len(found))
    for k, (low, high, count) in enumerate(found):
        first[k], second[k], halves[k] = low, high, count / 2
    return seen, first, second, halves
