"""Which player drives each avatar. The highest session wins, and counts once it is in Redis."""

from collections import defaultdict

import numpy as np

from zonemesh.arrays import Mask
from zonemesh.services.cell.table import Table
from zonemesh.services.protocol.mesh_rows import SESSION, SESSION_BYTES

_PARKED_TICKS = 5
"""How long a session waits for its avatar to be found in Redis. Its gateway asks again anyway."""


class Sessions:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._parked: list[tuple[int, int, bytes]] = []
        self.replaced: dict[int, bytes] = defaultdict(bytes)
        """By gateway, the sessions to tell it of."""

    def attach(self, gateway: int, sessions: bytes, tick: int) -> bool:
        """Gives whether all their avatars were here."""
        table, wanted = self._table, np.frombuffer(sessions, SESSION)
        rows, held = table.find(wanted["avatar"])
        for row, (session, slot, avatar) in zip(rows[held], wanted[held].tolist(), strict=True):
            record = table.records[row]
            if session >= record["session"]:
                if session > record["session"] and record["gateway"]:
                    ended = SESSION_BYTES.pack(record["session"], record["slot"], avatar)
                    self.replaced[int(record["gateway"])] += ended
                record["session"], record["gateway"], record["slot"] = session, gateway, slot
                status = table.rows[row]
                status["unsettled"], status["leaving"], status["alone"] = True, False, 0
        if not held.all():
            self._parked.append((tick, gateway, wanted[~held].tobytes()))
        return bool(held.all())

    def attach_parked(self, tick: int) -> None:
        parked, self._parked = self._parked, []
        for since, gateway, sessions in parked:
            if tick - since < _PARKED_TICKS:
                self.attach(gateway, sessions, since)

    def detach(self, sessions: bytes, alone: int = 0) -> None:
        """End sessions, and count their avatars as `alone` for so many ticks already."""
        ended, records = np.frombuffer(sessions, SESSION), self._table.records
        rows, held = self._table.find(ended["avatar"])
        rows = rows[held]
        rows = rows[records["session"][rows] == ended["session"][held]]
        records["gateway"][rows] = 0
        self._table.rows["alone"][rows] += alone

    def watching(self, gateway: int) -> Mask:
        """The avatars whose frames go to this gateway."""
        records, saved = self._table.records, self._table.saved
        return (records["gateway"] == gateway) & (records["session"] == saved["session"])
