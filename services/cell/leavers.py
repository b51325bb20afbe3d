"""Deciding which entities should go to another server, or out of the world."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zonemesh.arrays import EntityIds, Mask
from zonemesh.services.cell.borders import SoftBorders
from zonemesh.services.cell.census import take_census
from zonemesh.services.cell.ghosts import Ghosts
from zonemesh.services.cell.metering import Metering
from zonemesh.services.cell.table import Table
from zonemesh.services.cell.territory import Territory
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.records import NO_OWNER
from zonemesh.world.grid import World

_QUIET_SECONDS = 0.2
"""Handoffs wait so long after a plan, and at least two ticks, for new owners to get ghosts."""


class Leavers:
    """Marks entities as `leaving`, and gives each a `target`."""

    def __init__(
        self,
        me: int,
        world: World,
        layout: Layout,
        tables: Sequence[Table],
        ghosts: Sequence[Ghosts],
        territory: Territory,
        borders: SoftBorders,
        metering: Metering,
    ) -> None:
        self._me, self._world, self._tables, self._ghosts = me, world, tables, ghosts
        self._territory, self._borders, self._metering = territory, borders, metering
        self._quiet_ticks, self._planned_at = max(layout.ticks(_QUIET_SECONDS), 2), 0

    def on_plan(self, reassigned: Mask, tick: int) -> None:
        """`reassigned` says which cells have a new owner."""
        if reassigned.any():
            self._planned_at = tick
        for table in self._tables:
            table.rows["forced"] |= reassigned[table.records["cell"]]
            table.rows["leaving"] = False

    def mark(self, tick: int, logouts: EntityIds) -> None:
        """Marks `logouts`, those beyond the margin, and those that soft borders move now."""
        tables, may_leave = self._tables, tick - self._planned_at > self._quiet_ticks
        chosen: list[Any] = [None] * len(tables)
        if may_leave and self._borders.is_due(tick):
            census = take_census(tables, self._ghosts, self._me)
            own = census.ids[: census.own]
            costs = self._metering.costs_of(own) if self._borders.by_cost else None
            servers = self._borders.choose(tick, census, costs)
            chosen = np.split(servers, np.cumsum([len(table) for table in tables]))
        for table in filter(len, tables):
            self._mark_table(table, may_leave, chosen[table.kind.index])
        if len(logouts):
            (rows, held), status = tables[0].find(logouts), tables[0].rows
            status["target"][rows[held]], status["leaving"][rows[held]] = NO_OWNER, True

    def _mark_table(self, table: Table, may_leave: bool, chosen: EntityIds | None) -> None:
        """Also updates each entity's cell."""
        rows, xy = table.rows, table.positions()
        table.records["cell"] = cells = self._world.cell_of(xy)
        abroad = self._territory.abroad(xy, cells)
        overdue = rows["overdue"][abroad] + 1
        rows["overdue"] = rows["leaving"] = 0
        rows["overdue"][abroad] = overdue
        if not may_leave:
            return
        if len(abroad):
            rows["target"][abroad] = targets = self._territory.owners[cells[abroad]]
            rows["leaving"][abroad] = np.not_equal(targets, NO_OWNER)
        if chosen is not None:
            moving = chosen != table.records["owner"]
            rows["target"][moving], rows["leaving"][moving] = chosen[moving], True
        rows["forced"] &= rows["leaving"]
