"""Each tick's batch for each gateway: its players' views, and the events that it has yet to get."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from zonemesh.arrays import Int32Array, Int64Array, Mask, StructArray
from zonemesh.errors import InputError
from zonemesh.game.rulebook import Rulebook
from zonemesh.rows import positions_of, take_rows
from zonemesh.services.cell.event_log import KEPT_SECONDS, EventLog
from zonemesh.services.cell.table import Table
from zonemesh.services.cell.visibility import HIDDEN, find_views, renumber_views
from zonemesh.services.protocol.stubs.mesh_pb2 import FrameBatch
from zonemesh.services.protocol.views import VIEW, Audience, ViewLayout, topics

log = logging.getLogger(__name__)

_LARGEST_VIEW = 0xFFFF


class Frames:
    """Builds FrameBatches. The gateway encodes them for each player."""

    def __init__(self, rulebook: Rulebook, incarnation: int, view_limit: int) -> None:
        if view_limit > _LARGEST_VIEW:
            raise InputError(f"a frame holds at most {_LARGEST_VIEW} others; lower --view-limit")
        self._rulebook, self._incarnation, self._view_limit = rulebook, incarnation, view_limit
        self._layout = ViewLayout(rulebook.catalog)
        self._events = EventLog(round(KEPT_SECONDS * rulebook.catalog.tick_rate))
        self._is_active = False
        self._failures: set[str] = set()

    @property
    def busy(self) -> bool:
        """Whether `build` must be called even if the server is idle."""
        return self._is_active or self._events.busy

    def emit(
        self,
        event_type: int,
        audience: Audience,
        sources: StructArray,
        targets: StructArray | None,
        rows: StructArray,
    ) -> None:
        """Sends events with the next batches. `targets` are avatars' ids or channels' keys."""
        if len(rows):
            keys = sources if targets is None else targets
            self._events.add(event_type, topics(audience, keys), sources, rows)

    def acknowledge(self, gateway: int, sequence: int) -> None:
        """Takes in a PlayerBatch's `events_heard`."""
        self._events.acknowledge(gateway, sequence)

    def build(
        self,
        table: Table,
        watching: Mapping[int, Mask],
        seen: Sequence[StructArray],
        clock: int,
        sequence: int,
    ) -> dict[int, FrameBatch]:
        """The batches of one tick, by gateway.

        Args:
            table: The avatars that this server owns.
            watching: For every connected gateway, the rows of `table` that its players drive.
            seen: For each kind, all the entities known here. seen[0] begins with `table`'s rows.
            clock: Unix time in ticks.
            sequence: This server's count of ticks.
        """
        viewers = {gateway: np.flatnonzero(rows) for gateway, rows in watching.items()}
        viewers = {gateway: rows for gateway, rows in viewers.items() if len(rows)}
        batches = self._build_views(table, viewers, seen) if viewers else {}
        if self._rulebook.catalog.events:
            # Gateways put servers' events in order, so each must hear of every tick here.
            self._events.end_tick(clock, sequence, watching.keys())
            was_active, self._is_active = self._is_active, self._events.busy or any(map(len, seen))
            for gateway in watching if was_active or self._is_active else ():
                batch = batches.setdefault(gateway, FrameBatch())
                batch.events.extend(self._events.unacknowledged(gateway))
                batch.resting = not self._is_active
        for batch in batches.values():
            batch.server, batch.sequence, batch.clock = self._incarnation, sequence, clock
        return batches

    def _build_views(
        self, table: Table, viewers: dict[int, Int64Array], seen: Sequence[StructArray]
    ) -> dict[int, FrameBatch]:
        entities, everyone = self._entity_rows(seen), np.concatenate(list(viewers.values()))
        radius = float(self._rulebook.game.world.view_radius)
        starts, stops, members = find_views(
            positions_of(entities), everyone, radius, self._view_limit
        )
        self._mark_hidden(seen, everyone, starts, stops, members)
        batches = {}
        for gateway, rows in viewers.items():
            # Sockets are cheaper to write to in the order in which they were opened.
            rows = rows[table.records["slot"][rows].argsort()]
            counts, indexes, shown = renumber_views(rows, starts, stops, members)
            records, views = take_rows(table.records, rows), np.empty(len(rows), VIEW)
            for field in ("session", "slot", "version", "applied"):
                views[field] = records[field]
            views["avatar"], views["count"] = records["id"], counts
            views["durable"] = table.saved["applied"][rows]
            own = np.zeros(len(rows), self._layout.own)
            _copy_fields(own, take_rows(entities, rows), records["state"])
            batches[gateway] = FrameBatch(
                views=views.tobytes(),
                own=own.tobytes(),
                channels=self._channels(records["state"]),
                entities=take_rows(entities, shown).tobytes(),
                members=indexes.tobytes(),
            )
        return batches

    def _entity_rows(self, seen: Sequence[StructArray]) -> StructArray:
        """What players may see of each entity. Secret fields are left behind."""
        entities, first = np.zeros(sum(map(len, seen)), self._layout.kinds[0]), 0
        for kind, rows in enumerate(seen):
            part = entities[first : first + len(rows)].view(self._layout.kinds[kind])
            part["kind"], first = kind, first + len(rows)
            _copy_fields(part, rows, rows)
        return entities

    def _mark_hidden(
        self,
        seen: Sequence[StructArray],
        viewers: Int64Array,
        starts: Int64Array,
        stops: Int64Array,
        members: Int32Array,
    ) -> None:
        """Takes out of the views those whom the game hides. If it fails to say, all are hidden."""
        kinds = [kind for kind in range(len(seen)) if self._rulebook.overrides(kind, "hidden")]
        if not kinds:
            return
        viewers = viewers[starts[viewers].argsort()]
        watchers = np.repeat(viewers, stops[viewers] - starts[viewers])
        firsts = np.cumsum([0, *map(len, seen)])
        for kind in kinds:
            pairs = np.flatnonzero((members >= firsts[kind]) & (members < firsts[kind + 1]))
            if len(pairs):
                entities = take_rows(seen[kind], members[pairs] - firsts[kind])
                try:
                    hidden = self._rulebook.hidden(
                        kind, entities, take_rows(seen[0], watchers[pairs])
                    )
                    pairs = pairs[hidden]
                except Exception:
                    name = self._rulebook.catalog.kinds[kind].name
                    self._log_once(f"hidden() failed, so each {name} is hidden whenever it does")
                members[pairs] = HIDDEN

    def _channels(self, states: StructArray) -> bytes:
        if self._rulebook.overrides(0, "channels"):
            try:
                return topics(Audience.CHANNEL, self._rulebook.channels(states)).tobytes()
            except Exception:
                self._log_once("channels() failed, so players are in no channel whenever it does")
        return b""

    def _log_once(self, message: str) -> None:
        if message not in self._failures:
            self._failures.add(message)
            log.exception(message)


def _copy_fields(entities: StructArray, heads: StructArray, source: StructArray) -> None:
    entities["id"], entities["x"], entities["y"] = heads["id"], heads["x"], heads["y"]
    for name in entities.dtype["fields"].names or ():
        entities["fields"][name] = source[name]
