"""`Scene`: what a game's rules are given, to look around and to act on the world."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from zonemesh.arrays import EntityIds, Int64Array, StructArray
from zonemesh.errors import InputError
from zonemesh.game import limits
from zonemesh.game.channels import channel_keys
from zonemesh.game.effects import Created, Effects, Emitted, Recorded, Sent
from zonemesh.game.fields import build_rows, state_in
from zonemesh.game.json_fields import fields_to_json
from zonemesh.game.messages import Event, Message
from zonemesh.game.queries import ALL, KindName, Queries

FIRST_PLAYER_ID = 1 << 24
"""An avatar with a lower id is a character."""


class Scene(Queries):
    """The setting of one call. Its arrays go row by row with the call's `states`.

    Each action takes `who`: a mask or an index that picks the entities that act. An index may
    pick one several times. Each other value is one for all, or an array with one for each picked
    row. With a mask, it may also have one for each of `states`.

    Actions take effect after the call, together with its changes to `states`, or not at all.
    """

    @cached_property
    def effects(self) -> Effects:
        """What the call has asked for so far."""
        return Effects()

    def send(self, message: Message, who: Any, receivers: Any, /, **fields: Any) -> None:
        """Sends messages to entities on any server.

        Between saved entities a message arrives exactly once, and otherwise at most once. One
        whose receiver is gone comes back; see `on`. One to a player who is away waits for them.

        Args:
            message: The type of message.
            who: The senders.
            receivers: Their ids, or the `others` of a query.
            **fields: The message's fields. The rest get their defaults.
        """
        index, rows = self._catalog.message_index(message), self._rows(who)
        bodies = self._build(repr(message), message.dtype, message.defaults, who, rows, fields)
        self._post(index, who, rows, receivers, bodies)

    def reply(self, message: Message, who: Any = ALL, /, **fields: Any) -> None:
        """In a handler, the same as `send` to `senders`."""
        self.send(message, who, self.senders[self._rows(who)], **fields)

    def give(self, who: Any, receivers: EntityIds, gifts: Any) -> None:
        """The simple form of `send`: sends `gifts`, of type `Game.gift`, to `Game.receive`."""
        rows, gift = np.atleast_1d(np.arange(len(self.ids))[who]), self._catalog.messages[0].dtype
        bodies = np.zeros(len(rows), gift)
        bodies[...] = self._picked(who, gifts, bodies.ndim)
        self._post(0, who, rows, receivers, bodies)

    def create(self, kind: KindName, who: Any = ALL, /, **fields: Any) -> None:
        """Creates an entity for each picked row. A saved one appears once Redis has it.

        Args:
            kind: Any kind but the avatars.
            who: The creators.
            **fields: Its state. `x` and `y` are the creator's unless given, and the rest get
                their defaults.
        """
        if not (index := self._catalog.kind_index(kind)):
            raise InputError("avatars come from spawn() and characters(); create other kinds")
        info, rows = self._catalog.kinds[index], self._rows(who)
        defaults = {**info.defaults, "x": self._states["x"][rows], "y": self._states["y"][rows]}
        dtype = state_in(self._rulebook.game.world, info.state)
        states = self._build(info.type.__name__, dtype, defaults, who, rows, fields)
        if len(rows):
            if not (np.isfinite(states["x"]) & np.isfinite(states["y"])).all():
                raise InputError(f"a new {info.name} needs a finite x and y")
            self._check_rate("new entities", self.effects.created, rows)
            self.effects.created.append(Created(index, rows, states))

    def remove(self, who: Any = ALL, /) -> None:
        """Removes the picked entities for good. A player's avatar cannot be removed."""
        if len(rows := self._rows(who)):
            if not self._kind and (self.ids[rows] >= FIRST_PLAYER_ID).any():
                raise InputError("a player's avatar cannot be removed, only deleted by an operator")
            self.effects.removed.append(np.unique(rows))

    def emit(
        self, event: Event, who: Any = ALL, /, *, to: Any = None, channel: Any = None, **fields: Any
    ) -> None:
        """Sends events to clients: by default to the players who see the source, and its own.

        Args:
            event: The type of event.
            who: The sources.
            to: Instead, send each to the player of this avatar, anywhere in the world.
            channel: Instead, send each to all who listen to this channel; see `Game.channels`.
            **fields: The event's fields. The rest get their defaults.
        """
        index, rows = self._catalog.event_index(event), self._rows(who)
        bodies = self._build(repr(event), event.dtype, event.defaults, who, rows, fields)
        if to is not None and channel is not None:
            raise InputError("emit takes either to or channel, not both")
        if not len(rows):
            return
        self._check_rate("events", self.effects.emitted, rows)
        if to is not None:
            targets = self._ids_for(who, rows, to).astype(np.uint64)
            emitted = Emitted(index, rows, "player", targets, bodies)
        elif channel is not None:
            keys = np.full(len(rows), channel_keys(self._picked(who, channel)), np.uint64)
            named = keys != 0
            emitted = Emitted(index, rows[named], "channel", keys[named], bodies[named])
        else:
            emitted = Emitted(index, rows, "view", None, bodies)
        self.effects.emitted.append(emitted)

    def record(self, topic: str, who: Any = ALL, /, **fields: Any) -> None:
        """Adds records to the outbox, a Redis stream for your own services.

        They commit together with the states of their entities, which must be saved.

        Args:
            topic: Tells your services what happened.
            who: The entities to which it happened.
            **fields: Values as in the REST API. Each record is the JSON object
                `{"topic": …, "entity": its id, "time": now, "fields": {…}}`.
        """
        if not (info := self._catalog.kinds[self._kind]).saved:
            raise InputError(f"{info.type.__name__} is not saved, so it cannot use the outbox")
        if not len(rows := self._rows(who)):
            return
        self._check_rate("outbox records", self.effects.recorded, rows)
        columns = {}
        for name, value in fields.items():
            value = np.asarray(self._picked(who, value, max(1, np.ndim(value))))
            columns[name] = fields_to_json(np.broadcast_to(value, (len(rows), *value.shape[1:])))
        records = []
        for row, entity in enumerate(self.ids[rows].tolist()):
            values = {name: column[row] for name, column in columns.items()}
            record = {"topic": topic, "entity": entity, "time": self.now, "fields": values}
            records.append(json.dumps(record, ensure_ascii=False).encode(errors="replace"))
        if (size := max(map(len, records))) > limits.RECORD_BYTES:
            raise InputError(f"a {topic} record has {size} bytes, over {limits.RECORD_BYTES}")
        self.effects.recorded.append(Recorded(rows, records))

    def _build(
        self,
        name: str,
        dtype: np.dtype,
        defaults: Mapping[str, Any],
        who: Any,
        rows: Int64Array,
        fields: Mapping[str, Any],
    ) -> StructArray:
        values = dict(defaults)
        for field, value in fields.items():
            dimensions = 1 + dtype[field].ndim if field in (dtype.names or ()) else 1
            values[field] = self._picked(who, value, dimensions)
        return build_rows(name, dtype, len(rows), values)

    def _ids_for(self, who: Any, rows: Int64Array, entities: Any) -> EntityIds:
        ids = np.asarray(self._picked(who, entities))
        ids = ids["id"] if ids.dtype.names else ids
        if ids.size not in (1, len(rows)):
            raise InputError(f"{len(rows)} entities were picked, but {ids.size} receivers given")
        return np.full(len(rows), ids, np.uint32)

    def _post(
        self, message: int, who: Any, rows: Int64Array, receivers: Any, bodies: StructArray
    ) -> None:
        if len(rows):
            self._check_rate("messages", self.effects.sent, rows)
            ids = self._ids_for(who, rows, receivers)
            self.effects.sent.append(Sent(message, rows, ids, bodies))

    def _check_rate(self, what: str, earlier: list[Any], rows: Int64Array) -> None:
        parts, limit = [rows, *(effect.rows for effect in earlier)], limits.PER_CALL[what]
        if sum(map(len, parts)) > limit and np.bincount(np.concatenate(parts)).max() > limit:
            kind = self._catalog.kinds[self._kind].name
            raise InputError(f"one {kind} made over {limit} {what} in one call")
