"""The load model: from positions to weights, head counts, links and flows by cell."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from zonemesh.arrays import EntityIds, FloatArray, Int32Array, Positions
from zonemesh.balancer.model.ids import rows_of
from zonemesh.balancer.model.in_view import bin_around_box
from zonemesh.balancer.model.pairs import CellPairs
from zonemesh.kernels import kernel
from zonemesh.world.bins import sorted_by
from zonemesh.world.grid import Box, World

SOON = 3.0
LATER = 10.0

# One that moves this many times faster than the median mover has jumped, and will not go on so.
_JUMP = 8.0


@dataclass(frozen=True, eq=False)
class Frame:
    """The avatars and their positions at one time."""

    time: float
    """In seconds."""
    ids: Int32Array
    """Whole numbers, each at most once, that follow an avatar between frames."""
    xy: Positions
    """A row of x and y for each id."""
    costs: FloatArray | None = None
    """Each avatar's measured weight. By default it is 1, and 1 for each other in view."""


@dataclass(frozen=True, eq=False)
class Avatars:
    """A load avatar by avatar, which scoring needs when avatars are not on their cells' servers."""

    frame: Frame
    weights: FloatArray
    pairs: float
    """The number of pairs in view."""
    cross: Callable[[Int32Array], float]
    """The figure `cross`, given each avatar's server."""


@dataclass(frozen=True, eq=False)
class Load:
    """What a crowd weighs, by cell. It does not depend on the plan."""

    weights: FloatArray
    heads: FloatArray
    pairs: float
    """All pairs of avatars in view of each other, those within one cell too."""
    links: CellPairs
    """Pairs in view with one avatar in each cell; first < second."""
    flows: CellPairs = field(default_factory=CellPairs.empty)
    """Avatars a second that go from the first cell to the second."""
    outlook: "Outlook | None" = None
    avatars: Avatars | None = None
    """Only offline, and never in a snapshot."""

    @staticmethod
    def empty(cells: int) -> "Load":
        return Load(np.zeros(cells), np.zeros(cells), 0.0, CellPairs.empty())

    @staticmethod
    def total(parts: Sequence["Load"]) -> "Load":
        """The sum of one or more loads, such as each server's own."""
        outlook = None
        if any(part.outlook for part in parts):
            outlooks = [part.outlook or Outlook(part, part.heads) for part in parts]
            outlook = Outlook(
                Load.total([each.soon for each in outlooks]),
                np.sum([each.later_heads for each in outlooks], axis=0),
            )
        return Load(
            np.sum([part.weights for part in parts], axis=0),
            np.sum([part.heads for part in parts], axis=0),
            sum(part.pairs for part in parts),
            _total([part.links for part in parts]),
            _total([part.flows for part in parts]),
            outlook,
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


@dataclass(frozen=True, eq=False)
class Outlook:
    """Where a load is heading, if every avatar keeps its speed and direction."""

    soon: Load
    """In SOON seconds. Its flows are those of the next 2 × SOON seconds."""
    later_heads: FloatArray
    """Head counts in LATER seconds. A server sees too little of its neighbours to weigh them."""


def measure(
    world: World,
    xy: Positions,
    *,
    own: int | None = None,
    view_limit: int | None = None,
    flows: CellPairs | None = None,
    costs: FloatArray | None = None,
) -> Load:
    """The load of the avatars at `xy`.

    A cell server gives its `own` avatars first and its ghosts after them. Ghosts weigh nothing
    here, and a pair with one counts half, so that the servers' loads add up to the world's.
    A weight counts at most `view_limit` others, as no more are sent. Measured `costs`, one for each
    own avatar, replace the weights.
    """
    return _measure(world, xy, own, view_limit, flows or CellPairs.empty(), costs)[0]


def _measure(
    world: World,
    xy: Positions,
    own: int | None,
    view_limit: int | None,
    flows: CellPairs,
    costs: FloatArray | None,
) -> tuple[Load, FloatArray]:
    """The load, and each own avatar's weight."""
    own = len(xy) if own is None else own
    if own == 0:
        return replace(Load.empty(world.cells), flows=flows), np.empty(0)
    xy = np.ascontiguousarray(xy, np.float64)
    cells = world.cell_of(xy)
    seen, first, second, links = _count_in_view(
        xy, cells, own, float(world.view_radius), world.box, world.cells
    )
    if costs is None:
        costs = 1 + (seen if view_limit is None else np.minimum(seen, view_limit))
    weights = np.bincount(cells[:own], costs, world.cells).astype(np.float64, copy=False)
    heads = np.bincount(cells[:own], minlength=world.cells).astype(np.float64)
    pairs = float(seen.sum()) / 2
    return Load(weights, heads, pairs, CellPairs.summed(first, second, links), flows), costs


class Meter:
    """Measures a crowd again and again. Following avatars by id adds flows and an outlook."""

    def __init__(self, world: World, view_limit: int | None = None) -> None:
        self._world, self._view_limit = world, view_limit
        self._time = -math.inf
        self._ids: EntityIds = np.empty(0, np.int32)
        self._xy = np.empty((0, 2))
        self.weights = np.empty(0)
        """Each own avatar's weight in the last load."""

    def load(
        self,
        time: float,
        ids: EntityIds,
        xy: Positions,
        own: int | None = None,
        *,
        look_ahead: bool = True,
        costs: FloatArray | None = None,
    ) -> Load:
        """The load at a time later than the last. `own` and `costs` are as for `measure`."""
        world, seconds = self._world, time - self._time
        xy = np.array(xy, np.float64, order="C")
        before = self._positions_before(ids, xy)
        self._time, self._ids, self._xy = time, ids.copy(), xy

        def load_at(
            at: Positions, start: Positions, end: Positions, span: float
        ) -> tuple[Load, FloatArray]:
            flows = _flows(world.cell_of(start[:own]), world.cell_of(end[:own]), span)
            return _measure(world, at, own, self._view_limit, flows, costs)

        load, self.weights = load_at(xy, before, xy, seconds)
        if not look_ahead:
            return load
        velocity = _without_jumps((xy - before) / seconds)
        soon, _ = load_at(xy + velocity * SOON, xy, xy + velocity * 2 * SOON, 2 * SOON)
        later = np.bincount(world.cell_of((xy + velocity * LATER)[:own]), minlength=world.cells)
        return replace(load, outlook=Outlook(soon, later.astype(np.float64)))

    def _positions_before(self, ids: EntityIds, xy: Positions) -> Positions:
        """Where each avatar was last time; a newcomer counts as having stood still."""
        if np.array_equal(ids, self._ids):
            return self._xy
        if not len(self._ids):
            return xy
        rows = rows_of(ids, self._ids)
        return np.where((rows >= 0)[:, None], self._xy.take(rows, axis=0), xy)


def loads_of(
    world: World, frames: Iterable[Frame], step: float, frames_per_plan: int = 1
) -> Iterator[Load]:
    """The loads of frames `step` seconds apart. Those that are planned on have an outlook."""
    meter = Meter(world)
    for index, frame in enumerate(frames):
        planned = index % frames_per_plan == 0
        load = meter.load(index * step, frame.ids, frame.xy, look_ahead=planned, costs=frame.costs)
        cross = partial(_cross_between, world, frame.xy, load.pairs)
        yield replace(load, avatars=Avatars(frame, meter.weights, load.pairs, cross))


def count_split_pairs(world: World, xy: Positions, own: int) -> float:
    """Half of the pairs in view between the first `own` avatars and the rest."""
    if not 0 < own < len(xy):
        return 0.0
    is_ghost = (np.arange(len(xy)) >= own).astype(np.int32)
    *_, links = _count_in_view(xy, is_ghost, own, float(world.view_radius), world.box, 2)
    return float(links.sum())


def _cross_between(world: World, xy: Positions, pairs: float, servers: Int32Array) -> float:
    if not pairs:
        return 0.0
    xy, radius = np.ascontiguousarray(xy, np.float64), float(world.view_radius)
    *_, links = _count_in_view(xy, servers, len(xy), radius, world.box, int(servers.max()) + 1)
    return float(links.sum()) / pairs


def _flows(before: Int32Array, after: Int32Array, seconds: float) -> CellPairs:
    moved = before != after
    return CellPairs.summed(before[moved], after[moved], np.full(moved.sum(), 1 / seconds))


def _without_jumps(velocity: FloatArray) -> FloatArray:
    speeds = np.hypot(velocity[:, 0], velocity[:, 1])
    if speeds.any():
        velocity[speeds > _JUMP * np.median(speeds[speeds > 0])] = 0
    return velocity


def _total(tables: Sequence[CellPairs]) -> CellPairs:
    return CellPairs.summed(
        np.concatenate([table.first for table in tables]),
        np.concatenate([table.second for table in tables]),
        np.concatenate([table.values for table in tables]),
    )


@kernel
def _count_in_view(
    xy: Positions, cells: Int32Array, own: int, radius: float, box: Box, cell_count: int
) -> tuple[FloatArray, Int32Array, Int32Array, FloatArray]:
    """How many others each own avatar sees, and links, of which each own avatar holds half."""
    bins, order, starts, width = bin_around_box(xy, radius, box)
    x, y, cell_at, bin_at = xy[order, 0], xy[order, 1], cells[order], bins[order]
    by_cell, cell_starts = sorted_by(cell_at, cell_count)
    seen, hits = np.zeros(len(xy), np.int32), np.empty(len(xy), np.uint32)
    tally, touched = np.zeros(cell_count, np.int64), np.empty(cell_count + 1, np.int32)
    found = []
    for cell in range(cell_count):
        others = 0
        for at in range(cell_starts[cell], cell_starts[cell + 1]):
            # Each pair is met once, from the avatar that comes first in the order of bins.
            i = by_cell[at]
            here, above = bin_at[i], bin_at[i] + width
            in_view = elsewhere = 0
            for low, high in (
                (np.int32(i + 1), starts[here + 2]),
                (starts[above - 1], starts[above + 2]),
            ):
                for j in range(np.uint32(low), np.uint32(high)):
                    near = (x[j] - x[i]) ** 2 + (y[j] - y[i]) ** 2 <= radius * radius
                    seen[j] += near
                    in_view += near
                    hits[np.uint32(elsewhere)] = j
                    elsewhere += near & (cell_at[j] != cell)
            seen[i] += in_view
            for hit in range(elsewhere):
                halves, other = (
                    int(order[i] < own) + int(order[hits[hit]] < own),
                    cell_at[hits[hit]],
                )
                touched[others] = other
                others += (tally[other] == 0) & (halves > 0)
                tally[other] += halves
        for other in touched[:others]:
            found.append((min(cell, other), max(cell, other), tally[other]))
            tally[other] = 0
    first, second = np.empty(len(found), np.int32), np.empty(len(found), np.int32)
    links, seen_by = np.empty(len(found)), np.empty(len(xy))
    for k, (low_cell, high_cell, count) in enumerate(found):
        first[k], second[k], links[k] = low_cell, high_cell, count / 2
    for at in range(len(xy)):
        seen_by[order[at]] = seen[at]
    return seen_by[:own], first, second, links
