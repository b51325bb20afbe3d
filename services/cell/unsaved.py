"""Entities that never touch Redis: their ids, their creation and their handoffs."""

import logging
from collections.abc import Collection, Sequence

import numpy as np

from zonemesh.arrays import EntityIds, StructArray
from zonemesh.rows import take_rows
from zonemesh.services.cell.ghosts import Ghosts
from zonemesh.services.cell.table import Table, find_ids
from zonemesh.services.protocol.records import FIRST_PLAYER_ID, FIRST_UNSAVED_ID
from zonemesh.services.store.batches import Write

log = logging.getLogger(__name__)

MOST_UNSAVED = 100_000
"""On one server. Any more are not created."""
_IDS = FIRST_PLAYER_ID - FIRST_UNSAVED_ID


class UnsavedEntities:
    """Each server takes ids in turn from its own share of the range, and skips those in use."""

    def __init__(self, me: int, tables: Sequence[Table], ghosts: Sequence[Ghosts]) -> None:
        self._me, self._ghosts = me, ghosts
        self._tables = [table for table in tables if not table.kind.saved]
        self._first, self._share = FIRST_UNSAVED_ID, _IDS
        # Shares change with the fleet, so servers start at different places in them.
        self._taken = me * 2_654_435_761
        self._was_full = False

    def follow(self, peers: Collection[int]) -> None:
        self._share = _IDS // (len(peers) + 1)
        self._first = FIRST_UNSAVED_ID + self._share * sum(peer < self._me for peer in peers)

    def create(self, table: Table, records: StructArray) -> None:
        room = max(MOST_UNSAVED - sum(map(len, self._tables)), 0)
        if len(records) > room and not self._was_full:
            self._was_full = True
            log.error(
                "a server holds at most %d unsaved entities; more are not created", MOST_UNSAVED
            )
        ids = self._new_ids(min(room, len(records)))
        records = records[: len(ids)]
        records["id"], records["owner"], records["version"] = ids, self._me, 1
        table.add(records)

    def take_over(self, table: Table, records: StructArray) -> None:
        """Adds a peer's records. One whose id is taken here, which is rare, gets a new id."""
        taken = np.zeros(len(records), bool)
        for other in self._tables:
            taken |= other.find(records["id"])[1]
        table.add(take_rows(records, ~taken))
        if taken.any():
            self.create(table, take_rows(records, taken))

    def hand_over(self, tick: int) -> list[Write]:
        """Takes the entities that are leaving out of their tables. Returns them for their peers."""
        handed = []
        for table in self._tables:
            if len(rows := np.flatnonzero(table.rows["leaving"])):
                records, ghosts = take_rows(table.records, rows), take_rows(table.as_ghosts(), rows)
                records["owner"] = ghosts["owner"] = targets = table.rows["target"][rows]
                records["version"] += 1
                self._ghosts[table.kind.index].keep_departed(ghosts, tick)
                table.remove(rows)
                handed.append(Write(records, targets))
        return handed

    def _new_ids(self, count: int) -> EntityIds:
        """So many free ids, or fewer if this server's share has run out."""
        found, tried = np.zeros(0, np.uint32), 0
        while (missing := min(count - len(found), self._share - tried)) > 0:
            offsets = (self._taken % self._share + np.arange(missing)) % self._share
            ids = (self._first + offsets).astype(np.uint32)
            self._taken, tried = self._taken + missing, tried + missing
            for table in self._tables:
                for known in (table.ids, self._ghosts[table.kind.index].current["seen"]["id"]):
                    ids = ids[~find_ids(known, ids)[1]]
            found = np.concatenate([found, ids])
        return found
