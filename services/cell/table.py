"""A cell server's own avatars, as one array in order of id."""

import numpy as np

from zonemesh.arrays import EntityIds, Int64Array, Mask, StructArray
from zonemesh.rows import concat_rows, put_rows, take_rows
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.records import NO_OWNER


class Table:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._row = np.dtype(
            [
                ("record", layout.record),
                ("saved", layout.record),  # the record as Redis is known to hold it
                ("target", "<u4"),  # who should own it, if `leaving`
                ("alone", "<u4"),  # ticks since it had a player
                ("overdue", "<u4"),  # ticks since it should have been handed over
                ("frozen", "u1"),  # ticks for which it stands still, as its transfer is under way
                ("leaving", "?"),
                ("forced", "?"),  # a plan took away the cell that it stood in
                ("unsettled", "?"),  # the next batch must write it
            ]
        )
        self._use(np.zeros(0, self._row))

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, ids: EntityIds) -> tuple[Int64Array, Mask]:
        """For each id a row, and whether the avatar is there."""
        rows = np.searchsorted(self.ids, ids)
        return rows, self._ids_and_zero[rows] == ids

    def add(self, records: StructArray) -> None:
        """Take in records as Redis holds them."""
        new = np.zeros(len(records), self._row)
        put_rows(new["record"], slice(None), records)
        put_rows(new["saved"], slice(None), records)
        new["saved"]["owner"] = NO_OWNER  # The next checkpoint tells Redis that they were found.
        rows = concat_rows([self.rows, new])
        self._use(take_rows(rows, np.argsort(rows["record"]["id"], kind="stable")))

    def remove(self, rows: Int64Array | slice) -> None:
        kept = np.ones(len(self), bool)
        kept[rows] = False
        self._use(take_rows(self.rows, kept))

    def changed(self) -> Mask:
        """Whether each record differs from the saved one."""
        width = self._layout.record.itemsize // 8
        both = self.rows.view(np.uint64).reshape(len(self), self._row.itemsize // 8)
        return (both[:, :width] != both[:, width : 2 * width]).any(axis=1)

    def as_ghosts(self) -> StructArray:
        ghosts = np.zeros(len(self), self._layout.ghost)
        ghosts["version"], seen = self.records["version"], ghosts["seen"]
        seen["id"] = self.ids
        for field in self._layout.visible.names or ():
            seen[field] = self.states[field]
        return ghosts

    def _use(self, rows: StructArray) -> None:
        self.rows, self.records, self.saved = rows, rows["record"], rows["saved"]
        self.states = self.records["state"]
        self._ids_and_zero = np.append(self.records["id"], np.uint32(0))
        self.ids = self._ids_and_zero[:-1]
