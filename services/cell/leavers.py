"""Deciding which entities should go to another server."""

import numpy as np

from zonemesh.services.cell.table import Table
from zonemesh.services.cell.territory import Territory
from zonemesh.services.protocol.records import NO_OWNER
from zonemesh.world.grid import World


def mark_leavers(table: Table, world: World, territory: Territory, may_leave: bool) -> None:
    """Updates each entity's cell, and marks as `leaving` those outside this server's region."""
    rows, xy = table.rows, table.positions()
    table.records["cell"] = cells = world.cell_of(xy)
    abroad = territory.abroad(xy, cells)
    overdue, forced = rows["overdue"][abroad] + 1, rows["forced"][abroad]
    rows["overdue"] = rows["forced"] = rows["leaving"] = 0
    if not len(abroad):
        return
    rows["overdue"][abroad], rows["forced"][abroad] = overdue, forced
    if may_leave:
        rows["target"][abroad] = targets = territory.owners[cells[abroad]]
        rows["leaving"][abroad] = np.not_equal(targets, NO_OWNER)
