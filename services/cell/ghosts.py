"""The ghosts that a cell server holds. Of several for one avatar, the highest version shows."""

from typing import NamedTuple

import numpy as np

from zonemesh.arrays import StructArray
from zonemesh.rows import concat_rows, take_rows
from zonemesh.services.cell.table import Table

_HEARD_TICKS = 30
"""How long a silent peer's ghosts stay: until the avatars of a dead one have a new owner."""
_DEPARTED_TICKS = 10
"""How long this server stands in for an avatar whose new owner it has not heard from."""


class _Heard(NamedTuple):
    sequence: int
    until: int
    ghosts: bytes


class Ghosts:
    def __init__(self, ghost: np.dtype) -> None:
        self._heard: dict[int, _Heard] = {}
        self.departed = self._none = np.zeros(0, ghost)
        """Avatars just handed over, which this server still shows and shares."""
        self._departed_until = np.zeros(0, np.int64)

    def hear(self, server: int, sequence: int, ghosts: bytes, tick: int) -> None:
        """A peer's batch replaces its last."""
        if server not in self._heard or sequence > self._heard[server].sequence:
            self._heard[server] = _Heard(sequence, tick + _HEARD_TICKS, ghosts)

    def keep_departed(self, ghosts: StructArray, tick: int) -> None:
        self.departed = concat_rows([self.departed, ghosts])
        until = np.full(len(ghosts), tick + _DEPARTED_TICKS)
        self._departed_until = np.concatenate([self._departed_until, until])

    def current(self, table: Table, tick: int) -> StructArray:
        """One ghost for each avatar that is known here and not in the table."""
        self._heard = {server: heard for server, heard in self._heard.items() if heard.until > tick}
        from_peers = b"".join(heard.ghosts for heard in self._heard.values())
        if not (from_peers or len(self.departed)):
            return self._none
        ghosts: StructArray = np.frombuffer(self.departed.tobytes() + from_peers, self._none.dtype)
        ids = ghosts["seen"]["id"]
        order = np.argsort(ids.astype(np.uint64) << 32 | ghosts["version"], kind="stable")
        ids = ids[order]
        best = order[np.append(ids[1:] != ids[:-1], True) & ~table.find(ids)[1]]
        if len(self.departed):
            kept = best[best < len(self.departed)]
            kept = kept[self._departed_until[kept] > tick]
            self.departed = take_rows(self.departed, kept)
            self._departed_until = self._departed_until[kept]
        return take_rows(ghosts, best)
