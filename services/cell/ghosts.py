"""Ghosts: copies of nearby entities that other servers own."""

from typing import NamedTuple

import numpy as np

from zonemesh.arrays import EntityIds, StructArray
from zonemesh.rows import concat_rows, copy_rows, take_rows
from zonemesh.services.cell.table import Table, find_ids
from zonemesh.services.protocol.layout import Layout

_SILENT_SECONDS = 3.0
"""How long a silent peer's ghosts stay: until the entities of a dead one have a new owner."""
_STAND_IN_SECONDS = 1.0
"""How long this server shows a saved entity whose new owner it has not heard from."""
_UNSAVED_STAND_IN_TICKS = 2


class _Received(NamedTuple):
    """A peer's latest ghosts of one kind."""

    until: int
    ghosts: bytes


class Ghosts:
    """The ghosts of one kind. Of several for one entity, the highest version counts."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self._table = table
        self.current = self._none = np.zeros(0, table.kind.ghost)
        """One for each entity that is known here and not in the table, in order of id."""
        self.departed = self._none
        """Entities just handed over, which this server still shows and shares."""
        self._departed_until = np.zeros(0, np.int64)
        self._received: dict[int, _Received] = {}
        self._silent_ticks = layout.ticks(_SILENT_SECONDS)
        self._stand_in_ticks = (
            layout.ticks(_STAND_IN_SECONDS) if table.kind.saved else _UNSAVED_STAND_IN_TICKS
        )

    def receive(self, server: int, ghosts: bytes, tick: int) -> None:
        """Replaces the ghosts that came from a peer."""
        if ghosts:
            self._received[server] = _Received(tick + self._silent_ticks, ghosts)
        else:
            self._received.pop(server, None)

    def keep_departed(self, ghosts: StructArray, tick: int) -> None:
        self.departed = concat_rows([self.departed, ghosts])
        until = np.full(len(ghosts), tick + self._stand_in_ticks)
        self._departed_until = np.concatenate([self._departed_until, until])

    def update(self, tick: int) -> None:
        """Brings `current` up to date."""
        self._received = {peer: last for peer, last in self._received.items() if last.until > tick}
        if not (self._received or len(self.departed)):
            self.current = self._none
            return
        packed = b"".join([self.departed.tobytes(), *(r.ghosts for r in self._received.values())])
        ghosts: StructArray = np.frombuffer(packed, self._none.dtype)
        ids = ghosts["seen"]["id"]
        order = np.argsort(ids.astype(np.uint64) << 32 | ghosts["version"], kind="stable")
        ids = ids[order]
        best = order[np.append(ids[1:] != ids[:-1], True) & ~self._table.find(ids)[1]]
        if len(self.departed):
            kept = best[best < len(self.departed)]
            kept = kept[self._departed_until[kept] > tick]
            self.departed = take_rows(self.departed, kept)
            self._departed_until = self._departed_until[kept]
        self.current = take_rows(ghosts, best)

    def with_own(self, own: StructArray) -> StructArray:
        """What can be seen of `own`, which are rows of `Table.as_ghosts`, then of the ghosts."""
        return copy_rows((concat_rows([own, self.current]) if len(self.current) else own)["seen"])

    def owners(self, ids: EntityIds) -> EntityIds:
        """The server that last owned each entity, as far as is known here, or 0."""
        owners = np.zeros(len(ids), np.uint32)
        departed = take_rows(self.departed, self.departed["seen"]["id"].argsort(kind="stable"))
        for ghosts in (self.current, departed):
            rows, known = find_ids(ghosts["seen"]["id"], ids)
            owners[known] = ghosts["owner"][rows[known]]
        return owners
