"""All the entities that a cell server knows of, of every kind, in one set of arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zonemesh.arrays import EntityIds, Positions
from zonemesh.rows import positions_of
from zonemesh.services.cell.ghosts import Ghosts
from zonemesh.services.cell.table import Table


class Census(NamedTuple):
    """The server's own entities come first, table by table, and then its ghosts."""

    ids: EntityIds
    xy: Positions
    owners: EntityIds
    """Incarnations."""
    own: int
    """How many are the server's own."""


def take_census(tables: Sequence[Table], ghosts: Sequence[Ghosts], me: int) -> Census:
    """The ghosts must be up to date."""
    own, seen = sum(map(len, tables)), [kind.current["seen"] for kind in ghosts]
    return Census(
        np.concatenate([*(table.ids for table in tables), *(rows["id"] for rows in seen)]),
        np.concatenate([*(table.positions() for table in tables), *map(positions_of, seen)]),
        np.concatenate([np.full(own, me, np.uint32), *(kind.current["owner"] for kind in ghosts)]),
        own,
    )
