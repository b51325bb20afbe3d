"""The entities of one kind that a cell server owns, as one array in order of id."""

import numpy as np

from zonemesh.arrays import EntityIds, Int64Array, Mask, Positions, StructArray
from zonemesh.rows import as_words, concat_rows, copy_rows, positions_of, put_rows, take_rows
from zonemesh.services.protocol.layout import KindLayout
from zonemesh.services.protocol.records import NO_OWNER, is_coordinate

Selection = Int64Array | slice
"""Some rows of a table."""
ALL = slice(None)


class Table:
    """Holds `rows`. `records`, `saved`, `states` and `ids` are columns of it."""

    def __init__(self, kind: KindLayout) -> None:
        self.kind = kind
        self._row = np.dtype(
            [
                ("record", kind.record),
                ("saved", kind.record),  # the record as Redis is known to hold it
                ("target", "<u4"),  # who should own it, if `leaving` or `ended`
                ("overdue", "<u4"),  # ticks since it should have been handed over
                ("frozen", "<u2"),  # ticks for which the game must not change it
                ("leaving", "?"),
                ("forced", "?"),  # a plan took away the cell that it stood in
                ("unsettled", "?"),  # the next batch must write it
                ("driven", "?"),  # a player is connected to it
                ("ended", "?"),  # removed or set aside in this tick
                ("spare", "u1"),
            ]
        )
        self._use(np.zeros(0, self._row))

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, ids: EntityIds) -> tuple[Int64Array, Mask]:
        """For each id a row, and whether the entity is there."""
        return find_ids(self.ids, ids)

    def add(self, records: StructArray) -> None:
        """Adds records, as Redis holds them, of entities that are not in the table."""
        new = np.zeros(len(records), self._row)
        put_rows(new["record"], ALL, records)
        put_rows(new["saved"], ALL, records)
        new["saved"]["owner"] = NO_OWNER  # The next checkpoint tells Redis that they were found.
        rows = concat_rows([self.rows, new])
        self._use(take_rows(rows, np.argsort(rows["record"]["id"], kind="stable")))

    def remove(self, rows: Selection) -> None:
        kept = np.ones(len(self), bool)
        kept[rows] = False
        self._use(take_rows(self.rows, kept))

    def active(self) -> Mask:
        """Whether the game may change each entity now."""
        return (self.rows["frozen"] == 0) & ~self.rows["ended"]

    def changed(self) -> Mask:
        """Whether each record differs from the saved one."""
        width, words = self.kind.record.itemsize // 4, as_words(self.rows)
        return (words[:, :width] != words[:, width : 2 * width]).any(axis=1)

    def positions(self) -> Positions:
        xy = positions_of(self.states)
        return xy + self.records["remainder"] if self.kind.widened else xy

    def read_states(self, rows: Selection) -> StructArray:
        """A copy of some states, for the game to change."""
        states = take_rows(self.states, rows)
        if not self.kind.widened:
            return copy_rows(states) if isinstance(rows, slice) else states
        states, remainder = states.astype(self.kind.state), self.records["remainder"][rows]
        states["x"] += remainder[:, 0]
        states["y"] += remainder[:, 1]
        return states

    def write_states(self, rows: Selection, states: StructArray) -> None:
        """Stores what `read_states` gave. An x or y that is no coordinate keeps its old value."""
        for axis in "xy":
            if not (valid := is_coordinate(states[axis])).all():
                states[axis][~valid] = self.states[axis][rows][~valid]
        if self.kind.widened:
            exact, states = positions_of(states), states.astype(self.states.dtype)
            self.records["remainder"][rows] = exact - positions_of(states)
        put_rows(self.states, rows, states)

    def as_ghosts(self) -> StructArray:
        ghosts = np.empty(len(self), self.kind.ghost)
        ghosts["version"], ghosts["owner"] = self.records["version"], self.records["owner"]
        seen = ghosts["seen"]
        seen["id"] = self.ids
        for field in self.kind.shared_fields:
            seen[field] = self.states[field]
        if self.kind.widened:
            seen["x"], seen["y"] = self.positions().T
        return ghosts

    def _use(self, rows: StructArray) -> None:
        self.rows, self.records, self.saved = rows, rows["record"], rows["saved"]
        self.states, self.ids = self.records["state"], self.records["id"].copy()


def find_ids(sorted_ids: EntityIds, ids: EntityIds) -> tuple[Int64Array, Mask]:
    """For each of `ids` an index into `sorted_ids`, and whether it is there."""
    if not len(sorted_ids):
        return np.zeros(len(ids), np.int64), np.zeros(len(ids), bool)
    rows = np.minimum(sorted_ids.searchsorted(ids), len(sorted_ids) - 1)
    return rows, sorted_ids[rows] == ids
