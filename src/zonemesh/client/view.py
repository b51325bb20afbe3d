"""The entities that a player sees, kept up to date from the operations in each DELTA."""

import math
import struct
from collections import deque
from collections.abc import Mapping
from typing import Any

from zonemesh.client.records import RecordType
from zonemesh.services.protocol.player import CHANGE, ENTER, MOVE

_KIND_AND_ID = struct.Struct("<BI")
_EXACT_POSITIONS = {"varint": None, "f4": struct.Struct("<ff"), "f8": struct.Struct("<dd")}
_LONGEST_VARINT = 8
_REMEMBERED_MOVES = 4


class Entity:
    """An avatar or other entity in view. Read a field as `entity.health` or from `fields`."""

    __slots__ = ("_moves", "_steps", "_type", "fields", "id", "kind", "x", "y")

    def __init__(self, entity_id: int, kind: str) -> None:
        self.id, self.kind = entity_id, kind
        self.x = self.y = 0.0
        self.fields: dict[str, Any] = {}
        self._type: RecordType
        self._steps = 0, 0
        self._moves: deque[tuple[int, float, float]] = deque(maxlen=_REMEMBERED_MOVES)
        """For each recent move: the tick at which it ended, and where it began."""

    def __getattr__(self, name: str) -> Any:
        if name == "fields" or name not in self.fields:
            raise AttributeError(f"this entity has no field {name!r}")
        return self.fields[name]

    def __repr__(self) -> str:
        return f"<{self.kind} {self.id} at ({self.x:g}, {self.y:g}) {self.fields}>"

    def position_at(self, tick: float, longest_step: float) -> tuple[float, float]:
        """Where it was at a recent time. A move beyond `longest_step` shows as a jump."""
        x, y = self.x, self.y
        for ended, from_x, from_y in reversed(list(self._moves)):
            if (left := ended - tick) <= 0:
                break
            if left < 1 and math.hypot(x - from_x, y - from_y) <= longest_step:
                return x + (from_x - x) * left, y + (from_y - y) * left
            x, y = from_x, from_y
        return x, y


class Changes:
    """What one DELTA did to the view."""

    __slots__ = ("changed", "entered", "left")

    def __init__(self) -> None:
        self.entered: list[Entity] = []
        self.changed: dict[Entity, list[str]] = {}
        """The names of the fields that changed. A move adds x and y."""
        self.left: list[Entity] = []


class View:
    """What a player sees. An entity stays the same object across a resume."""

    def __init__(self) -> None:
        self.me: Entity | None = None
        """The player's own avatar, from the first DELTA on."""
        self.entities: dict[int, Entity] = {}
        """The others in view, by id."""
        self._by_handle: dict[int, Entity] = {}
        self._resuming = False

    def start_connection(self, welcome: Mapping[str, Any]) -> None:
        """Takes the game's types. The next DELTA holds the whole view."""
        self._own = RecordType(welcome["own"])
        self._kinds = [RecordType(kind) for kind in welcome["kinds"]]
        self._exact = _EXACT_POSITIONS[welcome["position"]]
        self._precision = 0.0 if self._exact else float(welcome["precision"])
        self._by_handle, self._resuming = {}, True

    def apply(self, data: bytes, at: int, tick: int) -> Changes:
        """Applies the operations from byte `at` on."""
        changes, by_handle, end = Changes(), self._by_handle, len(data)
        while at < end:
            operation, at = (data[at], at + 1) if data[at] < 0x80 else read_varint(data, at)
            handle, code = operation >> 2, operation & 3
            if code == MOVE:
                entity = by_handle[handle]
                entity._moves.append((tick, entity.x, entity.y))
                at = self._read_position(entity, data, at)
                changes.changed.setdefault(entity, []).extend("xy")
            elif code == CHANGE:
                entity = by_handle[handle]
                at = _read_fields(entity, data, at, changes.changed.setdefault(entity, []))
            elif code == ENTER:
                at = self._enter(handle, data, at, changes)
            else:
                changes.left.append(self.entities.pop(by_handle.pop(handle).id))
        if self._resuming and by_handle:
            self._resuming, present = False, set(by_handle.values())
            gone = [entity for entity in self.entities.values() if entity not in present]
            changes.left += [self.entities.pop(entity.id) for entity in gone]
        return changes

    def _enter(self, handle: int, data: bytes, at: int, changes: Changes) -> int:
        index, entity_id = _KIND_AND_ID.unpack_from(data, at)
        kind, known = self._kinds[index], self.entities.get(entity_id) if handle else self.me
        if handle in self._by_handle or (handle and known and not self._resuming):
            raise ValueError(f"entity {entity_id} entered twice")
        if known and (known.id, known.kind) != (entity_id, kind.name):
            changes.left += [known] if handle else []
            known = None
        entity = known or Entity(entity_id, kind.name)
        before = {"x": entity.x, "y": entity.y, **entity.fields}
        entity._type, entity._steps = kind if handle else self._own, (0, 0)
        at = self._read_position(entity, data, at + _KIND_AND_ID.size)
        for field in entity._type.fields:
            entity.fields[field.name], at = field.decode(data, at), at + field.size
        self._by_handle[handle] = entity
        if handle:
            self.entities[entity_id] = entity
        else:
            self.me = entity
        if known:
            after = {"x": entity.x, "y": entity.y, **entity.fields}
            if names := [name for name, value in after.items() if before.get(name) != value]:
                changes.changed[entity] = names
        elif handle:
            changes.entered.append(entity)
        return at

    def _read_position(self, entity: Entity, data: bytes, at: int) -> int:
        if self._exact:
            entity.x, entity.y = self._exact.unpack_from(data, at)
            return at + self._exact.size
        across, up, after = data[at], data[at + 1], at + 2
        if across | up >= 0x80:
            across, after = read_varint(data, at)
            up, after = read_varint(data, after)
        x, y = entity._steps
        entity._steps = x, y = x + (across >> 1 ^ -(across & 1)), y + (up >> 1 ^ -(up & 1))
        entity.x, entity.y = x * self._precision, y * self._precision
        return after


def _read_fields(entity: Entity, data: bytes, at: int, names: list[str]) -> int:
    """Reads a CHANGE, and adds the changed fields to `names`."""
    fields = entity._type.fields
    bits_at, at = at, at + (len(fields) + 7) // 8
    for index, field in enumerate(fields):
        if data[bits_at + index // 8] >> index % 8 & 1:
            entity.fields[field.name], at = field.decode(data, at), at + field.size
            names.append(field.name)
    return at


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The unsigned varint at byte `at`, and the index of the byte after it."""
    value = 0
    for count in range(_LONGEST_VARINT):
        value |= (data[at + count] & 0x7F) << 7 * count
        if data[at + count] < 0x80:
            return value, at + count + 1
    raise ValueError("a varint is too long")
