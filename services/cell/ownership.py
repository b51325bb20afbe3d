"""Checkpoints, handoffs, logouts and gifts: a cell server's dealings with Redis.

Invariant: an avatar enters the table only as a record that Redis holds for this server, and leaves
it only when the answer to the latest batch says that it has gone. One batch is out at a time, and
one that has run bars all earlier ones. So a `settle` batch makes final the fate of one unanswered.
"""

from collections import ChainMap, Counter
from collections.abc import Callable
from typing import Literal

import numpy as np

from zonemesh.arrays import EntityIds, Int64Array, StructArray
from zonemesh.rows import concat_rows, put_rows, take_rows
from zonemesh.services.cell.table import Table
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.records import NO_OWNER
from zonemesh.services.store.avatars import Batch, Written

CHECKPOINT_TICKS = 10
HANDOFFS_A_TICK = 500
FROZEN_TICKS = 3
"""How long an avatar waits for its transfer. Then it plays on here, provisionally."""
_MEMORY_TICKS = 600
"""How long, at least, a departure is remembered, so that a late message cannot undo it."""


class Ownership:
    def __init__(
        self,
        incarnation: int,
        generation: str,
        table: Table,
        layout: Layout,
        on_departure: Callable[[StructArray], None],
    ) -> None:
        self.generation = self.reclaimed = generation
        self.handoffs: Counter[str] = Counter()
        self._me, self._table, self._on_departure = incarnation, table, on_departure
        self._no_gifts = self._gifts = np.zeros(0, layout.gift)
        self._counter, self._allowance = 0, HANDOFFS_A_TICK
        self._out: Batch | None = None
        self._in_doubt: Batch | None = None
        self._resting = self._checkpoint_due = False
        self._poll_due = True
        self._gone: ChainMap[int, int] = ChainMap({}, {})
        """By id, the last version held of those that have left."""

    @property
    def settled(self) -> bool:
        """Whether Redis is known to hold all that the table does."""
        return not (self._out or self._in_doubt or len(self._gifts) or self._table.changed().any())

    def tick(self, count: int) -> None:
        self._resting, self._allowance = False, HANDOFFS_A_TICK
        if count % _MEMORY_TICKS == 0:
            self._gone.maps = [{}, self._gone.maps[0]]
        # Offset by the incarnation, so that servers do not all write at once.
        if (count + self._me) % CHECKPOINT_TICKS == 0:
            self._checkpoint_due = self._poll_due = True

    def flush(self) -> None:
        """In place of ticks, for a server that is stopping: write all that has changed."""
        self._resting, self._checkpoint_due = False, True

    def poll(self) -> None:
        """Redis may hold avatars for this server."""
        self._poll_due = True

    def take_over(self, records: StructArray) -> None:
        """Take in records that a peer has committed. They play on even if Redis now fails."""
        held = self._table.find(records["id"])[1]
        gone = [self._gone.get(avatar, 0) for avatar in records["id"].tolist()]
        new = ~held & (records["owner"] == self._me) & (records["version"] > gone)
        self._table.add(take_rows(records, new))
        self._poll_due |= bool(held.any())

    def post(self, senders: EntityIds, receivers: EntityIds, gifts: StructArray) -> None:
        """Keep gifts until they commit with their senders' next write."""
        new: StructArray = np.zeros(len(senders), self._gifts.dtype)
        new["sender"], new["receiver"], new["gift"] = senders, receivers, gifts
        self._gifts = concat_rows([self._gifts, new])
        self._table.rows["unsettled"][self._table.find(senders)[0]] = True

    def next_batch(self) -> Batch | None:
        """The batch to send now, if any. Give `answered` its answer, or None, before the next."""
        if self._out or self._resting:
            return None
        nobody = np.zeros(0, np.int64)
        if self.generation != self.reclaimed:
            return self._batch("reclaim", np.arange(len(self._table)), nobody, self._no_gifts)
        if self._in_doubt:
            return self._batch("settle", nobody, nobody, self._no_gifts)
        rows = self._table.rows
        moves = np.flatnonzero(rows["leaving"])[: self._allowance]
        due = rows["unsettled"] | (self._checkpoint_due and self._table.changed())
        if not (self._poll_due or len(moves) or due.any()):
            return None
        self._poll_due = self._checkpoint_due = False
        self._allowance -= len(moves)
        due[moves], rows["unsettled"] = False, False
        rows["leaving"][moves], rows["frozen"][moves] = False, FROZEN_TICKS
        gifts, self._gifts = self._gifts, self._no_gifts
        return self._batch("write", np.flatnonzero(due), moves, gifts)

    def answered(self, written: Written | None) -> dict[int, StructArray]:
        """Take in the fate of the batch that is out. Gives the records handed over, by owner."""
        batch, self._out = self._out, None
        assert batch is not None
        if written is None:
            self._resting = self._poll_due = True
            if batch.kind == "write":
                self._in_doubt = batch
                self._table.rows["unsettled"][self._table.find(batch.records["id"])[0]] = True
            return {}
        if batch.kind == "reclaim":
            # The gifts of a batch in doubt may have arrived before Redis lost all; they are
            # dropped rather than doubled. Writing again shows which claims a higher version beat.
            self.reclaimed, self._in_doubt = batch.generation, None
            self._table.rows["unsettled"] = self._poll_due = True
            return {}
        if self._in_doubt:
            if written.landed != self._in_doubt.counter:
                self._gifts = concat_rows([self._in_doubt.gifts, self._gifts])
            self._in_doubt = None
        handed = self._conclude(batch, written) if len(batch.records) else {}
        if len(written.pending):
            self._adopt(written.pending)
        return handed

    def _batch(
        self,
        kind: Literal["write", "settle", "reclaim"],
        kept: Int64Array,
        moves: Int64Array,
        gifts: StructArray,
    ) -> Batch:
        self._counter += 1
        records = take_rows(self._table.records, np.concatenate([kept, moves]))
        targets = self._table.rows["target"][moves]
        self._out = Batch(self.generation, self._me, self._counter, kind, records, targets, gifts)
        return self._out

    def _conclude(self, batch: Batch, written: Written) -> dict[int, StructArray]:
        table = self._table
        rows = table.find(batch.records["id"])[0]
        put_rows(table.saved, rows, batch.records)
        moves = rows[len(rows) - len(batch.targets) :]
        table.rows["frozen"][moves] = 0
        if not (len(written.moved) or len(written.lost)):
            return {}
        moved, lost = table.find(written.moved)[0], table.find(written.lost)[0]
        targets = batch.targets[np.searchsorted(moves, moved)]
        handed = moved[targets != NO_OWNER]
        forced = int(table.rows["forced"][handed].sum())
        self.handoffs.update(forced=forced, walked=len(handed) - forced)
        self._on_departure(take_rows(table.as_ghosts(), np.concatenate([handed, lost])))
        records = take_rows(table.saved, moved)
        records["owner"], records["version"] = targets, records["version"] + 1
        self._drop(np.concatenate([moved, lost]))
        return {to: take_rows(records, targets == to) for to in set(targets.tolist()) - {NO_OWNER}}

    def _adopt(self, pending: StructArray) -> None:
        rows, held = self._table.find(pending["id"])
        # One whose transfer was in doubt can come back before this server knows that it left.
        returned = held.copy()
        returned[held] = pending["version"][held] > self._table.records["version"][rows[held]]
        if returned.any():
            self._drop(rows[returned])
        if (new := ~held | returned).any():
            self._table.add(take_rows(pending, new))

    def _drop(self, rows: Int64Array) -> None:
        """What these did provisionally, gifts included, never happened."""
        if len(self._gifts):
            self._gifts = take_rows(
                self._gifts, ~np.isin(self._gifts["sender"], self._table.ids[rows])
            )
        versions = self._table.records["version"][rows]
        self._gone.update(zip(self._table.ids[rows].tolist(), versions.tolist(), strict=True))
        self._table.remove(rows)
