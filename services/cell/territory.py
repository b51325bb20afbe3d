"""Who is near whom on the grid: which entities should leave, and who needs ghosts of the rest."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from zonemesh.arrays import (
    NOBODY,
    FloatArray,
    Int32Array,
    Int64Array,
    Mask,
    Owners,
    Positions,
)
from zonemesh.balancer.model.soft_borders import beyond_margin
from zonemesh.kernels import kernel
from zonemesh.services.protocol.plans import Plan, incarnations
from zonemesh.services.protocol.records import NO_OWNER
from zonemesh.world.grid import World

_LINGER_SECONDS = 1.0
"""How long a server is still sent ghosts for cells that it has lost, or has asked about."""
_LEAD_SECONDS = 1.0
"""Ghosts are sent so early: time for an overdue entity's server to ask, and to be answered."""


class _Layer(NamedTuple):
    """Servers that want ghosts around certain cells."""

    indexes: Owners
    """For each cell, an index into `servers`, or NOBODY."""
    servers: list[int]
    reach: float
    until: float
    """The tick at which this layer ends."""


class Territory:
    """One server's region under the plan in force, and its neighbours' regions."""

    def __init__(self, world: World, speed_limit: float, me: int, tick_seconds: float) -> None:
        self._world, self._me = world, me
        self._grid = np.array([*world.origin, world.cell_size], float), world.columns
        self.slack = min(world.cell_size, world.view_radius) / 15
        """How far past a hard border an entity goes, so that one on the line does not flicker."""
        self._sight = world.view_radius + speed_limit * _LEAD_SECONDS
        self._linger_ticks = round(_LINGER_SECONDS / tick_seconds)
        self._counts_in = world.cell_of(world.centres)
        self._plans: list[_Layer] = []
        self._asked: dict[int, _Layer] = {}
        self.owners: Int32Array = np.full(world.cells, NO_OWNER, np.int32)
        """The incarnation that owns each cell."""
        self.peers: set[int] = set()

    def follow(self, plan: Plan, tick: int) -> None:
        servers, indexes = incarnations(plan), plan.owners[self._counts_in]
        self.owners = servers[indexes]
        self.peers = set(servers.tolist()) - {self._me, NO_OWNER}
        self._region = np.where(servers[plan.owners] == self._me, 0, NOBODY).astype(np.int32)
        self._margin = max(plan.margin, self.slack / self._world.view_radius)
        if self._plans:
            self._plans[-1] = self._plans[-1]._replace(until=tick + self._linger_ticks)
        self._plans = [layer for layer in self._plans if layer.until > tick]
        reach = self._sight + self._margin * self._world.view_radius
        self._plans.append(_Layer(indexes, servers[:-1].tolist(), reach, np.inf))

    def asked(self, server: int, cells: Sequence[int], tick: int) -> None:
        """A server wants ghosts around cells outside its region."""
        indexes = np.full(self._world.cells, NOBODY, np.int32)
        indexes[list(cells)] = 0
        reach, until = self._sight + self.slack, tick + self._linger_ticks
        self._asked[server] = _Layer(indexes[self._counts_in], [server], reach, until)

    def abroad(self, xy: Positions, cells: Int32Array) -> Int64Array:
        """The entities that are more than the margin away from this server's region."""
        rows = np.flatnonzero(self.owners[cells] != self._me)
        if len(rows):
            here = np.zeros(len(rows), np.int32)
            rows = rows[beyond_margin(self._world, self._region, self._margin, xy[rows], here)]
        return rows

    def watchers(self, xy: Positions, tick: int) -> dict[int, Mask]:
        """For each peer that needs any, which of the entities at `xy` it needs ghosts of."""
        found: dict[int, Mask] = {}
        for indexes, servers, reach, _ in self._layers(tick):
            near = _near(xy, indexes, len(servers), *self._grid, reach)
            for index in np.flatnonzero(near.any(axis=1)).tolist():
                if (server := servers[index]) in self.peers:
                    found[server] = found[server] | near[index] if server in found else near[index]
        return found

    def _layers(self, tick: int) -> Iterator[_Layer]:
        self._asked = {server: layer for server, layer in self._asked.items() if layer.until > tick}
        return (layer for layer in (*self._plans, *self._asked.values()) if layer.until > tick)


@kernel(nogil=True)
def _near(
    xy: Positions, indexes: Owners, count: int, grid: FloatArray, columns: int, reach: float
) -> Mask:
    """[index, avatar]: whether a cell with that index meets the square of `reach` around it."""
    near = np.zeros((count, len(xy)), np.bool_)
    rows = len(indexes) // columns

    def line(value: float, origin: float, lines: int) -> int:
        return int(min(max((value - origin) / grid[2], 0.0), lines - 1.0))

    for i in range(len(xy)):
        x, y = xy[i, 0], xy[i, 1]
        left, right = line(x - reach, grid[0], columns), line(x + reach, grid[0], columns)
        for row in range(line(y - reach, grid[1], rows), line(y + reach, grid[1], rows) + 1):
            for cell in range(row * columns + left, row * columns + right + 1):
                if indexes[cell] >= 0:
                    near[indexes[cell], i] = True
    return near
