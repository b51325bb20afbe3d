"""What cell servers send each other: building those messages, and checking them on arrival."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from zonemesh.arrays import StructArray
from zonemesh.rows import concat_rows, positions_of, take_rows
from zonemesh.services.cell.ghosts import Ghosts
from zonemesh.services.cell.table import Table
from zonemesh.services.cell.territory import Territory
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.records import is_coordinate, is_unsaved
from zonemesh.services.protocol.stubs.mesh_pb2 import GhostBatch
from zonemesh.services.store.batches import Write

_STRAY_SECONDS = 0.4
"""An entity overdue for so long has its server ask all others for the ghosts around it."""


class Parcel(NamedTuple):
    """What a peer's message carries apart from ghosts."""

    handed_over: Mapping[int, StructArray]
    """Records, by kind."""
    mail: StructArray


class Peers:
    """Collects one message for each peer, until `take` is called."""

    def __init__(
        self,
        me: int,
        layout: Layout,
        tables: Sequence[Table],
        ghosts: Sequence[Ghosts],
        territory: Territory,
    ) -> None:
        self._me, self._layout, self._tables, self._ghosts = me, layout, tables, ghosts
        self._territory, self._stray_ticks = territory, layout.ticks(_STRAY_SECONDS)
        self._batches: dict[int, GhostBatch] = {}
        self._sent = 0
        self._last_sequence: dict[int, int] = {}
        self._last_number: dict[int, int] = {}
        self.sharing_with: Collection[int] = ()
        """The peers that hold ghosts from this server."""

    def to(self, peer: int) -> GhostBatch:
        if peer not in self._batches:
            self._sent += 1
            self._batches[peer] = GhostBatch(server=self._me, number=self._sent)
        return self._batches[peer]

    def take(self) -> dict[int, GhostBatch]:
        batches, self._batches = self._batches, {}
        return batches

    def hand_over(self, writes: Sequence[Write]) -> None:
        for records, targets in writes:
            for peer in sorted(set(targets.tolist())):
                packed = take_rows(records, targets == peer).tobytes()
                self.to(peer).handed_over[int(records["kind"][0])] += packed

    def share(self, own: Sequence[StructArray], tick: int) -> None:
        """Sends each peer the ghosts that it needs. `own` has each table's `as_ghosts`."""
        watchers, strays = set(), set()
        for kind, (table, ghosts) in enumerate(zip(self._tables, self._ghosts, strict=True)):
            shared = (
                concat_rows([own[kind], ghosts.departed]) if len(ghosts.departed) else own[kind]
            )
            if not len(shared):
                continue
            for peer, near in self._territory.watchers(positions_of(shared["seen"]), tick).items():
                self.to(peer).ghosts[kind] = take_rows(shared, near).tobytes()
                watchers.add(peer)
            strays.update(table.records["cell"][table.rows["overdue"] > self._stray_ticks].tolist())
        # Send one empty batch to a peer that no longer needs ghosts, so that it drops its old ones.
        for peer in sorted(self._territory.peers if strays else {*watchers, *self.sharing_with}):
            self.to(peer).sequence = tick
            self.to(peer).wanted_cells.extend(sorted(strays))
        self.sharing_with = watchers

    def receive(self, batch: GhostBatch, tick: int) -> Parcel | None:
        """Takes in a message's ghosts, and returns the rest unless it is repeated or late.

        Raises:
            ValueError: The message is not one that a server of this game sends. Nothing is changed.
        """
        ghosts, parcel = dict(batch.ghosts), self._unpack(batch)
        for kind, packed in ghosts.items():
            _check_positions(np.frombuffer(packed, self._table(kind).kind.ghost)["seen"])
        if max(batch.wanted_cells, default=0) >= len(self._territory.owners):
            raise ValueError("it names a cell outside the world")
        if batch.sequence > self._last_sequence.get(batch.server, 0):
            self._last_sequence[batch.server] = batch.sequence
            for kind, of_kind in enumerate(self._ghosts):
                of_kind.receive(batch.server, ghosts.get(kind, b""), tick)
        if batch.wanted_cells:
            self._territory.asked(batch.server, batch.wanted_cells, tick)
        if parcel is None or batch.number <= self._last_number.get(batch.server, 0):
            return None
        self._last_number[batch.server] = batch.number
        return parcel

    def _unpack(self, batch: GhostBatch) -> Parcel | None:
        if not (batch.handed_over or batch.mail):
            return None
        handed = {}
        for kind, packed in sorted(batch.handed_over.items()):
            layout = self._table(kind).kind
            records = handed[kind] = np.frombuffer(packed, layout.record)
            _check_positions(records["state"])
            wrong = (records["kind"] != kind) | (records["cell"] >= len(self._territory.owners))
            wrong |= (is_unsaved(records["id"]) == layout.saved) | (records["id"] == 0)
            wrong |= ~is_coordinate(records["remainder"]).all(axis=1)
            if wrong.any() or len(np.unique(records["id"])) < len(records):
                raise ValueError("it holds a record that no server could have")
        mail: StructArray = np.frombuffer(batch.mail, self._layout.mail.row)
        if mail["stamp"].any():
            raise ValueError("it holds a message that belongs in Redis")
        return Parcel(handed, mail)

    def _table(self, kind: int) -> Table:
        if kind >= len(self._tables):
            raise ValueError(f"this game has no kind {kind}")
        return self._tables[kind]


def _check_positions(rows: StructArray) -> None:
    if not (is_coordinate(rows["x"]).all() and is_coordinate(rows["y"]).all()):
        raise ValueError("it holds a position that is not a number")
