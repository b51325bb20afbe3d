"""Deciding which entities should go to another server."""

import numpy as np

from zonemesh.arrays import EntityIds
from zonemesh.services.cell.table import Table
from zonemesh.services.cell.territory import Territory
from zonemesh.services.protocol.records import NO_OWNER
from zonemesh.world.grid import World


def mark_leavers(
    table: Table, world: World, territory: Territory, may_leave: bool, chosen: EntityIds | None
) -> None:
    """Updates each entity's cell, and marks as `leaving` those that should change server.

    Those are the ones for which soft borders have `chosen` another server in this tick, and the
    others that are beyond the margin.
    """
    rows, xy = table.rows, table.positions()
    table.records["cell"] = cells = world.cell_of(xy)
    abroad = territory.abroad(xy, cells)
    overdue = rows["overdue"][abroad] + 1
    rows["overdue"] = rows["leaving"] = 0
    rows["overdue"][abroad] = overdue
    if not may_leave:
        return
    if len(abroad):
        rows["target"][abroad] = targets = territory.owners[cells[abroad]]
        rows["leaving"][abroad] = np.not_equal(targets, NO_OWNER)
    if chosen is not None:
        moving = chosen != table.records["owner"]
        rows["target"][moving], rows["leaving"][moving] = chosen[moving], True
    rows["forced"] &= rows["leaving"]
