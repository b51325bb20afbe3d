"""Which player drives each avatar. The highest session wins, and counts once it is in Redis."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from zonemesh.arrays import Int64Array, Mask, StructArray
from zonemesh.services.cell.table import Table
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.mesh_rows import SESSION_BYTES
from zonemesh.services.protocol.records import FIRST_PLAYER_ID

_PARKED_SECONDS = 0.5
"""How long a session waits for its avatar to be found in Redis. Its gateway asks again anyway."""
_GONE_FOR_GOOD = 1 << 31
"""The `away` of a player who said goodbye: longer than any grace period."""


class Sessions:
    """Attaches players to avatars, and times how long each avatar has been without one."""

    def __init__(self, table: Table, layout: Layout, grace: float) -> None:
        self._table, self._tick, self._grace = table, layout.tick, grace
        self._parked_ticks = layout.ticks(_PARKED_SECONDS)
        self._parked: list[tuple[int, int, StructArray]] = []
        self.replaced: dict[int, bytes] = defaultdict(bytes)
        """By gateway, the sessions that a later login has ended."""

    def attach(self, gateway: int, sessions: StructArray, tick: int) -> bool:
        """Returns whether all their avatars were here. The other sessions wait for a while."""
        table = self._table
        rows, held = table.find(sessions["avatar"])
        for row, (session, slot, avatar) in zip(rows[held], sessions[held].tolist(), strict=True):
            record = table.records[row]
            if session >= record["session"]:
                if session > record["session"] and record["gateway"]:
                    ended = SESSION_BYTES.pack(record["session"], record["slot"], avatar)
                    self.replaced[int(record["gateway"])] += ended
                record["session"], record["gateway"], record["slot"] = session, gateway, slot
                status, record["away"] = table.rows[row], 0
                status["unsettled"], status["leaving"] = True, False
        if not held.all():
            self._parked.append((tick, gateway, sessions[~held]))
        return bool(held.all())

    def attach_parked(self, tick: int) -> None:
        parked, self._parked = self._parked, []
        for since, gateway, sessions in parked:
            if tick - since < self._parked_ticks:
                self.attach(gateway, sessions, since)

    def detach(self, sessions: StructArray, *, goodbye: bool = False) -> None:
        """Ends sessions. After a goodbye, the avatar gets no grace period."""
        records = self._table.records
        rows, held = self._table.find(sessions["avatar"])
        rows = rows[held]
        rows = rows[records["session"][rows] == sessions["session"][held]]
        records["gateway"][rows] = 0
        if goodbye:
            records["away"][rows] = _GONE_FOR_GOOD

    def mark_driven(self, gateways: Collection[int]) -> dict[int, Mask]:
        """Sets the table's `driven`. Returns, by gateway, the avatars whose frames go there."""
        records, driven = self._table.records, np.zeros(len(self._table), bool)
        confirmed = records["session"] == self._table.saved["session"]
        watching = {gateway: (records["gateway"] == gateway) & confirmed for gateway in gateways}
        for watched in watching.values():
            driven |= watched
        self._table.rows["driven"] = driven
        return watching

    def count_absence(self, tick: int) -> Int64Array:
        """Adds a tick to the time that players have been away. Returns the rows past the grace."""
        table, records = self._table, self._table.records
        if table.rows["driven"].all():
            records["away"] = 0
            return np.zeros(0, np.int64)
        absent = ~table.rows["driven"] & (table.ids >= FIRST_PLAYER_ID)
        milliseconds = round(1000 * self._tick * (tick + 1)) - round(1000 * self._tick * tick)
        away = (np.minimum(records["away"], _GONE_FOR_GOOD) + milliseconds) * absent
        records["away"] = away
        rows = np.flatnonzero(away > 1000 * self._grace)
        # A session that is not yet in Redis has no frames, and is no reason to leave.
        return rows[records["session"][rows] == table.saved["session"][rows]]
