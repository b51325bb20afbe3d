"""A cell server's dealings with Redis: checkpoints, handoffs, logouts, and the game's effects.

An entity enters a table only as a record that Redis holds for this server. It leaves when Redis
says that it has gone, or when the game ends it; it is then written until Redis has answered.
One batch is out at a time, and one that has run bars all earlier ones. So a "settle" batch makes
the fate of an unanswered one final.
"""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from zonemesh.arrays import EntityIds, Int64Array, StructArray
from zonemesh.rows import copy_rows, put_rows, take_rows
from zonemesh.services.cell.table import Table
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.records import HEAD, NO_OWNER, REMOVED
from zonemesh.services.store.batches import NO_IDS, Batch, BatchKind, Effect, Write, Written

_CHECKPOINT_SECONDS = 1.0
_HANDOFFS_A_SECOND = 5000
_FROZEN_SECONDS = 0.3
"""How long an entity waits for its transfer. Then it plays on here, provisionally."""
_MEMORY_SECONDS = 60.0
"""How long, at least, a departure is remembered, so that a late message cannot undo it."""
_KIND_AT = HEAD.fields["kind"][1]  # type: ignore[index]


class Unsaved(NamedTuple):
    """What Redis has not confirmed."""

    entities: int
    inputs: int
    messages: int


class Ownership:
    """Keeps Redis and the tables of the saved kinds in step."""

    def __init__(
        self,
        incarnation: int,
        generation: str,
        tables: Sequence[Table],
        layout: Layout,
        schema: str,
        on_departure: Callable[[Table, Int64Array, EntityIds | int], None],
    ) -> None:
        """`on_departure` gets rows that are about to leave a table, and their next owners."""
        self.generation = self.reclaimed = generation
        self.handoffs: Counter[str] = Counter()
        self._me, self._tables, self._layout, self._schema = incarnation, tables, layout, schema
        self._on_departure = on_departure
        self._effects: list[Effect] = []
        self._endings: list[Write] = []
        """The last records of entities that were removed or set aside."""
        self._counter = self._confirmed = self._last_stamp = self._endings_out = 0
        self._now, self._allowance = 0.0, 0
        self._out: Batch | None = None
        self._in_doubt: Batch | None = None
        self._resting = self._checkpoint_due = self._rewound = False
        self._poll_due = True
        self._gone: ChainMap[int, int] = ChainMap({}, {})
        """By id, the last version held of those that have left."""

    @property
    def settled(self) -> bool:
        """Whether Redis is known to hold all that this server does."""
        waiting = self._out or self._in_doubt or self._effects or self._endings
        return not (waiting or any(table.changed().any() for table in self._tables))

    @property
    def is_ending(self) -> bool:
        """Whether Redis has yet to confirm the end of an entity."""
        return bool(self._endings)

    def unsaved(self) -> Unsaved:
        changed = sum(int(table.changed().sum()) for table in self._tables)
        avatars, sent = self._tables[0], [b for b in (self._out, self._in_doubt) if b]
        effects = [*self._effects, *(effect for batch in sent for effect in batch.effects)]
        return Unsaved(
            changed + sum(len(ending.records) for ending in self._endings),
            int((avatars.records["applied"] - avatars.saved["applied"]).sum()),
            sum(len(effect.rows) for effect in effects if effect.action == "send"),
        )

    def tick(self, count: int, now: float) -> None:
        layout, self._now, self._resting = self._layout, now, False
        self._allowance = round(_HANDOFFS_A_SECOND * layout.tick)
        if count % layout.ticks(_MEMORY_SECONDS) == 0:
            self._gone.maps = [{}, self._gone.maps[0]]
        # Offset by the incarnation, so that servers do not all write at once.
        if (count + self._me) % layout.ticks(_CHECKPOINT_SECONDS) == 0:
            self._checkpoint_due = self._poll_due = True

    def flush(self) -> None:
        """In place of ticks, for a server that is stopping: write all that has changed."""
        self._resting, self._checkpoint_due = False, True

    def poll(self) -> None:
        """Asks Redis with the next batch for new entities and mail."""
        self._poll_due = True

    def take_over(self, table: Table, records: StructArray) -> None:
        """Adds records that a peer has committed. They play on even if Redis now fails."""
        held = table.find(records["id"])[1]
        gone = [self._gone.get(entity, 0) for entity in records["id"].tolist()]
        new = ~held & (records["owner"] == self._me) & (records["version"] > gone)
        table.add(self._not_ending(take_rows(records, new)))
        self._poll_due |= bool(held.any())

    def add_effect(self, effect: Effect) -> None:
        """Keeps an effect for the next write. The caller marks its authors as unsettled."""
        self._effects.append(effect)

    def end(self, table: Table, rows: Int64Array) -> None:
        """Takes entities out of their table at once, to be written to their `target`."""
        self._endings.append(Write(take_rows(table.records, rows), table.rows["target"][rows]))
        self._forget(table, rows)

    def next_batch(self) -> Batch | None:
        """The batch to send now, if any. `on_reply` must get its answer before the next."""
        if self._out or self._resting:
            return None
        if self._rewound or self.generation != self.reclaimed:
            held = [copy_rows(t.records) for t in self._tables] + [e.records for e in self._endings]
            writes = [Write(records, NO_IDS) for records in held if len(records)]
            stamps = (int(w.records[f].max()) for w in writes for f in ("session", "cursor"))
            self._last_stamp = max([self._last_stamp, *stamps])
            return self._send("reclaim", writes)
        if self._in_doubt:
            return self._send("settle")
        writes = [write for table in self._tables if (write := self._next_write(table))]
        if not (self._poll_due or writes or self._endings or self._effects):
            return None
        self._poll_due = self._checkpoint_due = False
        effects, self._effects, self._endings_out = self._effects, [], len(self._endings)
        return self._send("write", writes + self._endings, effects)

    def on_reply(self, written: Written | None) -> list[Write]:
        """Takes the answer to the last batch, or None. Returns the records handed to peers."""
        batch, self._out = self._out, None
        assert batch is not None
        if written is None or written.rewound:
            self._resting, self._poll_due = written is None, True
            self._rewound |= written is not None
            if batch.kind == "write":
                self._unsettle(batch, in_doubt=written is None)
            return []
        self._last_stamp = max(self._last_stamp, written.last_stamp)
        wrote = batch.writes or batch.effects or batch.kind == "reclaim"
        self._confirmed = batch.counter if wrote else written.landed
        if batch.kind == "reclaim":
            # The effects of a batch in doubt may have landed before Redis lost data; they are
            # dropped rather than doubled. Writing again shows which claims a higher version beat.
            self.reclaimed, self._in_doubt, self._rewound = batch.generation, None, False
            for table in self._tables:
                table.rows["unsettled"] = self._poll_due = True
            return []
        if self._in_doubt:
            if written.landed != self._in_doubt.counter:
                self._effects[:0] = self._in_doubt.effects
            self._in_doubt = None
        if batch.kind == "write":
            del self._endings[: self._endings_out]
        handed = [self._conclude(write, written.moved) for write in batch.writes]
        if len(written.lost):
            for table in self._tables:
                rows, held = table.find(np.unique(written.lost))
                self._on_departure(table, rows[held], NO_OWNER)
                self._drop(table, rows[held])
        self._adopt(written.pending)
        return [write for write in handed if write]

    def _send(
        self, kind: BatchKind, writes: Sequence[Write] = (), effects: Sequence[Effect] = ()
    ) -> Batch:
        self._counter += 1
        known = self._confirmed, self._last_stamp, self._now, self._schema
        self._out = Batch(self.generation, self._me, self._counter, kind, *known, writes, effects)
        return self._out

    def _next_write(self, table: Table) -> Write | None:
        rows = table.rows
        moves = np.flatnonzero(rows["leaving"])[: self._allowance]
        due = rows["unsettled"] | (self._checkpoint_due and table.changed())
        if not (len(moves) or due.any()):
            return None
        self._allowance -= len(moves)
        due[moves], rows["unsettled"] = False, False
        rows["leaving"][moves], rows["frozen"][moves] = False, self._layout.ticks(_FROZEN_SECONDS)
        records = take_rows(table.records, np.concatenate([np.flatnonzero(due), moves]))
        return Write(records, rows["target"][moves])

    def _unsettle(self, batch: Batch, in_doubt: bool) -> None:
        """Has an unconfirmed batch written again. If in doubt, its effects wait for its fate."""
        if in_doubt:
            self._in_doubt = batch
        else:
            self._effects[:0] = batch.effects
        for write in batch.writes:
            table = self._tables[write.records["kind"][0]]
            rows, held = table.find(write.records["id"])
            table.rows["unsettled"][rows[held]] = True

    def _conclude(self, write: Write, moved: EntityIds) -> Write | None:
        """Notes that a write has landed. Returns its records that now belong to peers."""
        table = self._tables[write.records["kind"][0]]
        rows, held = table.find(write.records["id"])
        put_rows(table.saved, rows[held], take_rows(write.records, held))
        if not len(write.targets):
            return None
        rows, held = rows[-len(write.targets) :], held[-len(write.targets) :]
        table.rows["frozen"][rows[held]] = 0
        left = np.isin(write.moves["id"], moved)
        to_peer = left & (write.targets != NO_OWNER) & (write.targets < REMOVED)
        forced = int(table.rows["forced"][rows[held & to_peer]].sum())
        self.handoffs.update(forced=forced, walked=int(to_peer.sum()) - forced)
        self._on_departure(table, rows[held & to_peer], write.targets[held & to_peer])
        self._drop(table, rows[held & left])
        records, targets = take_rows(write.moves, to_peer), write.targets[to_peer]
        records["owner"], records["version"] = targets, records["version"] + 1
        return Write(records, targets) if len(records) else None

    def _adopt(self, pending: Sequence[bytes]) -> None:
        by_kind = defaultdict(list)
        for record in pending:
            by_kind[record[_KIND_AT]].append(record)
        for kind, packed in by_kind.items():
            table = self._tables[kind]
            records = self._not_ending(np.frombuffer(b"".join(packed), table.kind.record))
            rows, held = table.find(records["id"])
            # One whose transfer was in doubt can come back before this server knows that it left.
            returned = held.copy()
            returned[held] = records["version"][held] > table.records["version"][rows[held]]
            self._drop(table, rows[returned])
            if (new := ~held | returned).any():
                table.add(take_rows(records, new))

    def _not_ending(self, records: StructArray) -> StructArray:
        for ending in self._endings:
            records = take_rows(records, ~np.isin(records["id"], ending.records["id"]))
        return records

    def _drop(self, table: Table, rows: Int64Array) -> None:
        """What these did provisionally never happened, so their waiting effects go too."""
        if not len(rows):
            return
        effects, self._effects = self._effects, []
        for action, items, authors in effects:
            if (kept := ~np.isin(authors, table.ids[rows])).any():
                self._effects.append(Effect(action, items[kept], authors[kept]))
        self._forget(table, rows)

    def _forget(self, table: Table, rows: Int64Array) -> None:
        versions = table.records["version"][rows]
        self._gone.update(zip(table.ids[rows].tolist(), versions.tolist(), strict=True))
        table.remove(rows)
